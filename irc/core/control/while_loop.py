"""A loop whose end depends on data."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from irc import dims, dtypes, limits
from irc.core import repeats
from irc.core.control import loops
from irc.core.control.cond import by_example, for_some, truth
from irc.core.control.protocol import (
    Batched,
    Batcher,
    ControlEmitter,
    Cotangents,
    HigherOrder,
    Mask,
    Params,
    Pruned,
    Sweep,
    Used,
    Walker,
    Writer,
    all_mapped,
)
from irc.core.control.scan import reverse_loop
from irc.core.graph import Graph, Value, execute, placeholder
from irc.core.primitive import Wire
from irc.core.primitives.convert import asarray
from irc.core.primitives.reductions import reduce_any
from irc.core.primitives.shapes import zeros_like
from irc.core.scope import Scope
from irc.core.tensor import Array, Equation, NDArray, Tensor, Type
from irc.errors import LimitError, UnsupportedError, advice

Step = Callable[[list[Array]], tuple[Array, Sequence[Array], Sequence[Array]]]
_MAY_FAIL = 4096  # steps in which an endless loop may still stop with an error of its own
Triple = tuple[Tensor, list[Tensor], list[Tensor]]


def too_many_steps() -> LimitError:
    return LimitError(f"a loop did not end within {limits.LOOP_STEPS:,} steps{more_steps()}")


def more_steps() -> str:
    return advice("raise the limit with", "--max-loop-steps", "irc.limits.LOOP_STEPS")


def _is_step_mark(y: Tensor) -> bool:
    """Whether a y is the constant True, whose stack marks the steps that really ran."""
    return y.value is not None and y.dtype == dtypes.BOOL and not y.ndim and bool(y.value)


def while_loop(
    step: Step, go: Array, carry: Sequence[Array], *, padded: bool = False
) -> tuple[list[Array], list[Array]]:
    """Run `go, carry, ys = step(carry)` while `go` holds; give the last carry and all ys.

    Under vmap, examples may stop at different steps. `padded` says that whoever reads the ys
    expects zero rows after an example's last step; otherwise that is refused.
    """
    go, carry, count = truth(go), list(map(asarray, carry)), len(carry)
    with Scope() as scope:
        state = list(map(placeholder, carry))
        with repeats.entered(repeats.loop_step()) as repeat:
            again, new, given = step(list(state))
        carry, state, new = loops.with_step_index(repeat, carry, state, loops.settled(new, state))
        head, ys = [truth(again), *new], list(map(asarray, given))
        body, captures = scope.close(state, [*head, *ys])
    operands, rows = [go, *carry, *captures], loops.row_shapes(ys, scope)
    params: Params = {"carried": len(carry), "padded": padded or not ys}
    if loops.are_known(operands, rows) and scope.may_run(body):
        arrays = WHILE.run([x.concrete() for x in operands], params | {"body": body, "rows": rows})
        results = list(map(asarray, arrays))
    else:
        stacked = loops.with_tape(ys, state)
        if not any(map(_is_step_mark, ys)):
            stacked.append(asarray(np.True_))
        body, trips = Graph(body.inputs, body.equations, head + stacked), dims.fresh()
        types = [x.type for x in carry] + [Type(y.dtype, (trips, *y.shape)) for y in stacked]
        params |= {"body": body, "rows": loops.row_shapes(stacked, scope)}
        results = WHILE.record(operands, params, types)
    return results[:count], results[len(carry) : len(carry) + len(ys)]


class _While(HigherOrder):
    """body(*carry, *captures) gives (go, *carry, *ys). The operands are (go, *carry, *captures)."""

    def regions(self, params: Params) -> Sequence[Graph]:
        return [params["body"]]

    def execute(self, arrays: Sequence[NDArray], params: Params) -> list[NDArray]:
        body, carried = params["body"], params["carried"]
        go, carry, rows, steps = arrays[0], list(arrays[1 : 1 + carried]), [], 0
        is_endless = bool(body.outputs[0].value)  # it goes on whatever the step computes
        while go:
            if (steps := steps + 1) > limits.LOOP_STEPS or (is_endless and steps > _MAY_FAIL):
                raise too_many_steps()
            go, *results = execute(body, [*carry, *arrays[1 + carried :]])
            carry = results[:carried]
            if params["rows"]:
                rows.append(results[carried:])
        return carry + loops.stacked_rows(rows, body, params["rows"])

    def walk(self, walker: Walker[Value], inputs: Sequence[Value], params: Params) -> list[Value]:
        body, carried = params["body"], params["carried"]

        def step(carry: list[Tensor]) -> Triple:
            again, *results = walker.region(body, carry, inputs[1 + carried :])
            return again, results[:carried], results[carried:]

        go, *start = walker.packed(inputs[: 1 + carried])
        carry, ys = while_loop(step, go, start, padded=params["padded"])
        return walker.unpacked(carry + ys, body.outputs[1:])

    def live(self, used: Used, equation: Equation, read: Mask) -> tuple[Mask, Mask]:
        return loops.live_in_loop(used, equation.params, read, [True])

    def narrowed(self, pruned: Pruned, params: Params, operands: Mask, results: Mask) -> Params:
        return loops.narrowed_loop(pruned, params, operands, results, [True])

    def map(self, batcher: Batcher, inputs: list[Batched], params: Params) -> list[Batched]:
        body, carried, size = params["body"], params["carried"], batcher.size
        go, carry, captures = inputs[0], inputs[1 : 1 + carried], inputs[1 + carried :]
        stops_apart, *flags = loops.mapped_outputs(body, inputs[1:], carried, 1)

        def together(state: list[Tensor]) -> Triple:
            again, *rest = batcher.run(body, [*map(Batched, state, flags), *captures])
            results = loops.mapped_as(rest, flags, size)
            return again.tensor, results[:carried], results[carried:]

        def apart(state: list[Tensor]) -> Triple:
            running = state[0]
            results = for_some(batcher, body, [*all_mapped(state[1:]), *captures], running)
            idle = state + [zeros_like(y) for y in results[len(state) :]]
            new = [by_example(running, a, b) for a, b in zip(results, idle, strict=True)]
            return reduce_any(new[0]), new[: len(state)], new[len(state) :]

        if not stops_apart and not go.is_mapped:
            start = loops.mapped_as(carry, flags, size)
            last, ys = while_loop(together, go.tensor, start, padded=params["padded"])
            return loops.batched_results(last, ys, flags)
        if not params["padded"]:
            raise UnsupportedError(
                "vmap cannot stack the outputs of loops that end at different steps"
            )
        start = [x.stacked(size) for x in (go, *carry)]
        last, ys = while_loop(apart, reduce_any(start[0]), start, padded=True)
        return loops.batched_results(last[1:], ys, [True] * len(flags))

    def reverse(
        self, sweep: Sweep, equation: Equation, douts: Cotangents, wanted: Mask
    ) -> Cotangents:
        """The steps that ran are those of a scan over nothing."""
        body, carried = equation.params["body"], equation.params["carried"]
        step, results = Graph(body.inputs, body.equations, body.outputs[1:]), equation.outputs
        # Under vmap an example may stop early, and the marks say which of the rows are its own.
        stacks = zip(step.outputs[carried:], results[carried:], strict=True)
        marks = next(stack for y, stack in stacks if _is_step_mark(y))
        params = {"body": step, "carried": carried, "scanned": 0}
        params |= {"length": marks.shape[0], "reverse": False}
        operands = equation.inputs[1:]
        return [None, *reverse_loop(sweep, params, operands, results, douts, wanted[1:], marks)]

    def emit(self, emit: ControlEmitter, wires: Sequence[Wire], params: Params) -> list[Wire]:
        end = 1 + params["carried"]

        def step(trip: Wire, go: Wire, state: list[Wire]) -> list[Wire]:
            return emit.lower(params["body"], [*state, *wires[end:]])

        carry, stacks = emit.loop(None, wires[0], wires[1:end], params["rows"], step)
        return carry + stacks

    def save(self, writer: Writer, inputs: Sequence[Tensor], params: Params) -> Any:
        end = 1 + params["carried"]
        body = writer.function(params["body"], inputs[end:])
        return writer.call("staged.while", body, inputs[0], inputs[1:end], params["padded"])


WHILE = _While("CoreWhile")
