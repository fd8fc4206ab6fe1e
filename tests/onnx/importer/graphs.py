"""Small ONNX models for tests, in ONNX's text form, and plain onnxruntime sessions."""

import numpy as np
import onnx
import onnxruntime


def parse(text, opset=21, weights=None, producer=""):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    model = onnx.parser.parse_model(f"{header} main {text}")
    model.producer_name = producer
    for name, value in (weights or {}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model


def write(folder, text, name="model.onnx", **options):
    path = folder / name
    path.write_bytes(parse(text, **options).SerializeToString())
    return path


def run(model, feed):
    """The outputs by name. `model` is a path or a ModelProto."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, dict(feed)), strict=True))


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)
