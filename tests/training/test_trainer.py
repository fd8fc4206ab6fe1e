import numpy as np
import pytest

import irc
from irc.support import tensor_files
from tests import paths
from tests.onnx.importer.graphs import normal, write
from tests.training.models import WEIGHTS, assert_same_weights, cross_entropy, examples, logits

NOISY = """(float[N,4] x) => (float[N,3] y) <float r = {0.5}> { a = MatMul(x, w1)
    n = BatchNormalization(a, s, t, m, v)  h = Dropout(n, r)  y = Gemm<transB=1>(h, w2, b) }"""


def make(path, **options):
    return irc.Trainer(path, **{"loss": "cross-entropy", "learning_rate": 0.05} | options)


def part(batch, rows):
    return {name: x[rows] for name, x in batch.items()}


def test_uneven_batches_accumulate_to_the_step_of_the_whole(classifier):
    batch = examples(9)
    batch["labels"][[0, 1, 4]] = -100
    whole, pieces = (make(classifier, optimizer="sgd", accumulate=n) for n in (1, 4))
    for _ in range(2):
        whole.step(**batch)
        losses = [pieces.step(**part(batch, rows)) for rows in np.split(np.arange(9), [2, 3, 3])]
        assert np.isnan(losses).tolist() == [True, False, True, False]
    assert_same_weights(whole.weights, pieces.weights, 1e-6)
    assert (whole.updates, pieces.updates) == (2, 2)


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_a_models_own_loss_is_weighted_by_what_it_counts(tmp_path, reduction):
    text = f"""(float[N,4] x, int64[N] labels) => (float y) {{ a = MatMul(x, w1)
        y = SoftmaxCrossEntropyLoss<ignore_index=-100, reduction="{reduction}">(a, labels) }}"""
    path, batch = write(tmp_path, text, weights=WEIGHTS), examples(6)
    batch["labels"][:2] = -100
    whole = irc.Trainer(path, "sgd", 0.1)
    pieces = irc.Trainer(path, "sgd", 0.1 if reduction == "mean" else 0.2, accumulate=2)
    halves = [part(batch, slice(3)), part(batch, slice(3, 6))]
    assert pieces.evaluate(halves) == pytest.approx(whole.step(**batch))
    for half in halves:
        pieces.step(**half)
    assert_same_weights(whole.weights, pieces.weights, 1e-6)


@pytest.fixture
def noisy(tmp_path):
    norm = {"s": 1 + normal(5) / 9, "t": normal(5), "m": normal(5, seed=1), "v": np.full(5, 2, "f")}
    return write(tmp_path, NOISY, weights=WEIGHTS | norm)


@pytest.mark.parametrize("accumulate", [1, 2])
def test_a_restored_trainer_goes_on_exactly(noisy, tmp_path, accumulate):
    first, second = (make(noisy, train_mode=True, accumulate=accumulate) for _ in range(2))
    for k in range(3):
        first.step(**examples(8, k))
    first.checkpoint(tmp_path / "run.safetensors", {"epoch": 1})
    assert second.restore(tmp_path / "run.safetensors") == {"epoch": 1}
    for k in range(3, 6):
        assert first.step(**examples(8, k)) == second.step(**examples(8, k))
    assert_same_weights(first.weights, second.weights)


def test_dropout_is_new_in_each_step_and_off_in_evaluation(noisy):
    batch = examples(8)
    trainers = [make(noisy, train_mode=True, learning_rate=0, seed=seed) for seed in (0, 1)]
    assert len({trainer.step(**batch) for trainer in trainers * 2}) == 4
    w = trainers[0].weights
    hidden = (batch["x"] @ w["w1"] - w["m"]) / np.sqrt(w["v"] + 1e-5) * w["s"] + w["t"]
    want = cross_entropy(hidden @ w["w2"].T + w["b"], batch["labels"])
    assert trainers[0].evaluate([batch]) == pytest.approx(want, rel=1e-5)


def test_train_mode_warns_if_the_export_left_nothing_to_switch(classifier):
    with pytest.warns(UserWarning, match="no BatchNorm or Dropout"):
        irc.grad_model(classifier, train_mode=True)


@pytest.mark.parametrize("accumulate", [1, 2])
def test_a_failed_step_changes_nothing(classifier, accumulate):
    good, (shaken, calm) = examples(4), (make(classifier, accumulate=accumulate) for _ in range(2))
    for trainer in (shaken, calm):
        trainer.step(**good)
    for fault, message in [
        ({"x": good["x"] * np.nan}, "the loss is nan"),
        ({"labels": good["labels"] + 3}, "onnxruntime failed"),
        ({"x": good["x"][:3]}, "where N is 3"),
        ({"labels": good["x"][:, 0]}, "int64"),
        ({"label": 1}, "no input 'label'"),
    ]:
        with pytest.raises(irc.Error, match=message):
            shaken.step(**good | fault)
    for trainer in (shaken, calm):
        trainer.step(x=good["x"].tolist(), labels=np.int32(good["labels"]))
    assert_same_weights(shaken.weights, calm.weights)


def test_a_schedule_sets_the_rate_and_weights_are_copies(classifier):
    trainer, batch = make(classifier, learning_rate=[0.1, 0].__getitem__), examples(4)
    before = trainer.weights
    loss = trainer.step(**batch)
    assert loss == pytest.approx(cross_entropy(logits(batch["x"], **WEIGHTS), batch["labels"]))
    after = trainer.weights
    trainer.step(**batch)
    assert_same_weights(before, WEIGHTS)
    assert_same_weights(after, trainer.weights)
    np.testing.assert_allclose(np.abs(after["b"] - before["b"]), 0.1, atol=3e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": None}, "its output is not a loss"),
        ({"lorra": "w"}, "did you mean 'lora'"),
        ({"accumulate": 0}, "positive integer"),
        ({"learning_rate": float("nan")}, "learning rate"),
        ({"providers": ["Abacus"]}, "no provider 'Abacus'"),
        ({"wrt": "x"}, "only weights"),
        ({"wrt": "x", "accumulate": 2}, "only weights"),
    ],
)
def test_bad_options(classifier, options, message):
    with pytest.raises(irc.Error, match=message):
        make(classifier, **options)


def test_only_a_fitting_checkpoint_is_restored(classifier, tmp_path):
    path, other = tmp_path / "run.safetensors", tmp_path / "other.onnx"
    make(classifier, freeze="b").checkpoint(path)
    irc.update_weights(classifier, {"b": WEIGHTS["b"] + 1}, other)
    with pytest.raises(irc.Error, match="it lacks 'b'"):
        make(classifier).restore(path)
    with pytest.raises(irc.Error, match="other frozen weights"):
        make(other, freeze="b").restore(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(irc.Error, match=r"run\.safetensors: it is damaged"):
        make(classifier).restore(path)
    tensor_files.write(path, WEIGHTS)
    with pytest.raises(irc.Error, match="no checkpoint"):
        make(classifier).restore(path)


def test_the_first_checkpoint_format_still_loads(tmp_path):
    """It was written after three of the six recorded batches, so in the middle of a sum."""
    path = paths.DATA / "training/accumulation.onnx"
    recorded, frozen = (
        np.load(path.with_suffix(".npz")),
        path.with_name("checkpoint-v1.safetensors"),
    )
    trainer = irc.Trainer(path, learning_rate=0.02, loss="mse", accumulate=2, clip_norm=0.1)
    trainer.restore(frozen)
    assert irc.update_weights(path, frozen, tmp_path / "tuned.onnx") == sorted(trainer.weights)
    for k in range(3, 6):
        trainer.step(x=recorded[f"x:{k}"], labels=recorded[f"labels:{k}"])
    assert_same_weights(trainer.weights, {k: recorded[f"final:{k}"] for k in trainer.weights}, 1e-5)


def test_train_mode_on_a_mindir_model():
    path = paths.DATA / "mindir/resnet_block-ms2.10.mindir"
    recorded, model = np.load(path.with_suffix(".npz")), irc.load(path)
    batch = {name: recorded[f"input_{k}"] for k, name in enumerate(model.inputs)}
    step = irc.grad_model(model, train_mode=True)
    first = dict(zip(step.output_names, step(**batch), strict=True))
    moved = {k.removesuffix("_new"): x for k, x in first.items() if k.endswith("_new")}
    assert sorted(moved) == sorted(model.fixed)
    second = dict(zip(step.output_names, step(**batch, **moved), strict=True))
    assert first["output_0"] == second["output_0"] != pytest.approx(recorded["output_0"], rel=0.01)
    for name, value in moved.items():  # each call covers a tenth of the way to the batch's
        start, end = model.weights[name], second[f"{name}_new"]
        np.testing.assert_allclose(end - value, 0.9 * (value - start), atol=1e-5)
