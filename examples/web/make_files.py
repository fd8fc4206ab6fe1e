"""Write what the page trains: a small classifier, its portable training step, and some points.

python make_files.py [FOLDER]
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx

import irc

MODEL = """<ir_version: 8, opset_import: ["": 18]>
classifier (float[batch, 2] x) => (float[batch, 3] logits) {
    a = Gemm(x, w1, b1)       h = Tanh(a)
    b = Gemm(h, w2, b2)       g = Relu(b)
    logits = Gemm(g, w3, b3)
}"""


def untrained_model(rng: np.random.Generator) -> onnx.ModelProto:
    model = onnx.parser.parse_model(MODEL)
    for layer, (inputs, outputs) in enumerate([(2, 32), (32, 32), (32, 3)], 1):
        weight = rng.standard_normal((inputs, outputs)) / np.sqrt(inputs)
        for name, value in {f"w{layer}": weight, f"b{layer}": np.zeros(outputs)}.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(value), name))
    return model


def spiral(rng: np.random.Generator, count: int = 600) -> dict[str, list]:
    """Points on three arms of a spiral. The label is the arm."""
    labels, radius = rng.integers(0, 3, count), rng.uniform(0.2, 2, count)
    angle = 2 * np.pi / 3 * labels + 2 * radius + rng.normal(0, 0.15, count)
    points = radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], 1)
    return {"x": points.round(4).tolist(), "labels": labels.tolist()}


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    onnx.save(untrained_model(rng), folder / "model.onnx")
    (folder / "data.json").write_text(json.dumps(spiral(rng)))
    # irc grad model.onnx -o step.onnx --portable --loss cross-entropy --optimizer adam
    options = {"portable": True, "loss": "cross-entropy", "optimizer": "adam"}
    irc.grad_model(folder / "model.onnx", folder / "step.onnx", **options)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
