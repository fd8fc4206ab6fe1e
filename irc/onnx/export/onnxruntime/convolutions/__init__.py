"""Two-dimensional float32 convolutions and their gradients as products of matrices.

With weights that are inputs, onnxruntime's Conv and ConvTranspose unfold one image at a time, and
it has no kernel for a filter's gradient. Each module here is a faster form for some shapes. They
round differently, and Winograd's and the depthwise form spread an infinity or a NaN to more of the
output than the window that holds it, so the pass runs only where `fast_convolutions` allows it.
"""

import math
from typing import Any, NamedTuple, Protocol

from irc import core, dims
from irc.core import Tensor
from irc.core.graph import Graph
from irc.core.primitive import Primitive
from irc.core.primitives.convolution import CONV, CONV_INPUT, CONV_WEIGHT
from irc.core.primitives.windows import Window
from irc.dims import Shape, Size
from irc.dtypes import FLOAT32
from irc.onnx.export.onnxruntime.convolutions import columns, depthwise, pointwise, thin, winograd
from irc.onnx.export.onnxruntime.convolutions.layouts import (
    CHANNELS_FIRST,
    LAYOUT_REWRITES,
    PIXELS_FIRST,
    Layout,
    layout_of,
)
from irc.transforms.optimize import regroup
from irc.transforms.optimize.estimates import elements
from irc.transforms.optimize.rewriter import Site, rewrite

_AS_GIVEN: Layout = (0, 1, 2, 3)
_FEW_CHANNELS = 16  # below it, products are too thin to pay for moving the pixels
_MANY_CHANNELS = 48  # below it, that holds on large planes, or if both sides are
_LARGE_PLANE = 1024  # pixels
_LEAST_WORK = 2**20  # multiplications, below which one node beats a dozen
_LEAST_DEPTHWISE_WORK = 2**16
_SMALL_PLANE = 16  # pixels
_LONGEST_ROW = 40  # pixels for each column of a depthwise filter


class Form(Protocol):
    def forward(self, x: Tensor, w: Tensor, sliding: Window) -> Tensor: ...

    def input_gradient(self, dy: Tensor, w: Tensor, sliding: Window, sizes: Shape) -> Tensor: ...

    def weight_gradient(self, x: Tensor, dy: Tensor, sliding: Window) -> Tensor: ...


class Layer(NamedTuple):
    """What a convolution and its two gradients have in common, so that they take one form."""

    images: Size
    inputs: Size
    outputs: Size
    sizes: Shape  # of the input's planes
    sliding: Window
    groups: Size

    @classmethod
    def of(cls, primitive: Primitive, a: Tensor, b: Tensor, params: dict[str, Any]) -> "Layer":
        kernel, groups = params.get("kernel", b.shape[2:]), params["groups"]
        sliding = Window(kernel, params["strides"], params["pads"], params["dilations"])
        if primitive is CONV_INPUT:
            inputs, outputs, sizes = b.shape[1] * groups, a.shape[1], params["sizes"]
        else:
            inputs, sizes = a.shape[1], a.shape[2:]
            outputs = b.shape[0] if primitive is CONV else b.shape[1]
        return cls(a.shape[0], inputs, outputs, sizes, sliding, groups)

    @property
    def is_covered(self) -> bool:
        fixed = (self.inputs, self.outputs, self.groups, *self.sliding.kernel)
        if len(self.sizes) != 2 or not dims.is_static(fixed):
            return False
        return elements((self.images, *self.sizes, self.inputs, self.outputs)) > 0

    @property
    def is_depthwise(self) -> bool:
        return self.groups == self.inputs == self.outputs > 1

    @property
    def is_thin_and_large(self) -> bool:
        kernel, strides, pads, dilations = self.sliding
        if self.groups > 1 or max(strides + dilations) > 1 or kernel == (1, 1):
            return False
        fits = all(max(pair) < size for pair, size in zip(pads, kernel, strict=True))
        is_thin = min(self.inputs, self.outputs) < _MANY_CHANNELS
        return fits and is_thin and elements(self.sizes) >= _LARGE_PLANE

    @property
    def pixels(self) -> int:
        """Of all the output's planes for one channel."""
        return elements((self.images, *self.sliding.counts(self.sizes)))

    @property
    def work(self) -> int:
        filters = self.inputs // self.groups * self.outputs * math.prod(self.sliding.kernel)
        return self.pixels * filters


def _winograd_pays(layer: Layer) -> bool:
    """Costs are in multiplications of a large product, and moving an element takes about 40."""
    kernel, strides, _, dilations = layer.sliding
    if kernel != (3, 3) or max(strides + dilations) > 1 or max(layer.sliding.flat_pads) > 2:
        return False
    pairs, channels = layer.inputs * layer.outputs, layer.inputs + layer.outputs
    tiles = elements((layer.images, *winograd.tile_counts(layer.sizes)))
    cost = winograd.SPAN**2 * (tiles * pairs + 100 * tiles * channels + 80 * pairs)
    return cost < layer.work + 9 * 50 * layer.pixels * channels


def _choose_depthwise(layer: Layer) -> tuple[Form, Layout] | None:
    width, across = layer.sizes[1], layer.sliding.kernel[1]
    if not isinstance(width, int) or layer.work < _LEAST_DEPTHWISE_WORK:
        return None
    if dims.is_static(layer.sizes) and math.prod(layer.sizes) <= _SMALL_PLANE:
        return depthwise.WholePlanes, CHANNELS_FIRST
    return (depthwise, CHANNELS_FIRST) if width <= _LONGEST_ROW * across else None


def _choose(layer: Layer, given: Layout | None, usual: Layout) -> tuple[Form, Layout] | None:
    """`given` is the layout that the images are in, and `usual` the one of most other layers."""
    kernel, strides, _, dilations = layer.sliding
    if layer.is_depthwise:
        return _choose_depthwise(layer)
    if layer.groups > 1 or layer.work < _LEAST_WORK or max(dilations) > 1:
        return None
    is_tiling = kernel == strides and not any(layer.sliding.flat_pads)
    is_thin = min(layer.inputs, layer.outputs) < _FEW_CHANNELS
    if is_tiling and kernel == (1, 1):
        if (given or (CHANNELS_FIRST if is_thin else usual)) == PIXELS_FIRST:
            return pointwise.PixelsFirst, PIXELS_FIRST
        return pointwise.ChannelsFirst, CHANNELS_FIRST
    if is_tiling and all(dims.same(n % k, 0) for n, k in zip(layer.sizes, kernel, strict=True)):
        return pointwise.Patches, _AS_GIVEN
    # Of a thin layer on large planes only the filters' gradient gets here, which gains sooner.
    enough = 2 * _FEW_CHANNELS if layer.is_thin_and_large else _MANY_CHANNELS
    if is_thin or max(layer.inputs, layer.outputs) < enough:
        return None
    return winograd if _winograd_pays(layer) else columns, PIXELS_FIRST


def _unfolding_the_thin_side(
    primitive: Primitive, a: Tensor, w: Tensor, layer: Layer
) -> Tensor | None:
    if primitive is CONV:  # folding windows back is slower than unfolding them
        return thin.forward(a, w, layer.sliding) if layer.inputs >= 3 * layer.outputs else None
    is_narrowing = layer.inputs >= layer.outputs
    return thin.input_gradient(a, w, layer.sliding, layer.sizes) if is_narrowing else None


def as_products(graph: Graph) -> Graph:
    layers = [
        Layer.of(e.primitive, e.inputs[0], e.inputs[1], e.params)
        for e in graph.equations
        if e.primitive in (CONV, CONV_INPUT, CONV_WEIGHT)
    ]
    layers = [layer for layer in layers if layer.is_covered]
    usual = CHANNELS_FIRST if any(layer.is_depthwise for layer in layers) else PIXELS_FIRST
    if not any(layer.is_thin_and_large or _choose(layer, None, usual) for layer in layers):
        return graph

    @rewrite(CONV, CONV_INPUT, CONV_WEIGHT)
    def product(site: Site, a: Tensor, b: Tensor, **params: Any) -> Tensor | None:
        layer = Layer.of(site.primitive, a, b, params)
        if a.dtype != FLOAT32 or not layer.is_covered:
            return None
        if layer.is_thin_and_large and site.primitive is not CONV_WEIGHT:
            return _unfolding_the_thin_side(site.primitive, a, b, layer)
        if not (chosen := _choose(layer, layout_of(a), usual)):
            return None
        form, layout = chosen
        a = core.transpose(a, layout)
        if site.primitive is CONV_WEIGHT:
            return form.weight_gradient(a, core.transpose(b, layout), layer.sliding)
        if site.primitive is CONV:
            return core.transpose(form.forward(a, b, layer.sliding), layout)
        return core.transpose(form.input_gradient(a, b, layer.sliding, layer.sizes), layout)

    return regroup(graph, [product, *LAYOUT_REWRITES])
