"""Fine-tune an ONNX classifier with only onnxruntime and NumPy in the loop.

    python examples/fine_tune.py OUTPUT_FOLDER

It makes a small untrained model to start from; put your own in its place.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import irc

STEPS, LEARNING_RATE = 100, 0.05
CLASSIFIER = """
<ir_version: 8, opset_import: ["": 17]>
classifier (float[batch, 2] x) => (float[batch, 2] logits) {
    hidden = Gemm(x, w1, b1)
    active = Tanh(hidden)
    logits = Gemm(active, w2, b2)
}"""


def write_untrained(path: Path) -> None:
    model, rng = onnx.parser.parse_model(CLASSIFIER), np.random.default_rng(0)
    for name, shape in {"w1": (2, 16), "b1": (16,), "w2": (16, 2), "b2": (2,)}.items():
        value = rng.normal(0, 0.5, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    onnx.save(model, path)


def data() -> tuple[np.ndarray, np.ndarray]:
    """Points, labelled by whether they lie outside the unit circle."""
    x = np.random.default_rng(1).standard_normal((256, 2), np.float32)
    return x, (np.hypot(*x.T) > 1).astype(np.int64)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    model, step = folder / "model.onnx", folder / "step.onnx"
    write_untrained(model)
    irc.grad_model(model, step, loss="cross-entropy", optimizer="adam")

    onnxruntime.set_default_logger_severity(3)  # it remarks on each weight that can be overridden
    session = onnxruntime.InferenceSession(step)
    names = [output.name.removesuffix("_new") for output in session.get_outputs()[1:]]
    x, labels = data()
    batch = {"x": x, "labels": labels, "learning_rate": np.array(LEARNING_RATE, np.float32)}
    state = {}  # the first step starts from the values in the file
    for count in range(STEPS):
        loss, *new = session.run(None, batch | state)
        state = dict(zip(names, new, strict=True))
        if count % 20 == 0:
            print(f"step {count:3}: loss {loss:.4f}")

    irc.update_weights(model, state, folder / "tuned.onnx")
    (logits,) = onnxruntime.InferenceSession(folder / "tuned.onnx").run(None, {"x": x})
    print(f"{folder / 'tuned.onnx'} has the accuracy {np.mean(logits.argmax(1) == labels):.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
