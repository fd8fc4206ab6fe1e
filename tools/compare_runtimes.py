"""Take three training steps of some models on other ONNX runtimes, beside onnxruntime.

    pip install tract && pip install --no-deps openvino
    npm install onnxruntime-web      # in a folder that NODE_PATH leads to
    python tools/compare_runtimes.py [--runtime NAME] [FILE_OR_FOLDER...]

Each model gives its own loss, and has its inputs in NAME.npz beside it. This prints the table of
docs/training.md: how many models have onnxruntime's momentum after each of the steps, as written
by default, with --state, and with --portable. It exits with 1 if a portable step was wrong.
"""

import argparse
import json
import multiprocessing
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import irc

Arrays = dict[str, Any]
Run = Callable[[Arrays], list[Any]]  # gives the outputs in order

ROOT = Path(__file__).resolve().parent.parent
STEPS, TOLERANCE = 3, 2e-3
_WEB = """
const ort = require("onnxruntime-web");
const arrays = {
  float32: Float32Array, float64: Float64Array, int64: BigInt64Array, bool: Uint8Array,
};
const hex = (data) => Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString("hex");
ort.env.wasm.numThreads = 1;
async function serve() {
  const session = await ort.InferenceSession.create(process.argv[1], {logSeverityLevel: 4});
  for await (const line of require("readline").createInterface({input: process.stdin})) {
    const feed = {};
    for (const [name, type, dims, text] of JSON.parse(line)) {
      const {buffer} = Uint8Array.from(Buffer.from(text, "hex"));
      feed[name] = new ort.Tensor(type, new arrays[type](buffer), dims);
    }
    const results = await session.run(feed);
    const outputs = session.outputNames.map((name) => results[name]);
    console.log(JSON.stringify(outputs.map((y) => [y.type, y.dims, hex(y.data)])));
  }
}
serve().catch((error) => console.log(JSON.stringify(String(error)))).finally(() => process.exit());
"""


def on_onnxruntime(path: Path) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options)
    return lambda feed: session.run(None, feed)


def on_web(path: Path) -> Run:
    """The process ends with its standard input, when the function is dropped."""
    command = ["node", "--liftoff-only", "-e", _WEB, str(path)]
    node = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(feed: Arrays) -> list[Any]:
        assert node.stdin and node.stdout
        sent = [(name, x.dtype.name, x.shape, x.tobytes().hex()) for name, x in feed.items()]
        print(json.dumps(sent), file=node.stdin, flush=True)
        if isinstance(answer := json.loads(node.stdout.readline()), str):
            raise RuntimeError(answer)
        return [np.frombuffer(bytes.fromhex(data), t).reshape(dims) for t, dims, data in answer]

    return run


def on_openvino(path: Path) -> Run:
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # it reports its usage
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    model = openvino.Core().compile_model(path, "CPU", settings)
    return lambda feed: [np.array(y) for y in model(feed).to_tuple()]


def on_tract(path: Path) -> Run:
    """tract wants the size of every input before it optimizes."""
    import tract

    compiled: list[Any] = []
    model = tract.onnx().load(str(path))
    names = [model.input_name(k) for k in range(model.input_count())]

    def run(feed: Arrays) -> list[Any]:
        if unknown := feed.keys() - set(names):
            raise KeyError(f"no input {min(unknown)}")
        if not compiled:
            for k, name in enumerate(names):
                dtype = feed[name].dtype
                element = "bool" if dtype.name == "bool" else f"{dtype.name[0]}{8 * dtype.itemsize}"
                model.set_input_fact(k, ",".join([*map(str, feed[name].shape), element]))
            for k in range(model.output_count()):
                model.set_output_fact(k, None)
            compiled.append(model.into_model().into_runnable())
        return [y.to_numpy() for y in compiled[0].run([feed[name] for name in names])]

    return run


RUNTIMES = {
    "onnxruntime": on_onnxruntime,
    "onnxruntime-web": on_web,
    "OpenVINO": on_openvino,
    "tract": on_tract,
}
FORMS = ("default", "--state", "--portable")


def momenta(runtime: str, path: Path, feed: Arrays, names: list[str]) -> list[Any]:
    """After each step, all of the momentum as one vector."""
    run, found = RUNTIMES[runtime](path), []
    for _ in range(STEPS):
        new = dict(zip(names, run(feed)[1:], strict=True))
        feed = feed | new
        found.append(np.concatenate([x.ravel() for k, x in new.items() if "velocity" in k]))
    return found


def write_step(model: Path, form: str, path: Path) -> tuple[Arrays, list[str]]:
    """The first step's inputs, and the names under which its outputs come back."""
    state = None if form == "default" else path.with_suffix(".safetensors")
    options = {"optimizer": "sgd", "momentum": 0.9, "portable": form == "--portable"}
    step = irc.grad_model(model, path, state=state, **options)
    given = {**np.load(model.with_suffix(".npz")), "learning_rate": np.array(0.01, "float32")}
    feed = {name: given[name] for name in step.inputs}
    feed |= {name: np.array(step.weights[name]) for name in step.state}
    return feed, [name.removesuffix("_new") for name in step.output_names[1:]]


def _attempt(*args: Any) -> list[Any] | str:
    try:
        return momenta(*args)
    except Exception as error:  # each runtime has errors of its own
        return " ".join(str(error).partition("Stack backtrace")[0].split())[-300:]


class Worker:
    """Runs a runtime in a process of its own, since one may crash."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    def attempt(self, *args: Any) -> list[Any] | str:
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self._pool.submit(_attempt, *args).result()
        except BrokenProcessPool:
            self._pool = None
            return "it crashed"


def verdict(got: list[Any] | str, want: list[Any]) -> str:
    if isinstance(got, str):
        return "refused"
    pairs = zip(got, want, strict=True)
    is_right = all(np.abs(a - b).max() <= TOLERANCE * np.abs(b).max() for a, b in pairs)
    return "right" if is_right else "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("places", nargs="*", type=Path, default=[ROOT / "tests/data/onnx"])
    parser.add_argument("--runtime", choices=RUNTIMES, action="append")
    parser.add_argument("--form", choices=[form.strip("-") for form in FORMS], action="append")
    options = parser.parse_args()
    models = [f for p in options.places for f in (sorted(p.glob("*.onnx")) if p.is_dir() else [p])]
    runtimes = options.runtime or list(RUNTIMES)
    forms = [form for form in FORMS if not options.form or form.strip("-") in options.form]
    tally, worker = Counter[tuple[str, str, str]](), Worker()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "step.onnx")
        for model in models:
            want = None
            for form in forms:
                feed, names = write_step(model, form, path)
                want = want or momenta("onnxruntime", path, feed, names)
                for runtime in runtimes:
                    got = worker.attempt(runtime, path, feed, names)
                    tally[runtime, form, result := verdict(got, want)] += 1
                    if result != "right" and form != "default":
                        detail = got if isinstance(got, str) else "its numbers differ"
                        print(f"{runtime}, {form}, {model.name}: {detail}", file=sys.stderr)
    print(f"| Of {len(models)} models | {' | '.join(forms)} |\n{'|---' * (len(forms) + 1)}|")
    for runtime in runtimes:
        counts = ([(tally[runtime, f, r], r) for r in ("right", "refused", "wrong")] for f in forms)
        cells = (", ".join(f"{count} {r}" for count, r in cell if count) for cell in counts)
        print(f"| {runtime} | {' | '.join(cells)} |")
    sys.exit(any(tally[runtime, "--portable", "wrong"] for runtime in runtimes))


if __name__ == "__main__":
    main()
