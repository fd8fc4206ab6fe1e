"""Each form of a convolution against the direct kernel in float64, and which form is chosen."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import irc
from irc import Spec, core
from irc.core.primitives import fused
from irc.core.primitives.convert import at_boundary
from irc.core.primitives.windows import Window
from irc.core.verify import verify
from irc.onnx.export.onnxruntime import ONNXRUNTIME
from irc.onnx.export.onnxruntime.convolutions import columns, depthwise, pointwise, winograd
from irc.onnx.export.onnxruntime.convolutions.layouts import CHANNELS_FIRST, PIXELS_FIRST
from irc.onnx.export.writer import prepared, to_model
from irc.runtime.staging import stage
from irc.support import tree


def pads(rng, most):
    return rng.integers(0, most + 1, (2, 2)).tolist()


def any_window(rng, dilations=None):
    kernel, strides = rng.integers(1, 5, 2).tolist(), rng.integers(1, 4, 2).tolist()
    return Window.of(kernel, strides, pads(rng, 3), dilations)


def dilated_window(rng):
    return any_window(rng, rng.integers(1, 3, 2).tolist())


FORMS = {
    "winograd": (winograd, PIXELS_FIRST, lambda rng: Window.of((3, 3), pads=pads(rng, 2))),
    "columns": (columns, PIXELS_FIRST, any_window),
    "depthwise": (depthwise, CHANNELS_FIRST, dilated_window),
    "depthwise planes": (depthwise.WholePlanes, CHANNELS_FIRST, dilated_window),
    "1x1 by channel": (pointwise.ChannelsFirst, CHANNELS_FIRST, lambda _: Window.of((1, 1))),
    "1x1 by pixel": (pointwise.PixelsFirst, PIXELS_FIRST, lambda _: Window.of((1, 1))),
    "patches": (pointwise.Patches, (0, 1, 2, 3), lambda _: Window.of((2, 3), (2, 3))),
}


def assert_near(got, want, share=1e-5):
    np.testing.assert_allclose(got, want, 0, share * np.abs(want).max())
    assert got.shape == want.shape


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("name", FORMS)
def test_a_form_agrees_with_the_direct_kernel(name, seed):
    rng = np.random.default_rng(seed)
    form, layout, draw = FORMS[name]
    sliding = draw(rng)
    sizes = (8, 12) if name == "patches" else tuple(rng.integers(7, 14, 2).tolist())
    groups, outputs = (3, 3) if name.startswith("depthwise") else (1, 5)
    x, w = rng.normal(size=(2, 3, *sizes)), rng.normal(size=(outputs, 3 // groups, *sliding.kernel))
    dy = rng.normal(size=(2, outputs, *sliding.counts(sizes)))
    geometry = dict(zip(("strides", "pads", "dilations"), sliding[1:], strict=True), groups=groups)
    x32, dy32 = (core.transpose(core.cast(a, "float32"), layout) for a in (x, dy))
    w32 = core.cast(w, "float32")
    pairs = [
        (core.transpose(form.forward(x32, w32, sliding), layout), core.conv(x, w, **geometry)),
        (
            core.transpose(form.input_gradient(dy32, w32, sliding, sizes), layout),
            core.conv_input_gradient(dy, w, sizes, **geometry),
        ),
        (
            form.weight_gradient(x32, dy32, sliding),
            core.conv_weight_gradient(x, dy, sliding.kernel, **geometry),
        ),
    ]
    for got, want in pairs:
        assert_near(got.value, want.value)


SAME = [(1, 1)] * 2


def normalized(y):
    centered = y - y.mean((0, 2, 3), keepdims=True)
    return centered * core.rsqrt((centered * centered).mean((0, 2, 3), keepdims=True) + 1e-3)


def residual(w, x):
    y = core.tanh(normalized(core.conv(x, w[0], pads=SAME)))
    y = core.tanh(core.conv(y, w[1], pads=SAME) + x)
    return core.sin(core.conv(core.conv(y, w[2], pads=SAME, strides=(2, 2)), w[3])).mean()


def inverted(w, x):
    y = core.tanh(normalized(core.conv(x, w[0])))
    y = core.tanh(normalized(core.conv(y, w[1], pads=SAME, groups=64)))
    gate = core.sigmoid(y.mean((2, 3), keepdims=True))
    return core.sin(core.conv(y * gate, w[2]) + x).mean()


NETWORKS = {
    residual: [(48, 32, 3, 3), (32, 48, 3, 3), (64, 32, 3, 3), (64, 64, 1, 1)],
    inverted: [(64, 32, 1, 1), (64, 1, 3, 3), (32, 64, 1, 1)],
}


def fast(f, *examples):
    return replace(stage(f, examples), fast_convolutions=True)


def counts(staged):
    graph = prepared(staged, ONNXRUNTIME)
    verify(graph)
    images = [e for e in graph.equations if e.inputs and e.inputs[0].ndim == 4]
    return Counter(e.primitive.name for e in images if 1 not in e.inputs[0].shape[1:])


@pytest.mark.parametrize("sizes", [(16, 16), ("h", "w")], ids=str)
@pytest.mark.parametrize("network", NETWORKS, ids=lambda f: f.__name__)
def test_networks_on_onnxruntime(session, normal, network, sizes):
    w = [(normal(*shape) / 8).astype("float32") for shape in NETWORKS[network]]
    f = irc.grad(network)
    run = session(to_model(fast(f, w, Spec("float32", ["n", 32, *sizes]))))
    for shape in [(3, 32, 16, 16), (1, 32, 16, 16) if sizes[0] == 16 else (1, 32, 7, 10)]:
        x = normal(*shape).astype("float32")
        exact = at_boundary(f, [[a.astype("float64") for a in w], x.astype("float64")], {})
        for got, want in zip(run(*w, x), tree.leaves(exact), strict=True):
            assert_near(got, want, 1e-4)


@pytest.mark.parametrize("network", NETWORKS, ids=lambda f: f.__name__)
def test_a_chain_of_layers_changes_its_layout_once(network):
    examples = [Spec("float32", s) for s in NETWORKS[network]], Spec("float32", [8, 32, 16, 16])
    before, after = (
        counts(s(irc.grad(network), *examples)) for s in (lambda f, *a: stage(f, a), fast)
    )
    assert before["CoreConv"] >= 2
    assert not any(name.startswith("CoreConv") for name in after)
    assert after["CoreTranspose"] == 1


@pytest.mark.parametrize(
    ("outputs", "kept"), [(4, "CoreConv CoreConvInput"), (16, "CoreConv CoreConv")]
)
def test_the_thin_side_of_large_planes_is_unfolded(session, normal, outputs, kept):
    def loss(x, w):
        return core.sin(core.conv(x, w, pads=[(0, 2), (1, 0)])).sum()

    x, w = normal(1, 16, 32, 33), normal(outputs, 16, 3, 2) / 8
    narrow = x.astype("float32"), w.astype("float32")
    staged = fast(irc.grad(loss), *narrow)
    names = [e.primitive.name for e in prepared(staged, ONNXRUNTIME).equations]
    assert [name for name in names if "Conv" in name] == kept.split()[::-1]
    assert_near(session(to_model(staged))(*narrow)[0], irc.grad(loss)(x, w))


def test_small_thin_and_float64_convolutions_stay_direct():
    def f(x, w):
        return fused.relu(core.conv(x, w))

    for dtype, x in (
        ("float32", [1, 48, 5, 5]),
        ("float32", [8, 32, 16, 16]),
        ("float64", [8, 64, 16, 16]),
    ):
        w = Spec(dtype, [x[1], x[1], 3, 3])
        assert counts(fast(f, Spec(dtype, x), w))["CoreConv"] == 1
