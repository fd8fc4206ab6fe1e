"""Small ONNX models for tests, in ONNX's text form, and plain onnxruntime sessions."""

import numpy as np
import onnx
import onnxruntime

import irc


def parse(text, opset=21, weights=None, producer=""):
    domains = '"local": 1, "com.microsoft": 1, "ai.onnx.ml": 1'
    header = f'<ir_version: 10, opset_import: ["": {opset}, {domains}]>'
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


def gradients(path, feed, **options):
    """The outputs of the gradient model by name, which both back ends must agree on."""
    step = irc.grad_model(path, written := path.with_name("gradient.onnx"), **options)
    onnx.checker.check_model(written, full_check=True)
    feed = {name: np.asarray(x) for name, x in feed.items()}
    found = run(written, feed)
    for (name, got), wanted in zip(found.items(), step(**feed), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=1e-4, err_msg=name)
    return found
