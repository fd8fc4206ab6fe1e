"""Convert a MindSpore model to ONNX without MindSpore, and check that both give the same results.

    python examples/mindir_to_onnx.py MODEL.mindir MODEL.onnx

`irc lower MODEL.mindir -o MODEL.onnx` does the conversion alone.
"""

import sys

import numpy as np
import onnxruntime

import irc


def main(source: str, target: str) -> None:
    model = irc.load(source)
    irc.save(model, target)

    rng, inputs = np.random.default_rng(0), {}
    for name, spec in model.inputs.items():
        shape = [size if isinstance(size, int) else 2 for size in spec.shape]
        inputs[name] = np.asarray(rng.random(shape), spec.dtype)
    expected = model(**inputs)
    converted = onnxruntime.InferenceSession(target).run(None, inputs)
    for got, want in zip(converted, expected if converted[1:] else [expected], strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-5)
    print(f"wrote {target}; onnxruntime agrees with irc's interpreter")


if __name__ == "__main__":
    main(*sys.argv[1:])
