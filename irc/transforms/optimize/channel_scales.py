"""Folding a scale for each channel into the convolution before it, as batch normalization allows.

With s a scale and b a bias for each output channel:

    (conv(x, w) + b) s         ->  conv(x, w s) + b s
    sum(dy (conv(x, w) + b))   ->  sum(w weight_gradient(x, dy)) + b sum(dy)
    input_gradient(dy s, w)    ->  input_gradient(dy, w s)
    weight_gradient(x, dy s)   ->  weight_gradient(x, dy) s
    sum(dy s)                  ->  sum(dy) s

Each trades a pass over the images for one over the kernel. That pays only if every reader of the
convolution, or of dy s, is rewritten, so the readers are looked at first.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from irc import core, dims
from irc.core import Tensor
from irc.core.graph import Graph
from irc.core.primitive import Primitive
from irc.core.primitives.convolution import CONV, CONV_INPUT, CONV_WEIGHT
from irc.core.primitives.elementwise import (
    ADD,
    MUL,
)
from irc.core.primitives.reductions import SUM
from irc.core.tensor import Equation
from irc.transforms.optimize.estimates import elements
from irc.transforms.optimize.prune import prune
from irc.transforms.optimize.rewriter import Rewriter, operands, parameters

_SMALL = 2**16  # elements
Fold = Callable[..., Tensor]
Readers = dict[Tensor, list[Equation | None]]  # None stands for being an output of the graph


def fold_channel_scales(graph: Graph) -> Graph:
    """The graph must have no calls or dead equations."""
    if graph.primitives.isdisjoint((CONV, CONV_INPUT, CONV_WEIGHT)):
        return graph
    readers: Readers = defaultdict(list)
    for equation in graph.equations:
        for x in equation.inputs:
            readers[x].append(equation)
    for y in graph.outputs:
        readers[y].append(None)
    folds: dict[Equation, Fold] = {}
    for equation in graph.equations:
        if equation.primitive is CONV:
            folds |= _forward_folds(equation, readers)
        elif equation.primitive in (CONV_INPUT, CONV_WEIGHT):
            dy = equation.inputs[0 if equation.primitive is CONV_INPUT else 1]
            folds |= _backward_folds(dy, readers)
    return prune(_Folder(folds).transform(graph)) if folds else graph


class _Folder(Rewriter):
    def __init__(self, folds: dict[Equation, Fold]) -> None:
        super().__init__(())
        self._folds = folds

    def copy(self, equation: Equation, inputs: list[Tensor], params: Any) -> list[Tensor]:
        if equation not in self._folds:
            return super().copy(equation, inputs, params)
        return self._convert(lambda: [self._folds[equation](*inputs, **params)])


def _is_per_channel(vector: Tensor, x: Tensor) -> bool:
    shape = (1,) * (x.ndim - vector.ndim) + vector.shape
    return dims.same_shape(shape, core.replace_at((1,) * x.ndim, 1, x.shape[1]))


def _images_and_vector(a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
    """Two operands, the images first, if the other has one value for each channel."""
    for images, vector in ((a, b), (b, a)):
        if images.ndim > 2 and _is_per_channel(vector, images):
            return () if _is_per_channel(images, images) else (images, vector)
    return ()


def _applies_vector(equation: Equation | None, primitive: Primitive, x: Tensor) -> bool:
    if equation is None or equation.primitive is not primitive:
        return False
    pair = _images_and_vector(*equation.inputs)
    return bool(pair) and pair[0] is x


def _sums_channels(equation: Equation | None) -> bool:
    if equation is None or equation.primitive is not SUM:
        return False
    return _is_per_channel(equation.outputs[0], equation.inputs[0])


def _only(readers: list[Equation | None]) -> Equation | None:
    return readers[0] if len(readers) == 1 else None


def _pays(kernel: Tensor, images: Tensor) -> bool:
    """In a network's last layers, a trained kernel is larger than the images."""
    return elements(kernel.shape) <= max(elements(images.shape), _SMALL)


def _forward_folds(convolution: Equation, readers: Readers) -> dict[Equation, Fold]:
    (y,) = convolution.outputs
    biasing = _only(readers[y])
    if biasing and _applies_vector(biasing, ADD, y):
        (y,) = biasing.outputs
    scalings = [e for e in readers[y] if e and _applies_vector(e, MUL, y)]
    if len(scalings) != 1:
        return {}
    (scaled,) = scalings[0].outputs
    folds: dict[Equation, Fold] = {scalings[0]: _scaled_convolution}
    shifting = _only(readers[scaled])
    if shifting and _applies_vector(shifting, ADD, scaled):
        folds[shifting] = _one_bias
    images = convolution.inputs[0]
    is_trained = any(e and e.primitive is CONV_WEIGHT for e in readers[images])
    if is_trained and not _pays(convolution.inputs[1], y):
        return {}
    for product in readers[y]:
        if product is scalings[0]:
            continue
        if not is_trained or product is None or product.primitive is not MUL:
            return {}
        (a, b), total = product.inputs, _only(readers[product.outputs[0]])
        if a is b or not dims.same_shape(a.shape, b.shape) or not _sums_channels(total):
            return {}
        assert total is not None
        folds[total] = _scale_gradient(a is y)
    return folds


def _backward_folds(scaled: Tensor, readers: Readers) -> dict[Equation, Fold]:
    factors = operands(scaled, MUL)
    if not factors or not _images_and_vector(*factors):
        return {}
    folds: dict[Equation, Fold] = {}
    for e in readers[scaled]:
        if e and e.primitive is CONV_INPUT and e.inputs[1] is not scaled:
            folds[e] = _scaled_input_gradient
        elif e and e.primitive is CONV_WEIGHT and e.inputs[0] is not scaled:
            if not _pays(e.outputs[0], scaled):
                return {}
            folds[e] = _scaled_weight_gradient
        elif e and _sums_channels(e):
            folds[e] = _scaled_sum
        else:
            return {}
    return folds


def _per_filter(vector: Tensor, rank: int) -> Tensor:
    return core.reshape(vector, (vector.size,) + (1,) * (rank - 1))


def _unbiased(y: Tensor) -> tuple[Tensor, Tensor | None]:
    terms = operands(y, ADD)
    if not terms:
        return y, None
    convolved, bias = _images_and_vector(*terms)
    return convolved, bias


def _scaled_convolution(a: Tensor, b: Tensor) -> Tensor:
    y, scale = _images_and_vector(a, b)
    convolved, bias = _unbiased(y)
    x, w = operands(convolved, CONV)
    scaled = CONV(x, w * _per_filter(scale, w.ndim), **parameters(convolved))
    return scaled if bias is None else scaled + bias * scale


def _one_bias(a: Tensor, b: Tensor) -> Tensor:
    y, shift = _images_and_vector(a, b)
    convolved, bias = _unbiased(y)
    return convolved + (shift if bias is None else bias + shift)


def _scale_gradient(convolution_is_first: bool) -> Fold:
    def fold(product: Tensor, *, axes: tuple[int, ...]) -> Tensor:
        a, b = operands(product, MUL)
        y, dy = (a, b) if convolution_is_first else (b, a)
        convolved, bias = _unbiased(y)
        x, w = operands(convolved, CONV)
        dw = CONV_WEIGHT(x, dy, kernel=w.shape[2:], **parameters(convolved))
        shape = core.replace_at((1,) * y.ndim, 1, y.shape[1])
        total = core.reshape(core.reduce_sum(w * dw, range(1, w.ndim)), shape)
        return total if bias is None else total + bias * core.reduce_sum(dy, axes, keepdims=True)

    return fold


def _scaled_input_gradient(scaled: Tensor, w: Tensor, **params: Any) -> Tensor:
    dy, scale = _images_and_vector(*operands(scaled, MUL))
    return CONV_INPUT(dy, w * _per_filter(scale, w.ndim), **params)


def _scaled_weight_gradient(x: Tensor, scaled: Tensor, **params: Any) -> Tensor:
    dy, scale = _images_and_vector(*operands(scaled, MUL))
    return CONV_WEIGHT(x, dy, **params) * _per_filter(scale, x.ndim)


def _scaled_sum(scaled: Tensor, *, axes: tuple[int, ...]) -> Tensor:
    dy, scale = _images_and_vector(*operands(scaled, MUL))
    return core.reduce_sum(dy, axes, keepdims=True) * scale
