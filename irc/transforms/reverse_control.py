"""The reverse of control flow: a branch for a branch, and a backward scan over a loop's tape.

Each step or branch is computed again from its inputs, so a loop stores only its carries.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from irc import core
from irc.core.control import FAIL, is_step_mark
from irc.core.graph import Graph, replay
from irc.core.primitive import made_by, symbolic_zero
from irc.core.tensor import Equation, Tensor
from irc.dtypes import is_inexact

Vjp = Callable[..., list[Tensor]]  # (function, inputs, cotangents, wanted) -> wanted cotangents


def chosen(items: Sequence[Any], flags: Sequence[bool]) -> list[Any]:
    return [item for item, on in zip(items, flags, strict=True) if on]


def spread(items: Sequence[Any], flags: Sequence[bool]) -> list[Any]:
    """The inverse of `chosen`, with None in the gaps."""
    remaining = iter(items)
    return [next(remaining) if on else None for on in flags]


def _applied(graph: Graph) -> Callable[..., list[Tensor]]:
    return lambda *args: replay(graph, args)


def reverse_cond(vjp: Vjp, equation: Equation, douts: list[Any], wanted: list[bool]) -> list[Any]:
    test, *operands = equation.inputs

    def branch(graph: Graph) -> list[Tensor]:
        failing = [made_by(y, FAIL) for y in graph.outputs]
        if not any(failing):
            return vjp(_applied(graph), operands, douts, wanted[1:])
        # A branch that raises must not pass for one whose gradient is zero.
        failure = core.reduce_sum(replay(graph, operands)[failing.index(True)])
        return [core.full_like(x, failure) for x in chosen(operands, wanted[1:])]

    results = core.cond(test, *(partial(branch, graph) for graph in equation.params["branches"]))
    shapes = [x.shape for x in chosen(operands, wanted[1:])]
    return [None, *spread(list(map(core.reshape, results, shapes)), wanted[1:])]


def reverse_scan(vjp: Vjp, equation: Equation, douts: list[Any], wanted: list[bool]) -> list[Any]:
    params = equation.params
    body = params["body"]
    return _reverse_loop(
        vjp, body, body.outputs, equation, equation.inputs, douts, wanted, None, params["length"]
    )


def reverse_while(vjp: Vjp, equation: Equation, douts: list[Any], wanted: list[bool]) -> list[Any]:
    body, carried = equation.params["body"], equation.params["carried"]
    results = body.outputs[1:]
    # Under vmap an example may stop early, and the marks say which of the rows are its own.
    stacks = zip(results[carried:], equation.outputs[carried:], strict=True)
    marks = next(stack for y, stack in stacks if is_step_mark(y))
    operands, length = equation.inputs[1:], marks.shape[0]
    found = _reverse_loop(vjp, body, results, equation, operands, douts, wanted[1:], marks, length)
    return [None, *found]


def _reverse_loop(
    vjp: Vjp,
    body: Graph,
    results: list[Tensor],
    equation: Equation,
    operands: Sequence[Tensor],
    douts: list[Any],
    wanted: list[bool],
    marks: Tensor | None,
    length: Any,
) -> list[Any]:
    carried, scanned = equation.params["carried"], equation.params.get("scanned", 0)
    changing = carried + scanned
    stack_of = dict(zip(results[carried:], equation.outputs[carried:], strict=True))
    rows = [stack_of[x] for x in body.inputs[:carried]] + list(operands[carried:changing])
    smooth = [is_inexact(x.dtype) for x in operands[:carried]]
    varied = smooth + wanted[carried:]
    has_dy = [dout is not None for dout in douts[carried:]]
    count, row_count = sum(smooth), sum(wanted[carried:changing])
    stepped = _applied(Graph(body.inputs, body.equations, results))

    def step(state: list[Tensor], row: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        args = [*row[:changing], *operands[changing:]]

        def backwards() -> list[Tensor]:
            seeds = spread(state[:count], smooth) + spread(row[changing:], has_dy)
            found = vjp(stepped, args, seeds, varied)
            totals = map(core.add, state[count:], found[count + row_count :])
            return [*found[:count], *totals, *found[count : count + row_count]]

        new = backwards() if marks is None else core.cond(row[-1], backwards, lambda: state)
        return new[: len(state)], new[len(state) :]

    def zeros(x: Tensor) -> Tensor:
        return symbolic_zero(x.dtype, x.shape)

    last = [
        zeros(x) if dy is None else dy for x, dy in zip(operands, douts[:carried], strict=False)
    ]
    sums = list(map(zeros, chosen(operands[changing:], wanted[changing:])))
    xs = rows + chosen(douts[carried:], has_dy) + ([] if marks is None else [marks])
    reverse = not equation.params.get("reverse", False)
    state, drows = core.scan(step, chosen(last, smooth) + sums, xs, length=length, reverse=reverse)
    drows = [
        core.reshape(drow, x.shape)
        for drow, x in zip(drows, chosen(rows[carried:], wanted[carried:changing]), strict=True)
    ]
    return spread([*state[:count], *drows, *state[count:]], varied)
