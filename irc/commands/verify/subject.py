"""An operator on one sample, as a function of its float64 arrays, with the pullback under test."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from irc import core, dtypes
from irc.commands.verify.differences import (
    EXACT,
    PRECISIONS,
    Arrays,
    Mismatch,
    Precision,
    compare_with_differences,
    compare_with_float64,
    compare_with_linear,
    random_like,
)
from irc.core.graph import Graph, replay
from irc.core.scope import trace
from irc.errors import GradientError
from irc.ops.base import Operator
from irc.ops.cases import Case
from irc.runtime.program import Program
from irc.support import tree
from irc.transforms.api import vjp
from irc.transforms.optimize import optimize


def _is_precise(value: Any) -> bool:
    return core.is_array(value) and value.dtype in (dtypes.FLOAT64, dtypes.COMPLEX128)


def _as_array(result: Any) -> Any:
    return np.array(result) if type(result) in (float, complex) else result


class Subject:
    """Without a `rule`, the pullback is autodiff's, with the rule files in `rules` first."""

    def __init__(
        self, cls: type[Operator], case: Case, rule: Program | None, rules: Path | None
    ) -> None:
        self.cls, self.case, self.rule, self.rules = cls, case, rule, rules
        self.leaves, self.structure = tree.flatten(case.arguments())
        self.varied = [k for k, leaf in enumerate(self.leaves) if _is_precise(leaf)]
        self.inputs = [self.leaves[k] for k in self.varied]
        self._results: list[bool] = []  # which results are float64 when the inputs are

    def operator(self) -> Operator:
        return self.cls(**self.case.attributes)  # a new one, so that randomness repeats

    def arguments(self, xs: Sequence[Any]) -> tuple[Any, ...]:
        given = dict(zip(self.varied, xs, strict=True))
        return tree.unflatten(self.structure, map(given.get, itertools.count(), self.leaves))

    def forward(self, *xs: Any) -> list[Any]:
        results = map(_as_array, tree.leaves(self.operator()(*self.arguments(xs))))
        return list(filter(_is_precise, results))

    def pull(self, xs: Sequence[Any], douts: Sequence[Any]) -> list[Any]:
        if self.rule is None:
            return list(vjp(self.forward, *xs, rules=self.rules)[1](list(douts)))
        op, args, remaining = self.operator(), self.arguments(xs), iter(douts)
        out = op(*args)
        results, structure = tree.flatten(tree.map_leaves(_as_array, out))
        if all(map(_is_precise, xs)):
            self._results = list(map(_is_precise, results))
        pairs = zip(results, self._results, strict=True)
        seeds = [_like(next(remaining), y) if has_one else _zeros(y) for y, has_one in pairs]
        dout = tree.unflatten(structure, seeds)
        gradients = self.rule.bind(op)(*args, out, dout)
        gradients = gradients if isinstance(gradients, tuple | list) else (gradients,)
        if len(gradients) != len(args):
            raise GradientError(f"the rule gives {len(gradients)} gradients for {len(args)} inputs")
        flat = tree.flatten_as(self.structure, gradients, "the rule's result", spread=True)
        return [_dense(flat[k], x) for k, x in zip(self.varied, xs, strict=True)]

    def cotangents(self, rng: np.random.Generator) -> list[Any]:
        """Random ones, but zeros for side outputs that the rule leaves to the composition."""
        douts = [random_like(y, rng) for y in self.forward(*self.inputs)]
        if self.rule is None or len(douts) < 2:
            return douts
        zeros = list(map(np.zeros_like, douts))
        alone = (self.pull(self.inputs, core.replace_at(zeros, k, d)) for k, d in enumerate(douts))
        used = [any(map(np.any, gradients)) for gradients in alone]
        return [
            d if on or not any(used) else z for d, z, on in zip(douts, zeros, used, strict=True)
        ]

    def check(self, is_convention: bool) -> tuple[Arrays, Mismatch | None]:
        """The cotangents that were used, and the first fault found with them."""
        douts, mismatch = self._check(is_convention, EXACT, EXACT)
        if mismatch is None:
            return douts, None
        # An operator or a rule that casts to a narrower float cannot be held to float64's accuracy.
        forward = _precision(self.forward, self.inputs)
        backward = _precision(self._backward, [*self.inputs, *douts])
        if forward is EXACT and backward is EXACT:
            return douts, mismatch
        return self._check(is_convention, forward, backward)

    def _backward(self, *values: Any) -> list[Any]:
        return self.pull(values[: len(self.inputs)], values[len(self.inputs) :])

    def _check(
        self, is_convention: bool, forward: Precision, backward: Precision
    ) -> tuple[Arrays, Mismatch | None]:
        rng = np.random.default_rng(1)  # not the sample's seed, or dout would equal x
        xs, douts = self.inputs, self.cotangents(rng)
        gradients = self.pull(xs, douts)

        def first_order() -> Mismatch | None:
            both = forward._replace(slope_error=max(forward.slope_error, backward.rounding_error))
            what = "the gradient"
            return compare_with_differences(what, self.forward, xs, douts, gradients, rng, both)

        def linearity() -> Mismatch | None:
            return compare_with_linear(partial(self.pull, xs), douts, rng, backward)

        def second_order() -> Mismatch | None:
            seeds, values = [random_like(x, rng) for x in xs], [*xs, *douts]
            found = vjp(self._backward, *values, rules=self.rules)[1](seeds)
            return compare_with_differences(
                "the second derivative", self._backward, values, seeds, found, rng, backward
            )

        if is_convention or not xs:
            return douts, linearity()
        return douts, first_order() or linearity() or second_order()

    def narrowed(self, dtype: str, values: Arrays) -> list[Any]:
        real = dtypes.as_dtype(dtype)
        return [x.astype(dtypes.complex_of(real) if np.iscomplexobj(x) else real) for x in values]

    def check_in(self, dtype: str) -> tuple[Arrays, Mismatch | None]:
        """Compare the rule in a narrow dtype with itself in float64, on the same rounded values."""
        douts = self.cotangents(np.random.default_rng(1))
        narrow = self.narrowed(dtype, [*self.inputs, *douts])
        wide = self.narrowed("float64", narrow)
        return douts, compare_with_float64(dtype, self._backward(*narrow), self._backward(*wide))

    def run(self, dtype: str) -> None:
        """Run the rule once."""
        ones = list(map(np.ones_like, self.forward(*self.inputs)))
        if not self._results:
            self.pull(self.inputs, ones)
        self._backward(*self.narrowed(dtype, [*self.inputs, *ones]))


def _precision(function: Callable[..., list[Any]], examples: Arrays) -> Precision:
    """That of the narrowest float that the function computes from its arguments."""
    graph = optimize(trace(lambda *xs: list(map(core.asarray, function(*xs))), examples)[0])
    made = {dtypes.real_of(y.dtype).name for equation in graph.equations for y in equation.outputs}
    return max((PRECISIONS[name] for name in made & PRECISIONS.keys()), default=EXACT)


class Expanded(Subject):
    """The operator as primitives alone, which puts their rules to the test instead of its own."""

    def __init__(self, cls: type[Operator], case: Case, rules: Path | None) -> None:
        super().__init__(cls, case, None, rules)
        self.graph: Graph = optimize(trace(self._whole, self.inputs)[0])

    def _whole(self, *xs: Any) -> list[Any]:
        return list(map(core.asarray, super().forward(*xs)))

    def forward(self, *xs: Any) -> list[Any]:
        results = replay(self.graph, list(map(core.asarray, xs)))
        return [y if y.value is None else y.value for y in results]


def _like(dout: Any, out: Any) -> Any:
    return dout.astype(out.dtype) if isinstance(dout, np.ndarray) else dout


def _zeros(value: Any) -> Any:
    zeros = core.zeros_like(value)
    return zeros.value if isinstance(zeros, core.Tensor) and zeros.value is not None else zeros


def _dense(gradient: Any, like: Any) -> Any:
    if gradient is None or (type(gradient) in (int, float) and gradient == 0):
        return _zeros(like)
    tensor = core.asarray(gradient)
    return tensor if tensor.value is None else tensor.value
