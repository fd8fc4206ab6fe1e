"""Patterns that onnxruntime's own graph optimizer rewrites, which must keep their results."""

import numpy as np
import pytest

from irc import Spec, core
from irc.core.primitives import convolution, fused, pooling
from irc.core.primitives.convert import at_boundary
from irc.onnx.export.writer import to_model
from irc.runtime.staging import stage

PATTERNS = {
    "scaled product": lambda x: (x @ x.T) * 0.1,
    "scaled operand": lambda x: (x / 3) @ (0.7 * x.T),
    "scaled batch": lambda x: (x[None] @ x.T[None]) / (x.shape[0] + 0.1),
    "scaled gate": lambda x: x * core.sigmoid(1.702 * x),
    "gelu": lambda x: x * 0.5 * (1 + core.erf(x / 2**0.5)),
    "norm": lambda x: x / core.sqrt((x * x).mean(-1, keepdims=True) + 1e-3) * x[0],
    "bias": lambda x: x @ x.T + x[:, 0],
    "wide bias": lambda x: x[:1] @ x.T + x @ x.T,
    "nearly one": lambda x: core.exp(x * (1 + 1e-10) + 1e-60) + 1,
    "rank of a one": lambda x: core.exp(x[0] * np.ones((1, 1), x.dtype)) + 1,
    "reciprocal": lambda x: (1 / x) * x[0],
    "round trip": lambda x: core.cast(core.cast(x * x, "float16"), x.dtype) - x * x,
    "through integers": lambda x: core.cast(core.cast(x * 3, "int32"), x.dtype) + x,
    "through bool": lambda x: core.cast(core.cast(x, "bool"), x.dtype) + x,
    "ties": lambda x: (x / 3 == (x / 3).reshape(-1, 1, 5).max(-1)).sum(-1),
    "transposed sum": lambda x: core.pad(x.T, [(1, 0), (0, 2)]).sum(0, keepdims=True).T,
    "slices": lambda x: core.concat([x[:, :2] * 2, x[:, 2:], x[:, 1:3]], 1),
    "flipped": lambda x: core.flip(x * x, 0) + 1,
}


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("rows", [4, "n"])
def test_results_survive_the_runtime_optimizer(session, dtype, rows):
    x = np.random.default_rng(1).uniform(0.5, 2, (4, 5)).astype(dtype)
    model = to_model(stage(lambda x: [f(x) for f in PATTERNS.values()], [Spec(dtype, [rows, 5])]))
    for (name, f), got in zip(PATTERNS.items(), session(model)(x), strict=True):
        alone = session(to_model(stage(f, [Spec(dtype, [rows, 5])])))(x)[0]
        want, close = at_boundary(f, [x], {}), 4 * np.finfo(dtype).eps
        for result in (got, alone):
            np.testing.assert_allclose(result, want, close, close, err_msg=name, strict=True)


IMAGE = -np.random.default_rng(2).uniform(0.5, 2, (2, 16, 4, 4)).astype("float32")
KERNEL = np.random.default_rng(3).normal(size=(16, 16, 3, 3)).astype("float32") / 8
AROUND = [(0, 0), (0, 0), (1, 1), (1, 1)]
LAYERS = {
    "zeros before a maximum": lambda x: pooling.max_pool(core.pad(x, AROUND), (3, 3)),
    "zeros before a mean": lambda x: pooling.avg_pool(core.pad(x, AROUND), (3, 3), pads=AROUND[2:]),
    "maximum": lambda x: pooling.max_pool(x, (2, 2), strides=(2, 2)),
    "its position": lambda x: pooling.max_pool_positions(x, (2, 2), strides=(2, 2)),
    "relu": fused.relu,
    "relu of a product": lambda x: fused.relu(x.reshape(-1, 16) @ KERNEL[..., 0, 0]),
    "biased": lambda x: convolution.conv(x, KERNEL) + x[1, :, :1, :1],
    "biased by place": lambda x: convolution.conv(x, KERNEL) + x[1, 0, :2, :2],
    "softmax": lambda x: fused.softmax(x * 50),
    "log-softmax": lambda x: fused.log_softmax(x * 50, 1),
    "shifted norm": lambda x: fused.layer_norm(x + 8, 1.0, 0.0)[0],
}


@pytest.mark.parametrize("special", [-1, np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("name", LAYERS)
def test_layers_on_values_that_are_not_finite(session, name, special):
    x, f = IMAGE.copy(), LAYERS[name]
    x[0, 0, 0, 1] = x[0, 1, 2, 2] = x[0, 2, 3, 3] = x[0, 3, :2] = special
    (got,) = session(to_model(stage(f, [x])))(x)
    np.testing.assert_allclose(got, at_boundary(f, [x], {}), rtol=1e-4, atol=1e-4, strict=True)
