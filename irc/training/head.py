"""A model's last linear layer, and a new one with another number of outputs in its place."""

import copy
import math
from collections import Counter
from collections.abc import Mapping

import numpy as np

from irc import core, dims
from irc.core import Tensor
from irc.core.primitives.convolution import CONV
from irc.core.primitives.reductions import MATMUL, SUM
from irc.core.spec import Spec
from irc.core.tensor import Equation, NDArray
from irc.errors import UnsupportedError, prefixed
from irc.runtime.model import Model
from irc.training.forward import trace_whole
from irc.training.losses import chosen_outputs
from irc.training.options import Options
from irc.training.provenance import VIEWS, axis_after, last_maker, makers, origin
from irc.training.step import Step

# What may follow the layer, and does not mind how many outputs it has.
_AFTER = ("Softmax", "LogSoftmax", "Sigmoid", SUM.name, "RealDiv", "Mul", "Add")


def last_layer(traced: Step, output: str) -> dict[str, int]:
    """The weight and any bias of the layer that gives an output, each with its axis of outputs."""
    names = {x: name for name, x in traced.weights.items()}
    y, biases = traced.outputs[output], []
    while (equation := last_maker(y)) and equation.primitive.name in _AFTER:
        stored = [x for x in equation.inputs if origin(x) in names]
        varying = [x for x in equation.inputs if origin(x) not in names and _is_activation(x)]
        if len(varying) != 1 or (stored and equation.primitive.name != "Add"):
            break
        y, biases = varying[0], biases + [origin(x) for x in stored]
    if not equation or (found := _weight(equation, names)) is None:
        raise UnsupportedError(
            f"its output {output!r} does not come from a linear layer, which could be replaced"
        )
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


def replace_last_layer(
    model: Model, inputs: Mapping[str, Spec] | None, options: Options
) -> tuple[Model, list[str]]:
    """The model for `--classes`, and its new weights. They start as in PyTorch's Linear."""
    if (classes := options.classes) is None:
        return model, []
    traced = trace_whole(model, inputs)
    layer = last_layer(traced, chosen_outputs(traced, options)[0])
    stored, rng = traced.stored, np.random.default_rng([options.seed, classes])
    weight, axis = next(iter(layer.items()))
    bound = 1 / math.sqrt(stored[weight].size // stored[weight].shape[axis])
    new: dict[str, NDArray] = {}
    for name, axis in layer.items():
        shape = core.replace_at(stored[name].shape, axis, classes)
        new[name] = rng.uniform(-bound, bound, shape).astype(stored[name].dtype)
    model = with_stored(model, new)
    with prefixed(f"with {classes} outputs in {weight!r}, it no longer runs"):
        trace_whole(model, inputs)
    return model, list(new)


def with_stored(model: Model, new: Mapping[str, NDArray]) -> Model:
    """The model with other values, of any shape, for some of its weights."""
    model = copy.copy(model)
    model.weights = {**model.weights, **new}
    model.constants = {k: v for k, v in model.constants.items() if k not in new}
    model.trainable = list(dict.fromkeys([*model.trainable, *new]))
    model.fixed = {k: kind for k, kind in model.fixed.items() if k not in new}
    return model


def is_resized(
    layer: Mapping[str, int], old: Mapping[str, NDArray], new: Mapping[str, NDArray]
) -> bool:
    """Whether the new values are those of the whole layer, with another number of outputs."""
    if not layer.keys() <= new.keys() or any(new[k].ndim != old[k].ndim for k in layer):
        return False
    weight, axis = next(iter(layer.items()))
    classes = new[weight].shape[axis]
    return all(
        dims.same_shape(new[name].shape, core.replace_at(old[name].shape, axis, classes))
        for name, axis in layer.items()
    )
