"""The half of `tools/interop.py` that runs in MindSpore's environment, where irc is absent.

python mindspore_side.py export FOLDER [NAME...]        export the cases, each with its results
python mindspore_side.py run (MODEL IN.npz OUT.npz)...  run MindIR files on input_0, input_1...
"""

import importlib
import re
import sys
from pathlib import Path
from typing import Any

import mindspore as ms
import numpy as np

RANDOM = np.random.default_rng(0)
SHAPES = {"x": (4, 6), "y": (4, 6), "s": (2, 4, 8), "m": (2, 4, 6, 6), "v": (1, 2, 4, 4, 4)}
INPUTS = {
    **{name: RANDOM.normal(size=shape).astype("float32") for name, shape in SHAPES.items()},
    "q": RANDOM.normal(size=(4, 4)).astype("float32"),
    "p": RANDOM.uniform(0.1, 0.9, (4, 6)).astype("float32"),
    "i": np.array([2, 0, 3, 2], "int32"),
    "j": RANDOM.integers(0, 4, (4, 3)),
}
SOURCE = """
import mindspore as ms
from mindspore import mint, nn, ops

class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.L = {layer}

    def construct(self, {inputs}):
        {body}
"""


def leaves(value: Any) -> list[Any]:
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves(item)]
    return [value.asnumpy() if isinstance(value, ms.Tensor) else np.asarray(value)]


def numbered(prefix: str, values: list[Any]) -> dict[str, Any]:
    return {f"{prefix}_{k}": value for k, value in enumerate(values)}


def export_case(folder: Path, name: str, text: str) -> None:
    lines = [re.sub(r"^\|+", lambda bars: "    " * len(bars[0]), line) for line in text.split("; ")]
    layer = lines.pop(0)[2:] if lines[0].startswith("L=") else "None"
    body = "\n        ".join(lines) if lines[1:] else f"return {lines[0]}"
    used = [key for key in INPUTS if re.search(rf"(?<![\w.]){key}\b", body)]
    # Graph mode compiles from source, so the class needs a file.
    source = SOURCE.format(layer=layer, inputs=", ".join(used), body=body)
    (folder / f"case_{name}.py").write_text(source)
    importlib.invalidate_caches()
    net = importlib.import_module(f"case_{name}").Net().set_train(False)
    for weight in net.get_parameters():
        low = 0.5 if "variance" in weight.name else -0.5
        weight.set_data(ms.Tensor(RANDOM.uniform(low, low + 1, weight.shape), weight.dtype))
    declared = tensors = [ms.Tensor(INPUTS[key]) for key in used]
    if name.startswith("dynamic"):
        declared = [ms.Tensor(shape=[None, *x.shape[1:]], dtype=x.dtype) for x in tensors]
    ms.export(net, *declared, file_name=str(folder / name), file_format="MINDIR")
    try:
        results = leaves(net(*tensors))
    except RuntimeError:  # some operators have a kernel for the CPU only outside graph mode
        ms.set_context(mode=ms.PYNATIVE_MODE)
        try:
            results = leaves(net(*tensors))
        finally:
            ms.set_context(mode=ms.GRAPH_MODE)
    outputs = numbered("output", results)
    np.savez(folder / name, **numbered("input", [INPUTS[key] for key in used]), **outputs)


def export(folder: str, *names: str) -> None:
    sys.path.insert(0, folder)
    lines = Path(__file__).with_name("mindspore_cases.txt").read_text().splitlines()
    for name, text in (line.split(": ", 1) for line in lines if not line.startswith("#")):
        if not names or name in names:
            try:
                export_case(Path(folder), name, text)
            except Exception as error:
                print(f"MindSpore cannot export {name}: {str(error).strip()[:300]}", flush=True)


def run(*paths: str) -> None:
    for model, inputs, outputs in zip(paths[::3], paths[1::3], paths[2::3], strict=True):
        given = np.load(inputs)
        try:
            cell = ms.nn.GraphCell(ms.load(model))
            results = cell(*(ms.Tensor(given[f"input_{k}"]) for k in range(len(given))))
            np.savez(outputs, **numbered("output", leaves(results)))
        except Exception as error:
            print(f"MindSpore cannot run {model}: {' '.join(str(error).split())[:300]}", flush=True)


if __name__ == "__main__":
    ms.set_context(mode=ms.GRAPH_MODE)
    (export if sys.argv[1] == "export" else run)(*sys.argv[2:])
