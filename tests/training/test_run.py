"""`irc train`."""

import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import irc
from irc.training.schedules import schedule
from tests import paths
from tests.onnx.importer.graphs import write
from tests.training.models import (
    CLASSIFIER,
    WEIGHTS,
    assert_same_weights,
    command,
    cross_entropy,
    examples,
    logits,
)

TRAIN = ["train", "model.onnx", "--data", "data.npz", "--loss", "cross-entropy", "--threads", "1"]
IRC = [sys.executable, "-m", "irc"]
MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
DATA = examples(21)
DATA["labels"][[2, 3, 7]] = -100


@pytest.fixture(autouse=True)
def folder(classifier, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(paths.ROOT))
    np.savez("data.npz", **DATA)


def train(words):
    done = command(*TRAIN, *words.split())
    assert done.exit_code == 0, done.stderr
    return done.stdout


def log(path):
    with open(path) as file:
        return list(csv.DictReader(file))


def test_it_takes_the_trainers_steps_and_reports_them():
    np.savez("check.npz", **(check := examples(11, seed=1)))
    report = train(
        "-o tuned.onnx --epochs 2 --batch-size 8 --no-shuffle --schedule cosine --warmup 2 "
        "--learning-rate 0.1 --validation check.npz --log log.csv --plot loss.svg"
    )
    rates = iter([0.05, 0.1, 0.1, 0.05 + 0.05 / 2**0.5, 0.05, 0.05 - 0.05 / 2**0.5])
    trainer, losses = irc.Trainer("model.onnx", loss="cross-entropy"), []
    for start in [0, 8, 16] * 2:
        trainer.learning_rate = next(rates)
        losses.append(trainer.step(**{name: x[start : start + 8] for name, x in DATA.items()}))
    assert_same_weights("tuned.onnx", trainer.weights, 1e-6)
    rows = log("log.csv")
    np.testing.assert_allclose([float(row["loss"]) for row in rows], losses, rtol=1e-5)
    validated = cross_entropy(logits(check["x"], **trainer.weights), check["labels"])
    assert float(rows[-1]["validation_loss"]) == pytest.approx(validated, rel=1e-5)
    assert f"epoch 2/2: loss {np.mean(losses[3:]):.3f}"[:-1] in report
    assert "<svg" in Path("loss.svg").read_text()


def test_the_schedules():
    assert [schedule("linear", 1, 2, 6)(k) for k in range(6)] == [0.5, 1, 1, 0.75, 0.5, 0.25]
    assert [schedule("constant", 3, 0, 2)(k) for k in range(2)] == [3, 3]


def test_the_seed_alone_decides_the_order():
    for name, words in {"a": "", "b": "--batch-size 2 --accumulate 2", "c": "--seed 1"}.items():
        train(f"-o {name}.onnx --epochs 2 --batch-size 4 {words}")
    assert_same_weights("a.onnx", "b.onnx", 1e-6)
    assert not np.allclose(irc.load("a.onnx").weights["b"], irc.load("c.onnx").weights["b"], 1e-6)


def test_data_as_people_save_it_gives_the_same_weights():
    train("-o plain.onnx --batch-size 8")
    x, labels = np.asfortranarray(DATA["x"], ">f8"), np.int16(DATA["labels"])
    np.savez_compressed("packed.npz", x=x, labels=labels)
    os.mkdir("arrays")
    np.save("arrays/x", x), np.save("arrays/labels", labels)
    for name in ("packed.npz", "arrays"):
        train(f"-o other.onnx --batch-size 8 --data {name}")
        assert_same_weights("plain.onnx", "other.onnx")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": None, "label": DATA["labels"]}, "no array 'labels'"),
        ({"x": DATA["x"][:20]}, "'x' has 20, 'labels' has 21"),
        ({"x": DATA["x"][:, :3]}, "float32[examples, 4] is expected"),
        ({"x": np.where(np.arange(21)[:, None] == 19, np.nan, DATA["x"])}, "nan in example 19"),
        ({"labels": np.arange(21) // 5}, "holds 3 in example 15, but must be from 0 to 2"),
        ({"labels": np.full(21, -1)}, "holds -1 in example 0"),
        ({"labels": np.full(21, -100)}, "every label is -100"),
        ({"labels": np.full(21, "cat")}, "and not numbers"),
        ({"labels": np.full(21, None)}, "Python objects"),
        ({name: x[:0] for name, x in DATA.items()}, "no examples"),
    ],
)
def test_wrong_data_is_named_before_the_first_step(changes, message):
    np.savez("data.npz", **{k: x for k, x in (DATA | changes).items() if x is not None})
    done = command(*TRAIN, "-o", "tuned.onnx", "--log", "log.csv")
    assert (done.exit_code, sorted(os.listdir())) == (2, ["data.npz", "model.onnx"])
    assert done.stderr.startswith("error: data.npz: ")
    assert message in done.stderr


def test_a_flipped_bit_in_the_data_is_found():
    data = Path("data.npz").read_bytes()
    Path("data.npz").write_bytes(data[:250] + bytes([data[250] ^ 1]) + data[251:])
    assert "data.npz: 'x': it is damaged" in command(*TRAIN, "-o", "tuned.onnx").stderr


def test_a_token_beyond_the_vocabulary_is_found():
    tokens = np.arange(20).reshape(4, 5)
    np.savez("data.npz", x=tokens, labels=tokens % 11)
    model = paths.DATA / "training/lora.onnx"
    done = command("train", model, "--data", "data.npz", "--loss", "causal-lm", "-o", "tuned.onnx")
    assert "'x' holds 11 in example 2, but must be from 0 to 10" in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-o model.onnx", "does not overwrite"),
        ("-o out/tuned.onnx", "no folder"),
        ("-o tuned.mindir", "the format stays"),
        ("-o tuned.onnx --checkpoint data.npz", "does not overwrite"),
        ("-o tuned.onnx --log tuned.onnx", "a file of their own"),
        ("-o tuned.onnx --plot loss.gif", ".png, .svg or .pdf"),
        ("-o tuned.onnx --validation-split 0.001", "leaves one part empty"),
        ("-o tuned.onnx --data model.onnx", "not a .npz"),
    ],
)
def test_bad_options_stop_it_before_it_trains(words, message):
    done = command(*TRAIN, *words.split())
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_fixed_batch_size_is_taken_from_the_model(tmp_path):
    write(tmp_path, CLASSIFIER.replace("N", "5"), weights=WEIGHTS)
    train("-o tuned.onnx --log log.csv")
    assert len(log("log.csv")) == 4
    assert "must be 5" in command(*TRAIN, "-o", "tuned.onnx", "--batch-size", 8).stderr


def test_a_run_goes_on_from_its_checkpoint_only_with_the_same_settings():
    common = "--batch-size 4 --accumulate 2 --validation-split 0.2"
    train(f"-o whole.onnx --epochs 3 --log whole.csv {common}")
    resumed = f"-o parts.onnx --checkpoint run.safetensors --log parts.csv {common}"
    train(resumed)
    assert "going on from step 3 of 9" in train(f"{resumed} --epochs 3")
    assert_same_weights("whole.onnx", "parts.onnx")
    assert log("whole.csv") == log("parts.csv")
    np.savez("data.npz", **examples(21, seed=1))
    assert "another --data" in command(*TRAIN, *resumed.split()).stderr


def test_divergence_keeps_the_last_good_checkpoint():
    np.savez("data.npz", x=DATA["x"], labels=DATA["x"][:, :3])
    words = "--loss mse --optimizer sgd --learning-rate 1e3 --epochs 50 -o tuned.onnx"
    done = command(
        *TRAIN, *words.split(), "--checkpoint", "run.safetensors", "--checkpoint-every", 2
    )
    assert (done.exit_code, os.path.exists("tuned.onnx")) == (2, False)
    assert "training diverged in step" in done.stderr
    assert irc.update_weights("model.onnx", "run.safetensors", "last.onnx")


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_resumes_to_the_same_weights(number):
    words = "--epochs 100 --batch-size 2 --schedule cosine"
    train(f"-o whole.onnx {words} --log whole.csv")
    words += " -o parts.onnx --checkpoint run.safetensors --checkpoint-every 37 --log parts.csv -q"
    with subprocess.Popen([*IRC, *TRAIN, *words.split()]) as child:
        while not os.path.exists("run.safetensors") and child.poll() is None:
            time.sleep(0.005)
        child.send_signal(number)
    assert child.returncode == (130 if number == signal.SIGINT else -number)
    assert not os.path.exists("parts.onnx")
    train(words)
    assert_same_weights("whole.onnx", "parts.onnx")
    assert log("whole.csv") == log("parts.csv")


def on_two_processes(words):
    command = [MPIEXEC, "-n", "2", *IRC, *TRAIN, *words.split()]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_two_processes_give_the_weights_of_one():
    """Batches of 5 split unevenly, the last leaves one process nothing, and labels are ignored."""
    words = "--epochs 2 --batch-size 5 --accumulate 2 --optimizer sgd --learning-rate 0.5"
    words += " --clip-norm 0.3 --validation data.npz"
    alone = train(f"-o one.onnx --log one.csv {words}")
    done = on_two_processes(f"-o two.onnx --log two.csv --checkpoint run.safetensors {words}")
    assert (done.returncode, done.stderr) == (0, "")
    assert len(done.stdout.splitlines()) == len(alone.splitlines())
    assert_same_weights("one.onnx", "two.onnx", 1e-6)
    for key in ("loss", "validation_loss"):
        one, two = ([float(row[key] or 0) for row in log(name)] for name in ("one.csv", "two.csv"))
        np.testing.assert_allclose(one, two, rtol=1e-5)


@pytest.mark.slow
def test_one_failing_process_ends_the_job():
    Path("loss.py").write_text(
        "from irc import distributed\n"
        "def loss(model, x):\n"
        "    assert distributed.rank() == 0, 'only the second fails'\n"
        "    return model(x).mean()\n"
    )
    done = on_two_processes("-o tuned.onnx --loss loss.py:loss")
    assert done.returncode != 0
    assert "only the second fails" in done.stderr
    assert not os.path.exists("tuned.onnx")
