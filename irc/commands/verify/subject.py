"""An operator on one sample, as a function of its float64 arrays, with the pullback under test."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from irc import core, dtypes
from irc.commands.verify.differences import (
    Arrays,
    Mismatch,
    compare_with_differences,
    compare_with_linear,
    random_like,
)
from irc.core.graph import Graph, replay, trace
from irc.errors import GradientError
from irc.ops.base import Operator
from irc.ops.cases import Case
from irc.runtime.program import Program
from irc.support import tree
from irc.transforms.api import vjp
from irc.transforms.optimize import optimize


def _is_precise(value: Any) -> bool:
    return core.is_array(value) and value.dtype in (dtypes.FLOAT64, dtypes.COMPLEX128)


class Subject:
    """Without a `rule`, the pullback is autodiff's, with the rule files in `rules` first."""

    def __init__(
        self, cls: type[Operator], case: Case, rule: Program | None, rules: Path | None
    ) -> None:
        self.cls, self.case, self.rule, self.rules = cls, case, rule, rules
        self.leaves, self.structure = tree.flatten(case.arguments())
        self.varied = [k for k, leaf in enumerate(self.leaves) if _is_precise(leaf)]
        self.inputs = [self.leaves[k] for k in self.varied]

    def operator(self) -> Operator:
        return self.cls(**self.case.attributes)  # a new one, so that randomness repeats

    def arguments(self, xs: Sequence[Any]) -> tuple[Any, ...]:
        given = dict(zip(self.varied, xs, strict=True))
        return tree.unflatten(self.structure, map(given.get, itertools.count(), self.leaves))

    def forward(self, *xs: Any) -> list[Any]:
        return list(filter(_is_precise, tree.leaves(self.operator()(*self.arguments(xs)))))

    def pull(self, xs: Sequence[Any], douts: Sequence[Any]) -> list[Any]:
        if self.rule is None:
            return list(vjp(self.forward, *xs, rules=self.rules)[1](list(douts)))
        op, args, remaining = self.operator(), self.arguments(xs), iter(douts)
        out = op(*args)
        dout = tree.map_leaves(lambda y: next(remaining) if _is_precise(y) else _zeros(y), out)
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
        rng = np.random.default_rng(1)  # not the sample's seed, or dout would equal x
        xs, count = self.inputs, len(self.inputs)
        douts = self.cotangents(rng)
        gradients = self.pull(xs, douts)

        def backward(*values: Any) -> list[Any]:
            return self.pull(values[:count], values[count:])

        def second_order() -> Mismatch | None:
            seeds, values = [random_like(x, rng) for x in xs], [*xs, *douts]
            found = vjp(backward, *values, rules=self.rules)[1](seeds)
            what = "the second derivative"
            return compare_with_differences(what, backward, values, seeds, found, rng)

        if is_convention or not xs:
            return douts, compare_with_linear(lambda d: self.pull(xs, d), douts, rng)
        return douts, (
            compare_with_differences("the gradient", self.forward, xs, douts, gradients, rng)
            or compare_with_linear(lambda d: self.pull(xs, d), douts, rng)
            or second_order()
        )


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


def _zeros(value: Any) -> Any:
    zeros = core.zeros_like(value)
    return zeros.value if isinstance(zeros, core.Tensor) and zeros.value is not None else zeros


def _dense(gradient: Any, like: Any) -> Any:
    if gradient is None or (type(gradient) in (int, float) and gradient == 0):
        return _zeros(like)
    tensor = core.asarray(gradient)
    return tensor if tensor.value is None else tensor.value
