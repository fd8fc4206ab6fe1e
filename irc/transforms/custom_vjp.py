"""`irc.custom_vjp`: a function with a backward pass of its own, which needs no rule file.

The results are computed as usual, and then pass through one call that changes nothing. That call
also takes the arguments and the residuals, and its reverse is the user's backward function.
"""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Protocol

from irc import core
from irc.core import repeats, user_code
from irc.core.control.call import CALL
from irc.core.control.protocol import Cotangents, Mask, Sweep, Writer
from irc.core.effects import Effect
from irc.core.primitive import alias
from irc.core.primitives.convert import at_boundary
from irc.core.reverse import flat_gradients, or_zeros
from irc.core.scope import Scope, is_tracing, trace
from irc.core.tensor import Equation, Tensor, dims_in
from irc.dims import Dim, Size
from irc.dtypes import is_inexact
from irc.errors import ArgumentError, GradientError
from irc.ir.nodes import Host
from irc.ops.application import Template
from irc.support import tree

Function = Callable[..., Any]

_SAVED_ORDERS = 3  # a forward function may call its own custom_vjp, so saving must stop somewhere
_saving_order: ContextVar[int] = ContextVar("saving_order", default=0)
# Set while a derivative transform runs the user's function.
differentiating: ContextVar[bool] = ContextVar("differentiating", default=False)


class Backward(Protocol):
    def __call__(self, operands: Sequence[Tensor], douts: list[Tensor], wanted: Mask) -> Cotangents:
        """The cotangents of the operands that come after the results and the captures."""

    def sizes(self) -> Iterator[Dim]: ...

    def map_sizes(self, function: Callable[[Dim], Size]) -> "Backward": ...


@dataclass(frozen=True, eq=False)
class CustomRule:
    """The callee. Its operands are its results, the floats that the function reads from around it,
    and then what `backward` takes."""

    name: str
    results: int
    captures: int
    backward: Backward | None
    effect = Effect.PURE

    def __str__(self) -> str:
        return f"custom_vjp({self.name})"

    def attached(
        self, results: Sequence[Tensor], captures: Sequence[Tensor], rest: Sequence[Tensor]
    ) -> list[Tensor]:
        operands = [*results, *captures, *rest]
        return CALL.record(operands, {"callee": self}, results, [y.weak for y in results])

    def expand(self, *inputs: Tensor) -> list[Tensor]:
        return list(inputs[: self.results])

    def reverse(
        self, sweep: Sweep, equation: Equation, douts: Cotangents, wanted: Mask
    ) -> Cotangents:
        start = self.results + self.captures
        if any(wanted[self.results : start]):
            raise GradientError(
                f"{self} reads a differentiated array that is not among its arguments; "
                "pass it as one, and give its gradient in the backward function"
            )
        if self.backward is None:
            raise GradientError(f"{self} was saved with derivatives up to order {_SAVED_ORDERS}")
        seeds = or_zeros(douts, equation.outputs)
        return [*[None] * start, *self.backward(equation.inputs[start:], seeds, wanted[start:])]

    def save(self, writer: Writer, inputs: Sequence[Tensor]) -> Any:
        start = self.results + self.captures
        results, rest = inputs[: self.results], list(inputs[start:])
        function, backward, count = None, self.backward, len(rest)

        def gradients(*values: Tensor) -> list[Tensor]:
            assert backward is not None
            douts, operands = list(values[: self.results]), values[self.results :]
            found = backward(operands, douts, [is_inexact(x.dtype) for x in operands])
            return list(map(core.asarray, or_zeros(found, operands)))

        if backward is not None and _saving_order.get() < _SAVED_ORDERS:
            token = _saving_order.set(_saving_order.get() + 1)
            try:
                graph, sources = trace(gradients, [*results, *rest])
                function, rest = writer.function(graph, ()), rest + sources
            finally:
                _saving_order.reset(token)
        captures = inputs[self.results : start]
        return writer.call("staged.custom_vjp", self.name, function, results, captures, rest, count)

    def sizes(self) -> Iterator[Dim]:
        return self.backward.sizes() if self.backward else iter(())

    def map_sizes(self, function: Callable[[Dim], Size]) -> "CustomRule":
        return replace(self, backward=self.backward and self.backward.map_sizes(function))


@dataclass(frozen=True)
class _SavedBackward:
    """A backward function from a file. It has a gradient for the first `count` operands."""

    function: Function
    count: int

    def __call__(self, operands: Sequence[Tensor], douts: list[Tensor], wanted: Mask) -> Cotangents:
        found = [*self.function(*douts, *operands), *[None] * (len(operands) - self.count)]
        return flat_gradients(operands, found, wanted, "a saved custom_vjp")

    def sizes(self) -> Iterator[Dim]:
        return iter(())

    def map_sizes(self, function: Callable[[Dim], Size]) -> "_SavedBackward":
        return self


def saved_rule(
    name: str,
    function: Function | None,
    results: Sequence[Tensor],
    captures: Sequence[Tensor],
    rest: Sequence[Tensor],
    count: int,
) -> tuple[Tensor, ...]:
    """What `CustomRule.save` writes a call of."""
    if all(x.value is not None for x in (*results, *captures, *rest)):
        return tuple(results)
    backward = None if function is None else _SavedBackward(function, count)
    rule = CustomRule(name, len(results), len(captures), backward)
    return tuple(rule.attached(results, captures, rest))


@dataclass(frozen=True)
class _UserBackward:
    """The operands are the tensors of the arguments, and then those of the residuals."""

    owner: "custom_vjp"
    arguments: Template
    result: Template
    residuals: Template | None  # None until the forward function has run

    def __call__(self, operands: Sequence[Tensor], douts: list[Tensor], wanted: Mask) -> Cotangents:
        owner, count, scope = self.owner, len(self.arguments.slots), Scope()
        args = self.arguments.restored(operands[:count])
        if self.residuals is None:
            _, residuals = owner.run_forward(args)
        else:
            residuals = self.residuals.restored(operands[count:])
        gradients = owner.run_backward(args, residuals, self.result.filled(douts, _zeros))
        found = flat_gradients(args, gradients, wanted[:count], f"custom_vjp({owner.name})")
        dense = [core.asarray(dx) for dx in found if dx is not None]
        if _read_from_outside(dense, scope, [*operands, *douts]):
            raise GradientError(
                f"the backward pass of custom_vjp({owner.name}) reads a traced array from around "
                "it; pass that as an argument, and on to the backward function as a residual"
            )
        return [*found, *[None] * (len(operands) - count)]

    def _templates(self) -> list[Template]:
        return [self.arguments, self.result, *([self.residuals] if self.residuals else [])]

    def sizes(self) -> Iterator[Dim]:
        return dims_in(template.leaves for template in self._templates())

    def map_sizes(self, function: Callable[[Dim], Size]) -> "_UserBackward":
        arguments, result, *residuals = (t.map_sizes(function) for t in self._templates())
        return _UserBackward(self.owner, arguments, result, residuals[0] if residuals else None)


def _zeros(leaf: Any) -> Any:
    return core.zeros_like(leaf) if core.is_numeric(leaf) else None


def _read_from_outside(
    outputs: Sequence[Tensor], scope: Scope, given: Sequence[Tensor]
) -> list[Tensor]:
    """The older tensors, besides those given, whose values the outputs depend on."""
    equations, roots = scope.collect(outputs)
    read = {*outputs, *(x for equation in equations for x in equation.inputs)} - set(given)
    return [x for x in roots if x in read]


class custom_vjp:
    """`g = custom_vjp(f)` is f, with the derivative that `g.defvjp(forward, backward)` gives it.

    `forward(*args)` returns `(f(*args), residuals)`. `backward(*nondiff_args, residuals,
    cotangent)` returns a tuple with a gradient, or None, for each argument that is not in
    `nondiff_argnums`.
    """

    def __init__(self, f: Function, nondiff_argnums: Sequence[int] = ()) -> None:
        if not callable(f):
            raise ArgumentError(f"custom_vjp takes a function, got {f!r:.60}")
        functools.update_wrapper(self, f, updated=())
        self.name = getattr(f, "__name__", "f")
        self._f, self._fixed = f, sorted(core.as_ints(nondiff_argnums, "nondiff_argnums"))
        self._passes: tuple[Function, Function] | None = None

    @property
    def ir_constant(self) -> Host:
        """Compiled code calls it as it is."""
        return Host(self)

    def defvjp(self, forward: Function, backward: Function) -> None:
        if not callable(forward) or not callable(backward):
            raise ArgumentError("defvjp takes two functions: forward and backward")
        self._passes = forward, backward

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs or inspect.isfunction(self._f):
            args = self._by_position(args, kwargs)
        if not is_tracing() and not any(isinstance(x, Tensor) for x in tree.leaves(args)):
            return self._f(*args)
        return at_boundary(self._traced, args, {})

    def _by_position(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """The arguments with their defaults, as the forward function gets them."""
        bound = inspect.signature(self._f).bind(*args, **kwargs)
        bound.apply_defaults()
        if bound.kwargs.keys() & kwargs.keys():
            raise ArgumentError(f"custom_vjp({self.name}) cannot take keyword-only arguments")
        return bound.args

    def _traced(self, *args: Any) -> Any:
        arguments, inputs = Template.of(args, lambda x: True)
        # Aliases tell an argument from the same array read through a closure.
        inner = [x if x.value is not None else alias(x) for x in inputs]
        scope, residuals, kept = Scope(), None, list[Tensor]()
        needs_forward = differentiating.get() and any(
            x.value is None and is_inexact(x.dtype) for x in inputs
        )
        if not needs_forward:
            with repeats.watched() as call:
                out = self._f(*arguments.restored(inner))
            # If it ran later, the forward function would draw other random numbers.
            needs_forward = call.is_used and self._passes is not None
        if needs_forward:
            out, stored = self.run_forward(arguments.restored(inner))
            residuals, kept = Template.of(stored, lambda x: x.value is None)
        out = tree.map_leaves(lambda y: core.asarray(y) if isinstance(y, float) else y, out)
        result, outputs = Template.of(out, lambda y: y.value is None or is_inexact(y.dtype))
        captures = [x for x in _read_from_outside(outputs, scope, inner) if is_inexact(x.dtype)]
        if not any(x.value is None and is_inexact(x.dtype) for x in (*inputs, *captures)):
            return out
        backward = _UserBackward(self, arguments, result, residuals)
        rule = CustomRule(self.name, len(outputs), len(captures), backward)
        return result.filled(rule.attached(outputs, captures, [*inputs, *kept]))

    def _both(self) -> tuple[Function, Function]:
        if self._passes is None:
            raise GradientError(f"custom_vjp({self.name}) has no derivative yet: call its defvjp")
        return self._passes

    def run_forward(self, args: Sequence[Any]) -> tuple[Any, Any]:
        # The forward function may call this one. That call runs it only for a higher derivative.
        token = differentiating.set(False)
        try:
            pair = user_code.call(self._both()[0], *args)
        finally:
            differentiating.reset(token)
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise GradientError(
                f"the forward function of custom_vjp({self.name}) must return (output, residuals)"
            )
        return pair[0], pair[1]

    def run_backward(self, args: Sequence[Any], residuals: Any, cotangent: Any) -> list[Any]:
        """A gradient or None for each of the arguments."""
        if not all(0 <= k < len(args) for k in self._fixed):
            raise ArgumentError(
                f"nondiff_argnums is {self._fixed}, but {self.name} has {len(args)} arguments"
            )
        fixed = [args[k] for k in self._fixed]
        found = user_code.call(self._both()[1], *fixed, residuals, cotangent)
        count = len(args) - len(self._fixed)
        if not isinstance(found, tuple | list) or len(found) != count:
            raise GradientError(
                f"the backward function of custom_vjp({self.name}) must return a tuple of {count}: "
                f"a gradient or None for each argument, got {found!r:.60}"
            )
        remaining = iter(found)
        return [None if k in self._fixed else next(remaining) for k in range(len(args))]
