"""An operator applied to nested arguments, as the flat callee of one call equation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from irc.core import repeats
from irc.core.control.call import CALL, result_types
from irc.core.control.protocol import Cotangents, Mask, Sweep, spread
from irc.core.effects import Effect
from irc.core.primitive import alias, with_weakness
from irc.core.primitives.convert import Convertible, asarray
from irc.core.primitives.elementwise import add
from irc.core.primitives.shapes import zeros_like
from irc.core.scope import Scope
from irc.core.tensor import Equation, Tensor, dims_in, map_sizes
from irc.dims import Dim, Size
from irc.dtypes import is_inexact
from irc.support import tree


@dataclass(frozen=True)
class Template:
    """A nested value with its tensors taken out. `slots` maps their positions to their weakness."""

    structure: tree.Structure
    leaves: tuple[Any, ...]
    slots: dict[int, bool]

    @classmethod
    def of(cls, value: Any, is_slot: Callable[[Tensor], bool]) -> tuple["Template", list[Tensor]]:
        leaves, structure = tree.flatten(value)
        leaves = [asarray(leaf) if isinstance(leaf, Convertible) else leaf for leaf in leaves]
        slots = {k: x.weak for k, x in enumerate(leaves) if type(x) is Tensor and is_slot(x)}
        rest = tuple(None if k in slots else leaf for k, leaf in enumerate(leaves))
        return cls(structure, rest, slots), [leaves[k] for k in slots]

    def filled(self, tensors: Sequence[Any], others: Callable[[Any], Any] = lambda x: x) -> Any:
        found = dict(zip(self.slots, tensors, strict=True))
        leaves = (found[k] if k in found else others(x) for k, x in enumerate(self.leaves))
        return tree.unflatten(self.structure, leaves)

    def restored(self, tensors: Sequence[Tensor]) -> Any:
        return self.filled(list(map(with_weakness, tensors, self.slots.values())))

    def map_sizes(self, function: Callable[[Dim], Size]) -> "Template":
        return replace(self, leaves=map_sizes(self.leaves, function))


@dataclass(frozen=True, eq=False)
class Application:
    operator: Any
    arguments: Template
    result: Template
    effect: Effect

    def __str__(self) -> str:
        return repr(self.operator)

    def expand(self, *inputs: Tensor) -> list[Tensor]:
        leaves = tree.leaves(self.operator.expand(*self.arguments.restored(inputs)))
        return [asarray(leaves[k]) for k in self.result.slots]

    def reverse(
        self, sweep: Sweep, equation: Equation, douts: Cotangents, wanted: Mask
    ) -> Cotangents:
        """By the operator's rule. An output that no rule speaks of goes through the composition."""

        def composed(given: Cotangents) -> Cotangents:
            return spread(sweep.vjp(self.expand, equation.inputs, given, wanted), wanted)

        op = self.operator
        found = sweep.by_rule(op.name, op, self._forms, equation, douts, wanted)
        if found is None:
            return composed(douts)
        gradients, ignored = found
        if not ignored:
            return gradients
        rest = composed([dout if k in ignored else None for k, dout in enumerate(douts)])
        return [b if a is None else add(a, b) for a, b in zip(gradients, rest, strict=True)]

    def _forms(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], douts: Sequence[Tensor]
    ) -> tuple[Any, Any, Any]:
        result = self.result
        return (
            self.arguments.restored(inputs),
            result.filled(outputs),
            result.filled(douts, zeros_like),
        )

    def sizes(self) -> Iterator[Dim]:
        attributes = tuple(self.operator.attributes.values())
        return dims_in((attributes, self.arguments.leaves, self.result.leaves))

    def map_sizes(self, function: Callable[[Dim], Size]) -> "Application":
        op = self.operator.with_attributes(map_sizes(self.operator.attributes, function))
        arguments, result = self.arguments.map_sizes(function), self.result.map_sizes(function)
        return Application(op, arguments, result, self.effect)


def _is_result(x: Tensor) -> bool:
    return x.value is None or is_inexact(x.dtype)


def apply_whole(op: Any, args: tuple[Any, ...]) -> Any:
    """Apply an operator, as one equation if an argument can carry a derivative."""
    arguments, inputs = Template.of(args, lambda x: True)
    if not any(x.value is None and is_inexact(x.dtype) for x in inputs):
        return op.expand(*args)
    # A user's function may close over a symbolic value, which then shows beside these aliases.
    is_ours = op.function.__module__.startswith("irc.")
    inner = inputs if is_ours else [x if x.value is not None else alias(x) for x in inputs]
    with Scope() as scope, repeats.watched() as expansion:
        body = op.expand(*arguments.restored(inner))
    result, outputs = Template.of(body, _is_result)
    effect = scope.effect
    if (
        not any(is_inexact(x.dtype) for x in outputs)
        or expansion.is_used  # expanding it again would draw other numbers
        or any(map(scope.defines, dims_in(result.leaves)))
        or any(type(x) is Tensor and x.value is None for x in tree.leaves(op.attributes))
        or not (is_ours or _is_closed(inner, outputs, scope))
    ):
        return body
    scope.take_effects()
    params = {"callee": Application(op, arguments, result, effect)}
    weak = list(result.slots.values())
    return result.filled(CALL.record(inputs, params, result_types(outputs, scope), weak))


def _is_closed(inputs: list[Tensor], outputs: list[Tensor], scope: Scope) -> bool:
    """Whether the body reads the values of no tensors but its inputs."""
    equations, roots = scope.collect(outputs)
    read = {*outputs, *(x for equation in equations for x in equation.inputs)}
    return read.intersection(roots) <= set(inputs)
