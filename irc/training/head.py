"""A new last linear layer for a model, in place of its own or after it."""

import copy
import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from irc import core
from irc.core import Tensor
from irc.core.primitives.convolution import CONV
from irc.core.primitives.reductions import MATMUL, SUM
from irc.core.spec import Spec
from irc.core.tensor import Equation, NDArray
from irc.dtypes import DType
from irc.errors import UnsupportedError, prefixed
from irc.runtime.model import Model
from irc.training.forward import trace_whole
from irc.training.logits import may_be_probabilities
from irc.training.losses import chosen_outputs
from irc.training.options import Options
from irc.training.provenance import VIEWS, axis_after, last_maker, makers, origin
from irc.training.step import Step, floats

APPENDED = (".classes_weight", ".classes_bias")  # after the name of the output
# What may follow the layer, and does not mind how many outputs it has.
_AFTER = ("Softmax", "LogSoftmax", "Sigmoid", SUM.name, "RealDiv", "Mul", "Add")


class _Part(NamedTuple):
    """A layer's weight or bias, whatever its number of outputs."""

    dtype: DType
    sizes: tuple[int, ...]
    axis: int  # of the outputs

    def shape(self, classes: int) -> tuple[int, ...]:
        return core.replace_at(self.sizes, self.axis, classes)


def _last_layer(traced: Step, output: str) -> dict[str, int]:
    """The weight and any bias of the layer that gives an output, each with its axis of outputs."""
    names = {x: name for name, x in traced.weights.items()}
    y, biases = traced.outputs[output], list[Tensor]()
    while (equation := last_maker(y)) and equation.primitive.name in _AFTER:
        stored = [x for x in equation.inputs if origin(x) in names]
        varying = [x for x in equation.inputs if origin(x) not in names and _is_activation(x)]
        if len(varying) != 1 or (stored and equation.primitive.name != "Add"):
            break
        y, biases = varying[0], biases + [origin(x) for x in stored]
    if not equation or (found := _weight(equation, names)) is None:
        return {}
    weight, axis = found
    layer = {names[weight]: axis}
    for bias in biases:
        layer[names[bias]] = max(range(bias.ndim), key=lambda k: (bias.shape[k], k), default=0)
        if bias.size != weight.shape[axis] or not bias.ndim:
            raise UnsupportedError(f"{names[bias]!r} is added to its last layer, but is no bias")
    graph = traced.graph(list(traced.outputs.values()))
    readers = Counter(x for equation in graph.equations for x in equation.inputs)
    for name in layer:
        if readers[traced.weights[name]] > 1:
            raise UnsupportedError(f"its last layer shares {name!r}, so it cannot be replaced")
    return layer


def _is_activation(x: Tensor) -> bool:
    return x.value is None and x.ndim > 0


def _weight(equation: Equation, names: Mapping[Tensor, str]) -> tuple[Tensor, int] | None:
    """The stored tensor that a product or convolution reads, and its axis of outputs."""
    if equation.primitive not in (MATMUL, CONV) or origin(read := equation.inputs[1]) not in names:
        return None
    wanted, weight = 0 if equation.primitive is CONV else read.ndim - 1, origin(read)
    views = [view for view in makers(read) if view.primitive in VIEWS]
    for axis in range(weight.ndim):
        if axis_after(views, axis) == wanted:
            return weight, axis
    return None


def with_new_layer(
    model: Model, inputs: Mapping[str, Spec] | None, options: Options
) -> tuple[Model, list[str]]:
    """The model for `--classes`, and its new weights. They start as in PyTorch's Linear."""
    if (classes := options.classes) is None:
        return model, []
    traced = trace_whole(model, inputs)
    model, layer = _replaceable(model, traced, chosen_outputs(traced, options)[0])
    rng = np.random.default_rng([options.seed, classes])
    weight = next(iter(layer.values()))
    bound = 1 / math.sqrt(math.prod(weight.shape(1)))
    new = {
        k: rng.uniform(-bound, bound, x.shape(classes)).astype(x.dtype) for k, x in layer.items()
    }
    model = _with_stored(model, new)
    with prefixed(f"with {classes} outputs in {next(iter(layer))!r}, it no longer runs"):
        trace_whole(model, inputs)
    return model, list(new)


def with_trained_layer(model: Model, arrays: Mapping[str, NDArray]) -> Model | None:
    """The model with the last layer that `--classes` made, if the arrays hold all of one."""
    traced = trace_whole(model)
    for output in floats(traced.outputs):
        with suppress(UnsupportedError):  # the layer may be at another output
            changed, layer = _replaceable(model, traced, output)
            name, weight = next(iter(layer.items()))
            if layer.keys() <= arrays.keys() and arrays[name].ndim > weight.axis:
                classes = arrays[name].shape[weight.axis]
                if all(arrays[k].shape == x.shape(classes) for k, x in layer.items()):
                    new = {k: arrays[k].astype(x.dtype) for k, x in layer.items()}
                    return _with_stored(changed, new)
    return None


def _replaceable(model: Model, traced: Step, output: str) -> tuple[Model, dict[str, _Part]]:
    """The last layer's weight and bias. A model that ends in no linear layer gets one more."""
    if axes := _last_layer(traced, output):
        stored = traced.stored
        return model, {k: _Part(stored[k].dtype, stored[k].shape, axis) for k, axis in axes.items()}
    y = traced.outputs[output]
    if y.ndim not in (2, 3) or not isinstance(y.shape[-1], int) or may_be_probabilities(y):
        raise UnsupportedError(
            f"its output {output!r} does not come from a linear layer, and is no vector of "
            "features for a new one"
        )
    weight, bias = (output + end for end in APPENDED)
    layer = {weight: _Part(y.dtype, (y.shape[-1], 1), 1), bias: _Part(y.dtype, (1,), 0)}
    return model.with_appended_layer(output, weight, bias), layer


def _with_stored(model: Model, new: Mapping[str, NDArray]) -> Model:
    model = copy.copy(model)
    model.weights = {**model.weights, **new}
    model.constants = {k: v for k, v in model.constants.items() if k not in new}
    model.trainable = list(dict.fromkeys([*model.trainable, *new]))
    model.fixed = {k: kind for k, kind in model.fixed.items() if k not in new}
    return model
