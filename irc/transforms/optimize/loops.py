"""Taking products of matrices out of the backward loop of a recurrent layer.

The gradient of a scan computes each step again, and adds each step's share to a weight's gradient.
Two changes leave it one product a step where it had three:

- A product that the forward loop has computed is stacked there, and read as a row.
- `total += a.T @ b` becomes one product of the stacks of a and b, after the loop.
"""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.control import SCAN
from irc.core.effects import Effect
from irc.core.graph import Graph, interpret
from irc.core.primitives.elementwise import ADD
from irc.core.primitives.reductions import MATMUL
from irc.core.primitives.shapes import TRANSPOSE
from irc.core.tensor import Equation
from irc.transforms.optimize.prune import prune
from irc.transforms.optimize.rewriter import operands, reader_counts
from irc.transforms.optimize.simplify import Simplifier, array_key, value_key


@dataclass
class _Changes:
    """To one loop, in terms of its body's tensors."""

    stacked: list[Tensor] = field(default_factory=list)  # for a later loop
    read: dict[Equation, Tensor] = field(default_factory=dict)  # from an earlier loop's body
    summed: dict[int, tuple[Tensor, Tensor]] = field(default_factory=dict)  # a and b, by carry


def hoist_from_loops(graph: Graph) -> Graph:
    """The graph must have no calls or dead equations."""
    changes: dict[Equation, _Changes] = defaultdict(_Changes)
    for loop in graph.equations:
        if loop.primitive is not SCAN or not loop.effect.is_repeatable:
            continue
        if sums := _sums_of_products(loop):
            changes[loop].summed = sums
        if forward := _taped_by(loop):
            for equation, original in _repeated_products(loop, forward).items():
                changes[loop].read[equation] = original
                changes[forward].stacked.append(original)
    return prune(_Hoister(dict(changes)).transform(graph)) if changes else graph


def _sums_of_products(loop: Equation) -> dict[int, tuple[Tensor, Tensor]]:
    body = loop.params["body"]
    readers, found = reader_counts(body), {}
    for position in range(loop.params["carried"]):
        old, new = body.inputs[position], body.outputs[position]
        added = [x for x in operands(new, ADD) if x is not old]
        if len(added) != 1 or any(readers[x] != 1 for x in (old, new, *added)):
            continue
        (product,) = operands(added[0], TRANSPOSE) or added
        factors = operands(product, MATMUL)
        if not factors or new.ndim != 2 or not dims.same_shape(added[0].shape, new.shape):
            continue
        if (transposed := operands(factors[0], TRANSPOSE)) and _can_stack(loop, factors[1]):
            a, b = transposed[0], factors[1]
            found[position] = (a, b) if product is added[0] else (b, a)
    return found


def _can_stack(loop: Equation, x: Tensor) -> bool:
    defined = {symbol for e in loop.params["body"].equations for symbol in e.defined}
    sizes = (size for size in x.shape if isinstance(size, dims.Dim))
    is_own = any(symbol in defined for size in sizes for symbol in size.symbols())
    return dtypes.is_inexact(x.dtype) and not is_own


def _scanned(loop: Equation) -> slice:
    return slice(loop.params["carried"], loop.params["carried"] + loop.params["scanned"])


def _taped_by(loop: Equation) -> Equation | None:
    """The loop whose stacks this one reads backwards."""
    for stack in loop.inputs[_scanned(loop)]:
        maker = stack.equation
        if maker and maker.primitive is SCAN and maker.effect.is_repeatable:
            is_stack = stack in set(maker.outputs[maker.params["carried"] :])
            if is_stack and maker.params["reverse"] != loop.params["reverse"]:
                return maker
    return None


def _key(equation: Equation, inputs: list[Tensor]) -> Hashable:
    keys = (id(x) if x.value is None else array_key(x.value) for x in inputs)
    return equation.primitive, *keys, value_key(equation.params)


def _repeated_products(loop: Equation, forward: Equation) -> dict[Equation, Tensor]:
    """The body's products, each with the sum that follows it, that the forward body has too."""
    body, theirs, carried = loop.params["body"], forward.params["body"], forward.params["carried"]
    own, given = _scanned(loop), _scanned(forward)
    rows = dict(zip(forward.inputs[given], theirs.inputs[given], strict=True))
    rows |= zip(forward.outputs[carried:], theirs.outputs[carried:], strict=True)
    captures = dict(zip(forward.inputs[given.stop :], theirs.inputs[given.stop :], strict=True))
    same: dict[Tensor, Tensor] = {}
    for known, part in ((rows, own), (captures, slice(own.stop, None))):
        pairs = zip(body.inputs[part], loop.inputs[part], strict=True)
        same |= {inner: known[outer] for inner, outer in pairs if outer in known}
    results = {_key(e, list(e.inputs)): e.outputs for e in theirs.equations}
    readers, found = reader_counts(body), dict[Equation, Tensor]()
    for equation in body.equations:
        if equation.effect is not Effect.PURE or equation.primitive.multiple:
            continue
        if not all(x in same or x.value is not None for x in equation.inputs):
            continue
        if not (twin := results.get(_key(equation, [same.get(x, x) for x in equation.inputs]))):
            continue
        (y,) = equation.outputs
        same[y] = twin[0]
        products = [x.equation for x in equation.inputs if x.equation in found and readers[x] == 1]
        if equation.primitive is ADD and products:
            del found[products[0]]
            found[equation] = twin[0]
        elif equation.primitive is MATMUL and _can_stack(loop, y):
            found[equation] = twin[0]
    return found


class _Hoister(Simplifier):
    def __init__(self, changes: dict[Equation, _Changes]) -> None:
        super().__init__()
        self._changes = changes
        self._stacks: dict[Tensor, Tensor] = {}  # by the tensor of the old body

    def copy(self, equation: Equation, inputs: list[Tensor], params: Any) -> list[Tensor]:
        if equation not in self._changes:
            return super().copy(equation, inputs, params)
        changes, body, carried = self._changes[equation], params["body"], params["carried"]
        scanned = _scanned(equation)
        stacks = dict(zip(body.inputs[scanned], inputs[scanned], strict=True))
        factors = [x for pair in changes.summed.values() for x in pair if x not in stacks]
        wanted = list(dict.fromkeys([*body.outputs[carried:], *changes.stacked, *factors]))

        def step(carry: list[Tensor], row: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
            own, saved = row[: params["scanned"]], row[params["scanned"] :]
            read = dict(zip(changes.read, saved, strict=True))

            def apply(e: Equation, xs: list[Tensor], params: Any) -> list[Tensor]:
                return [read[e]] if e in read else e.primitive.apply(xs, params)

            extended = Graph(body.inputs, body.equations, [*body.outputs[:carried], *wanted])
            ys = interpret(extended, [*carry, *own, *inputs[scanned.stop :]], apply, lambda x: x)
            return ys[:carried], ys[carried:]

        xs = [*inputs[scanned], *(self._stacks[x] for x in changes.read.values())]
        order = {"length": params["length"], "reverse": params["reverse"]}
        last, ys = core.scan(step, inputs[:carried], xs, **order)
        stacks |= zip(wanted, ys, strict=True)
        self._stacks |= stacks
        for position, pair in changes.summed.items():
            a, b = (_as_rows(stacks[x]) for x in pair)
            last[position] = inputs[position] + a.T @ b
        return [*last, *(stacks[y] for y in body.outputs[carried:])]


def _as_rows(stack: Tensor) -> Tensor:
    return core.reshape(stack, (math.prod(stack.shape[:-1]), stack.shape[-1]))
