"""Reverse mode: one sweep backwards over the equations behind some symbolic tensors.

Each equation's cotangents come from its rule, run on symbolic values, so the result is more graph
and can be transformed again. Higher-order primitives reverse themselves. An absent cotangent is
None. A collective is visited even so, since other processes wait for this one's share.
"""

import functools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Protocol
from typing import cast as as_type

from irc import dims
from irc.core.control.protocol import Cotangents, Flat, Forms, HigherOrder, Mask, chosen
from irc.core.effects import Effect
from irc.core.primitive import ALIAS, alias, is_symbolic_zero, symbolic_zero
from irc.core.primitives.convert import asarray, cast, dtype_of, is_array, is_numeric
from irc.core.primitives.elementwise import add, stop_gradient, where
from irc.core.primitives.shapes import BROADCAST, reshape, zeros_like
from irc.core.scope import Scope
from irc.core.sparse import RowTensor
from irc.core.templates import Templates
from irc.core.tensor import Array, Equation, Tensor
from irc.dtypes import is_inexact
from irc.errors import GradientError, UndecidedError
from irc.support import progress, providers, tree

Cotangent = Tensor | RowTensor | None


class Rule(Protocol):
    name: str  # the file, as errors name it

    def gradients(self, owner: Any, inputs: Sequence[Any], out: Any, dout: Any) -> Sequence[Any]:
        """One for each input. `owner` is an operator or a primitive's parameters."""


class Rules(Protocol):
    def find(self, name: str) -> Rule | None: ...


# A rule that differentiates a composition goes on with the rules that called it.
_calling_rules: ContextVar[Rules | None] = ContextVar("calling_rules", default=None)


def cotangents(
    outputs: Sequence[Tensor],
    douts: Sequence[Array | None],
    inputs: Sequence[Tensor],
    rules: Rules | None = None,
    effects: Sequence[Equation] | None = None,
) -> Cotangents:
    """The cotangents of symbolic `inputs`, which may be any tensors behind the outputs.

    `effects` are the collectives to reverse: by default, those that came after the inputs.
    """
    if not inputs and not effects:
        return []
    sweep = _Sweep(rules or _calling_rules.get() or as_type(Rules, providers.built_in_rules()))
    scope = Scope.since([*inputs, *(effects or ())])
    equations, _ = scope.collect(outputs, effects)
    active = _active(equations, inputs)
    found: dict[Tensor, Cotangent] = {}
    for output, dout in zip(outputs, douts, strict=True):
        if output in active:
            _accumulate(found, output, conformed(dout, output, "a cotangent"))
    for equation in progress.tracked(reversed(equations), len(equations), "differentiating"):
        given = [_dense(found.get(y)) for y in equation.outputs]
        wanted = [x in active for x in equation.inputs]
        if _shares_floats(equation):
            given = _mapped_alike(given, equation.outputs)
        elif not any(wanted) or all(dy is None for dy in given):
            continue
        gradients = sweep.through(equation, given, wanted)
        for x, gradient, is_wanted in zip(equation.inputs, gradients, wanted, strict=True):
            if is_wanted:
                _accumulate(found, x, gradient)
    return [_dense(found.get(x)) for x in inputs]


def _shares_floats(equation: Equation) -> bool:
    """Whether it is a collective through which another process's derivative may flow."""
    if Effect.COLLECTIVE not in equation.effect:
        return False
    has_regions = isinstance(equation.primitive, HigherOrder)
    return has_regions or any(is_inexact(x.dtype) for x in (*equation.inputs, *equation.outputs))


def _mapped_alike(douts: Cotangents, outputs: Sequence[Tensor]) -> Cotangents:
    """Cotangents that read their results, so that under vmap every process sends a whole batch."""
    if all(dy is None for dy in douts):
        douts = [zeros_like(y) if is_inexact(y.dtype) else None for y in outputs]
    pairs = zip(douts, outputs, strict=True)
    return [None if dy is None else where(True, dy, stop_gradient(y)) for dy, y in pairs]


def _active(equations: Sequence[Equation], inputs: Sequence[Tensor]) -> set[Tensor]:
    """The tensors that vary smoothly with the inputs, of this process or of another."""
    active = {x for x in inputs if is_inexact(x.dtype)}
    for equation in equations:
        varies = not active.isdisjoint(equation.inputs) or _shares_floats(equation)
        if varies and equation.primitive.name != "StopGradient":
            active.update(y for y in equation.outputs if is_inexact(y.dtype))
    return active


def _dense(cotangent: Cotangent) -> Tensor | None:
    return cotangent.dense() if isinstance(cotangent, RowTensor) else cotangent


def _accumulate(found: dict[Tensor, Cotangent], x: Tensor, new: Cotangent) -> None:
    old = found.get(x)
    if isinstance(new, Tensor) and is_symbolic_zero(new):
        return
    if old is None or new is None:
        found[x] = old if new is None else new
    elif isinstance(old, RowTensor) and isinstance(new, RowTensor):
        found[x] = old.joined(new)
    else:
        found[x] = add(old, new)


def _is_zero(x: Tensor) -> bool:
    if x.equation is not None and x.equation.primitive is BROADCAST:
        return _is_zero(x.equation.inputs[0])
    if x.value is None:
        return is_symbolic_zero(x)
    return (x.value.size <= 1 or not any(x.value.strides)) and not x.value.flat[:1].any()


def conformed(gradient: Any, x: Tensor, what: str) -> Cotangent:
    """A gradient in exactly x's type, or None if it is sure to be zero."""
    if gradient is None:
        return None
    if not is_numeric(gradient):
        raise GradientError(f"{what} is {gradient!r:.60}, where an array is needed")
    if isinstance(gradient, RowTensor) and gradient.dtype == x.dtype:
        fits = dims.same_shape(gradient.shape, x.shape)
        return gradient if fits else conformed(gradient.dense(), x, what)
    gradient = asarray(gradient)
    if _is_zero(gradient) and (not gradient.ndim or gradient.ndim == x.ndim):
        return None
    if dims.shapes_differ(gradient.shape, x.shape):
        raise GradientError(f"{what} has the shape {gradient.shape}, but its value has {x.shape}")
    return cast(reshape(gradient, x.shape), x.dtype)


def or_zeros(found: Sequence[Tensor | None], likes: Sequence[Tensor]) -> list[Tensor]:
    pairs = zip(found, likes, strict=True)
    return [symbolic_zero(x.dtype, x.shape) if dx is None else dx for dx, x in pairs]


def check_may_run_again(effect: Effect) -> None:
    """A gradient computes loop bodies, branches, checkpoints and compositions a second time."""
    if Effect.RANDOM in effect:
        raise GradientError(
            "the gradient would draw other random numbers than the forward pass did; "
            "draw them outside the loop, branch or operator, and pass them in"
        )
    if Effect.PAIRED in effect:
        raise GradientError(
            "the gradient would repeat a Send or a Receive that its peer may not repeat; "
            "put it outside the loop, branch or checkpoint"
        )


class _Sweep:
    """The cotangents of one equation's operands."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._templates = Templates()

    def through(self, equation: Equation, douts: Cotangents, wanted: Mask) -> Cotangents:
        primitive = equation.primitive
        if primitive is ALIAS:
            return douts
        if isinstance(primitive, HigherOrder):
            return primitive.reverse(self, equation, douts, wanted)
        trace = functools.partial(self._by_own_rule, equation, douts, wanted)
        if primitive.multiple or douts[0] is None:
            return trace()
        args = (*equation.inputs, *equation.outputs, douts[0])
        return self._templates.traced(equation, args, tuple(wanted), trace)

    def _by_own_rule(self, equation: Equation, douts: Cotangents, wanted: Mask) -> Cotangents:
        primitive = equation.primitive

        def forms(inputs: Sequence[Tensor], *results: Sequence[Tensor]) -> tuple[Any, Any, Any]:
            out, dout = (tuple(values) if primitive.multiple else values[0] for values in results)
            return (inputs,) if primitive.variadic else inputs, out, dout

        name = primitive.name
        found = self.by_rule(name, equation.params, forms, equation, douts, wanted)
        if found is None:
            raise GradientError(f"{name} has no gradient: there is no {name}_bprop.mindir")
        gradients, ignored = found
        if ignored:
            raise GradientError(f"the rule of {name} ignores an output that has a cotangent")
        return gradients

    def vjp(
        self, function: Flat, inputs: Sequence[Tensor], douts: Cotangents, wanted: Sequence[bool]
    ) -> list[Tensor]:
        with Scope() as scope:
            args = [alias(x) if on else x for x, on in zip(inputs, wanted, strict=True)]
            outputs, varied = function(*args), chosen(args, wanted)
            check_may_run_again(scope.effect)
            return or_zeros(cotangents(outputs, douts, varied, self.rules, scope.effects), varied)

    def by_rule(
        self,
        name: str,
        owner: Any,
        forms: Forms,
        equation: Equation,
        douts: Cotangents,
        wanted: Mask,
    ) -> tuple[Cotangents, set[int]] | None:
        rule = self.rules.find(name)
        if rule is None:
            return None
        scope, outputs = Scope(), equation.outputs
        seeds = _seeds(douts, outputs)
        args, out, dout = forms(equation.inputs, outputs, seeds)
        token = _calling_rules.set(self.rules)
        try:
            nested = rule.gradients(owner, args, out, dout)
        finally:
            _calling_rules.reset(token)
        gradients = flat_gradients(args, nested, wanted, rule.name)
        return gradients, _ignored(gradients, seeds, douts, scope)


def flat_gradients(args: Sequence[Any], gradients: Sequence[Any], wanted: Mask, rule: str) -> Any:
    """A rule's gradient for each tensor among the nested arguments."""
    flat: list[Cotangent] = []
    for position, (arg, gradient) in enumerate(zip(args, gradients, strict=True)):
        leaves, structure = tree.flatten(arg)
        slots = [k for k, leaf in enumerate(leaves) if isinstance(leaf, Tensor)]
        needed = wanted[len(flat) : len(flat) + len(slots)]
        what = f"{rule}: the gradient of input {position}"
        parts = tree.flatten_as(structure, gradient, what, spread=True) if any(needed) else []
        flat += [
            conformed(parts[k], leaves[k], what) if on else None
            for k, on in zip(slots, needed, strict=True)
        ]
    return flat


def _seeds(douts: Cotangents, outputs: Sequence[Tensor]) -> list[Tensor]:
    """Cotangents for a rule. Of several, each is a tensor of its own, so that its use shows."""
    if len(douts) > 1:
        douts = [None if dout is None else alias(dout) for dout in douts]
    return or_zeros(douts, outputs)


def _ignored(
    gradients: Cotangents, seeds: list[Tensor], douts: Cotangents, scope: Scope
) -> set[int]:
    """The positions of the cotangents, among several, that the gradients do not depend on."""
    if len(seeds) <= 1:
        return set()
    results = [dense for dense in map(_dense, gradients) if dense is not None]
    used = {y for equation in scope.collect(results)[0] for y in equation.outputs}
    return {k for k, seed in enumerate(seeds) if douts[k] is not None and seed not in used}


def pullback(function: Callable[..., Any], primals: Sequence[Any], cotangent: Any) -> Any:
    """The vjp of a composition: a cotangent for each nested primal, zeros where it has none.

    A Python float whose value the function needs while it is traced is a setting, and has none.
    """
    leaves, structure = tree.flatten(tuple(primals))

    def traced(varies: Mask) -> tuple[list[Any], Any]:
        args = [alias(asarray(x)) if on else x for x, on in zip(leaves, varies, strict=True)]
        return args, function(*tree.unflatten(structure, args))

    def is_setting(position: int) -> bool:
        with Scope(detached=True):
            try:
                traced([k == position for k in range(len(leaves))])
            except UndecidedError:
                return True
        return False

    varies = [
        not is_setting(k) if isinstance(x, float) else is_array(x) and is_inexact(dtype_of(x))
        for k, x in enumerate(leaves)
    ]
    with Scope() as scope:
        args, result = traced(varies)
        check_may_run_again(scope.effect)
        outs, out_structure = tree.flatten(result)
        douts = tree.flatten_as(out_structure, cotangent, "the cotangent", spread=True)
        is_output, varied = [isinstance(y, Tensor) for y in outs], chosen(args, varies)
        found = cotangents(chosen(outs, is_output), chosen(douts, is_output), varied)
        gradients = iter(scope.realize(or_zeros(found, varied)))
    pairs = zip(leaves, varies, strict=True)
    return tree.unflatten(structure, [next(gradients) if on else zeros_like(x) for x, on in pairs])
