"""Reverse mode: one sweep backwards over the equations behind some symbolic tensors.

Each equation's cotangents come from its rule file, run on symbolic values, so the result is more
graph and can be transformed again. An operator with no rule is expanded one level and swept in
turn. An absent cotangent is None.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from irc import core, dims
from irc.core.call import CALL
from irc.core.control import COND, SCAN, WHILE
from irc.core.graph import collect, realize
from irc.core.primitive import ALIAS, alias, is_symbolic_zero, made_by, symbolic_zero
from irc.core.primitives.shapes import BROADCAST
from irc.core.tensor import Equation, Tensor, next_serial
from irc.dtypes import is_inexact
from irc.errors import Error, GradientError
from irc.ops.application import Application
from irc.support import progress, tree
from irc.transforms import reverse_control
from irc.transforms.batching import Mapped, map_flat
from irc.transforms.rules import Rule, Rules

Cotangents = list[Any]  # a Tensor, a RowTensor or None for each tensor
Flat = Callable[..., Sequence[Tensor]]

# A rule that differentiates its operator's composition goes on with the rules that called it.
_calling_rules: ContextVar[Rules | None] = ContextVar("calling_rules", default=None)
_CONTROL = {
    COND: reverse_control.reverse_cond,
    SCAN: reverse_control.reverse_scan,
    WHILE: reverse_control.reverse_while,
}


def pullback(
    outputs: Sequence[Tensor],
    cotangents: Sequence[Any],
    inputs: Sequence[Tensor],
    rules: Rules | None = None,
) -> list[Tensor | None]:
    """The cotangents of symbolic `inputs`, which may be any tensors behind the outputs."""
    if not inputs:
        return []
    sweep = _Sweep(rules or _calling_rules.get() or Rules())
    equations, _ = collect(outputs, min(x.serial for x in inputs))
    active = _active(equations, inputs)
    found: dict[Tensor, Any] = {}
    for output, cotangent in zip(outputs, cotangents, strict=True):
        if output in active:
            _accumulate(found, output, _conformed(cotangent, output, "a cotangent"))
    for equation in progress.tracked(reversed(equations), len(equations), "differentiating"):
        douts = [_dense(found.get(y)) for y in equation.outputs]
        wanted = [x in active for x in equation.inputs]
        if any(wanted) and any(dout is not None for dout in douts):
            gradients = sweep.through(equation, douts, wanted)
            for x, gradient, is_wanted in zip(equation.inputs, gradients, wanted, strict=True):
                if is_wanted:
                    _accumulate(found, x, gradient)
    return [_dense(found.get(x)) for x in inputs]


def _active(equations: Sequence[Equation], inputs: Sequence[Tensor]) -> set[Tensor]:
    """The tensors that vary smoothly with the inputs."""
    active = {x for x in inputs if is_inexact(x.dtype)}
    for equation in equations:
        if equation.primitive.name != "StopGradient" and not active.isdisjoint(equation.inputs):
            active.update(y for y in equation.outputs if is_inexact(y.dtype))
    return active


def _dense(cotangent: Any) -> Any:
    return cotangent.dense() if isinstance(cotangent, core.RowTensor) else cotangent


def _accumulate(found: dict[Tensor, Any], x: Tensor, new: Any) -> None:
    old = found.get(x)
    if old is None or new is None:
        found[x] = old if new is None else new
    elif isinstance(old, core.RowTensor) and isinstance(new, core.RowTensor):
        found[x] = old.joined(new)
    else:
        found[x] = core.add(old, new)


def _is_zero(x: Tensor) -> bool:
    if made_by(x, BROADCAST):
        return _is_zero(x.equation.inputs[0])  # type: ignore[union-attr]
    if x.value is None:
        return is_symbolic_zero(x)
    return (x.value.size <= 1 or not any(x.value.strides)) and not x.value.flat[:1].any()


def _conformed(gradient: Any, x: Tensor, what: str) -> Any:
    """A gradient in exactly x's type, or None if it is sure to be zero."""
    if gradient is None:
        return None
    if not core.is_numeric(gradient):
        raise GradientError(f"{what} is {gradient!r:.60}, where an array is needed")
    if isinstance(gradient, core.RowTensor) and gradient.dtype == x.dtype:
        fits = dims.same_shape(gradient.shape, x.shape)
        return gradient if fits else _conformed(gradient.dense(), x, what)
    gradient = core.asarray(gradient)
    if _is_zero(gradient) and (not gradient.ndim or gradient.ndim == x.ndim):
        return None
    if dims.shapes_differ(gradient.shape, x.shape):
        raise GradientError(f"{what} has the shape {gradient.shape}, but its value has {x.shape}")
    return core.cast(core.reshape(gradient, x.shape), x.dtype)


def or_zeros(cotangents: Sequence[Any], likes: Sequence[Tensor]) -> list[Tensor]:
    pairs = zip(cotangents, likes, strict=True)
    return [symbolic_zero(x.dtype, x.shape) if found is None else found for found, x in pairs]


class _Sweep:
    """The cotangents of one equation's operands."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    def through(self, equation: Equation, douts: Cotangents, wanted: list[bool]) -> Cotangents:
        primitive, inputs = equation.primitive, equation.inputs
        if primitive is ALIAS:
            return douts
        if primitive in _CONTROL:
            return _CONTROL[primitive](self.vjp, equation, douts, wanted)
        if primitive is CALL:
            return self._call(equation, douts, wanted)
        rule = self.rules.find(primitive.name)
        if rule is None:
            name = primitive.name
            raise GradientError(f"{name} has no gradient: there is no {name}_bprop.mindir")
        since = next_serial()
        seeds = _seeds(douts, equation.outputs)
        out, dout = (tuple(v) if primitive.multiple else v[0] for v in (equation.outputs, seeds))
        args = (inputs,) if primitive.variadic else inputs
        gradients = self._apply(rule, equation.params, args, out, dout, wanted)
        if _ignored(gradients, seeds, douts, since):
            raise GradientError(f"{rule.path}: the rule ignores an output that has a cotangent")
        return gradients

    def vjp(
        self, function: Flat, inputs: Sequence[Tensor], douts: Cotangents, wanted: Sequence[bool]
    ) -> list[Tensor]:
        """The wanted inputs' cotangents through a function, which is applied again."""
        args = [alias(x) if on else x for x, on in zip(inputs, wanted, strict=True)]
        varied = [x for x, on in zip(args, wanted, strict=True) if on]
        return or_zeros(pullback(function(*args), douts, varied, self.rules), varied)

    def _call(self, equation: Equation, douts: Cotangents, wanted: list[bool]) -> Cotangents:
        callee, inputs = equation.params["callee"], equation.inputs
        if isinstance(callee, Mapped):
            return reverse_control.spread(self._mapped(callee, inputs, douts, wanted), wanted)
        rule = self.rules.find(callee.operator.name) if isinstance(callee, Application) else None
        if rule is None:
            return reverse_control.spread(self.vjp(callee.expand, inputs, douts, wanted), wanted)
        since = next_serial()
        seeds = _seeds(douts, equation.outputs)
        args, out = callee.arguments.restored(inputs), callee.result.filled(equation.outputs)
        dout = callee.result.filled(seeds, core.zeros_like)
        gradients = self._apply(rule, callee.operator, args, out, dout, wanted)
        ignored = _ignored(gradients, seeds, douts, since)
        if not ignored:
            return gradients
        # The rule says nothing of these outputs, so their share comes from the composition.
        rest = [dout if k in ignored else None for k, dout in enumerate(douts)]
        extra = reverse_control.spread(self.vjp(callee.expand, inputs, rest, wanted), wanted)
        return [b if a is None else core.add(a, b) for a, b in zip(gradients, extra, strict=True)]

    def _mapped(
        self, callee: Mapped, inputs: Sequence[Tensor], douts: Cotangents, wanted: list[bool]
    ) -> list[Tensor]:
        """A mapped operator's gradient is its own rule, mapped."""
        present = [dout is not None for dout in douts]

        def inner(*xs: Tensor) -> list[Tensor]:
            return CALL.apply(xs, {"callee": callee.inner})

        def one_example(*values: Tensor) -> list[Tensor]:
            given = reverse_control.spread(values[len(inputs) :], present)
            return self.vjp(inner, values[: len(inputs)], given, wanted)

        seeds = [dout for dout in douts if dout is not None]
        results = map_flat(one_example, [*inputs, *seeds], [*callee.mapped, *[True] * len(seeds)])
        mapped = [is_mapped for is_mapped, on in zip(callee.mapped, wanted, strict=True) if on]
        return [g if m else core.reduce_sum(g, 0) for g, m in zip(results, mapped, strict=True)]

    def _apply(
        self, rule: Rule, owner: Any, args: Sequence[Any], out: Any, dout: Any, wanted: list[bool]
    ) -> Cotangents:
        """The rule's gradient for each tensor among the arguments."""
        token = _calling_rules.set(self.rules)
        try:
            gradients = rule(owner, args, out, dout)
        finally:
            _calling_rules.reset(token)
        flat: Cotangents = []
        for position, (arg, gradient) in enumerate(zip(args, gradients, strict=True)):
            leaves, structure = tree.flatten(arg)
            slots = [k for k, leaf in enumerate(leaves) if isinstance(leaf, Tensor)]
            needed = wanted[len(flat) : len(flat) + len(slots)]
            what = f"{rule.path}: the gradient of input {position}"
            parts = tree.flatten_as(structure, gradient, what, spread=True) if any(needed) else []
            flat += [
                _conformed(parts[k], leaves[k], what) if on else None
                for k, on in zip(slots, needed, strict=True)
            ]
        return flat


def _seeds(douts: Cotangents, outputs: Sequence[Tensor]) -> list[Tensor]:
    """Cotangents for a rule. Of several, each is a tensor of its own, so that its use shows."""
    if len(douts) > 1:
        douts = [None if dout is None else alias(dout) for dout in douts]
    return or_zeros(douts, outputs)


def _ignored(gradients: Cotangents, seeds: list[Tensor], douts: Cotangents, since: int) -> set[int]:
    """The positions of the cotangents, among several, that the gradients do not depend on."""
    if len(seeds) == 1:
        return set()
    results = [_dense(gradient) for gradient in gradients if gradient is not None]
    used = {y for equation in collect(results, since)[0] for y in equation.outputs}
    return {k for k, seed in enumerate(seeds) if douts[k] is not None and seed not in used}


def cotangents_of(function: Callable[..., Any], primals: tuple[Any, ...], cotangent: Any) -> Any:
    """The cotangents of nested primals through a composition, in the primals' structure."""
    leaves, structure = tree.flatten(primals)

    def attempt(varies: list[bool]) -> Any:
        since = next_serial()
        args = [alias(core.asarray(x)) if on else x for x, on in zip(leaves, varies, strict=True)]
        outs, out_structure = tree.flatten(function(*tree.unflatten(structure, args)))
        douts = tree.flatten_as(out_structure, cotangent, "the cotangent", spread=True)
        pairs = [(y, dy) for y, dy in zip(outs, douts, strict=True) if isinstance(y, Tensor)]
        varied = [x for x, on in zip(args, varies, strict=True) if on]
        found = pullback([y for y, _ in pairs], [dy for _, dy in pairs], varied)
        gradients = iter(realize(or_zeros(found, varied), since))
        results = [
            next(gradients) if on else core.zeros_like(x)
            for x, on in zip(leaves, varies, strict=True)
        ]
        return tree.unflatten(structure, results)

    arrays = [core.is_array(x) and is_inexact(core.dtype_of(x)) for x in leaves]
    if any(isinstance(x, float) for x in leaves):
        try:
            return attempt(
                [on or isinstance(x, float) for x, on in zip(leaves, arrays, strict=True)]
            )
        except Error:
            pass  # a Python float that the composition must know is a setting, with no gradient
    return attempt(arrays)
