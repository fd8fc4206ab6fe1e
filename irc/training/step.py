"""A training step under construction: a typed graph whose ends have names.

A step never changes. Each stage of `irc.training.gradient` takes one and gives another.
"""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.graph import Graph, placeholder
from irc.core.scope import Scope
from irc.core.spec import Spec
from irc.core.tensor import NDArray, Type
from irc.errors import ArgumentError, UnsupportedError

LABELS, LEARNING_RATE, LOSS = "labels", "learning_rate", "loss"
RANDOM_KEY = "irc.random_key"  # a trainer's input, on which all random numbers depend
GRAD = "_grad"

_NAMES_SHOWN = 20
_COMPUTED = ("outputs", "inner", "targets", "cotangents", "gradients", "updates", "checks")

Tensors = Mapping[str, Tensor]


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    inputs: Tensors = field(default_factory=dict)
    weights: Tensors = field(default_factory=dict)  # inputs that have a first value
    stored: Mapping[str, NDArray] = field(default_factory=dict)  # that value
    outputs: Tensors = field(default_factory=dict)
    inner: Tensors = field(default_factory=dict)  # the model's own tensors that were asked for
    targets: Tensors = field(default_factory=dict)
    cotangents: Tensors = field(default_factory=dict)  # by the name of the output
    gradients: Tensors = field(default_factory=dict)  # by the name of the target
    updates: Tensors = field(default_factory=dict)  # the next value of a weight
    count: Tensor | None = None  # how many terms the loss is the mean of, where that is known
    checks: Tensors = field(default_factory=dict)  # whether an input has the shape that it must
    bounds: Mapping[str, range] = field(default_factory=dict)  # of the values of an input
    sources: Sequence[str] = ()  # the model's tensors from which the targets take effect
    stops: Collection[str] = ()  # the inner tensors through which no gradient flows
    sinks: Sequence[str] = ()  # the model's outputs that are differentiated
    objective: str = ""  # in words
    left_out: Mapping[str, str] = field(default_factory=dict)  # the reason, by name

    def check_unused(self, name: str) -> None:
        if name in self.inputs or name in self.weights:
            raise ArgumentError(
                f"it already has an input or weight {name!r}, a name that is needed"
            )

    def with_input(self, name: str, like: Type) -> tuple["Step", Tensor]:
        """The step with one more input, and that input in the given type.

        A size that another tensor has defined is not taken on trust. The input gets a size of its
        own, and a reshape compares the two at run time. That compares only the numbers of
        elements, so with several unknown sizes each is checked too.
        """
        self.check_unused(name)
        own: list[dims.Size] = []
        for size in like.shape:
            is_new = _is_undefined(size) and not any(size is earlier for earlier in own)
            own.append(size if isinstance(size, int) or is_new else dims.fresh(size_name(size)))
        x = placeholder(Type(like.dtype, tuple(own)))
        step = replace(self, inputs={**self.inputs, name: x})
        pairs = [(a, b) for a, b in zip(own, like.shape, strict=True) if a is not b]
        if pairs and sum(not isinstance(size, int) for size in own) > 1:
            given, wanted = (core.asarray(list(side)) for side in zip(*pairs, strict=True))
            step = replace(step, checks={**self.checks, name: core.equal(given, wanted)})
        return step, core.reshape(x, like.shape)

    def with_weights(self, values: Mapping[str, NDArray]) -> "Step":
        for name in values:
            self.check_unused(name)
        weights = {name: placeholder(value) for name, value in values.items()}
        return replace(self, weights={**self.weights, **weights}, stored={**self.stored, **values})

    def graph(self, outputs: Sequence[Tensor]) -> Graph:
        """The graph from the inputs and then the weights to some tensors."""
        graph, captures = Scope.whole().close(
            [*self.inputs.values(), *self.weights.values()], outputs
        )
        if captures:
            raise UnsupportedError(
                f"the step needs a {captures[0].describe()} array from inside another transform"
            )
        return graph

    def rewritten(self, rewrite: Callable[[Graph], Sequence[Tensor]]) -> "Step":
        """The step with all that it computes replaced by `rewrite`'s outputs for its graph."""
        groups = {name: getattr(self, name) for name in _COMPUTED}
        ends = [x for group in groups.values() for x in group.values()]
        new = iter(rewrite(self.graph(ends if self.count is None else [*ends, self.count])))
        renewed = {name: {key: next(new) for key in group} for name, group in groups.items()}
        return replace(self, **renewed, count=next(new, None))  # type: ignore[arg-type]


def _is_undefined(size: dims.Size) -> bool:
    """Whether the size is a symbol that no tensor has yet."""
    return isinstance(size, dims.Dim) and size.symbol is not None and size.symbol.source is None


def zeros(like: Tensor | Type) -> NDArray:
    """The first value of a piece of state. It takes no memory."""
    return np.broadcast_to(np.zeros((), like.dtype), like.shape)


def floats(tensors: Tensors) -> dict[str, Tensor]:
    return {name: x for name, x in tensors.items() if dtypes.is_inexact(x.dtype)}


def size_name(size: dims.Dim) -> str | None:
    return size.symbol.name if size.symbol else None


def spec_of(x: Tensor) -> Spec:
    return Spec(x.dtype, [size if isinstance(size, int) else size_name(size) for size in x.shape])


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if names[_NAMES_SHOWN:] else ""
    return ", ".join(map(repr, names[:_NAMES_SHOWN])) + more
