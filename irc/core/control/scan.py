"""A loop over the rows of some arrays, and the backward scan that is the reverse of any loop."""

from collections.abc import Callable, Sequence
from typing import Any

from irc import dtypes
from irc.core import repeats
from irc.core.control import loops
from irc.core.control.cond import cond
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
    applied,
    chosen,
    spread,
)
from irc.core.graph import Graph, Value, execute, placeholder
from irc.core.primitive import Wire, symbolic_zero
from irc.core.primitives.convert import asarray
from irc.core.primitives.elementwise import add
from irc.core.primitives.shapes import as_size, reshape, swapaxes
from irc.core.scope import Scope
from irc.core.tensor import Array, Equation, NDArray, Tensor, Type
from irc.dims import Size
from irc.errors import ArgumentError

Step = Callable[[list[Array], list[Array]], tuple[Sequence[Array], Sequence[Array]]]
Pair = tuple[list[Tensor], list[Tensor]]


def scan(
    step: Step,
    carry: Sequence[Array],
    xs: Sequence[Array] = (),
    *,
    length: Size | None = None,
    reverse: bool = False,
) -> tuple[list[Array], list[Array]]:
    """Run `carry, ys = step(carry, row)` over the rows of `xs`; give the last carry and all ys.

    With `reverse` the rows are visited from the last, and ys stay in the order of the rows.
    """
    carry, xs = list(map(asarray, carry)), list(map(asarray, xs))
    length, count = xs[0].shape[0] if length is None else as_size(length), len(carry)
    with Scope() as scope:
        state = list(map(placeholder, carry))
        row = [placeholder(Type(x.dtype, x.shape[1:])) for x in xs]
        with repeats.entered(repeats.loop_step()) as repeat:
            new, given = step(list(state), list(row))
        new, ys = loops.settled(new, state), list(map(asarray, given))
        carry, state, new = loops.with_step_index(repeat, carry, state, new)
        body, captures = scope.close([*state, *row], [*new, *ys])
    operands, rows = [*carry, *xs, *captures], loops.row_shapes(ys, scope)
    params = {"carried": len(carry), "scanned": len(xs), "length": length, "reverse": reverse}
    if loops.are_known(operands, [(length,), *rows]) and scope.may_run(body):
        arrays = SCAN.run([x.concrete() for x in operands], params | {"body": body, "rows": rows})
        results = list(map(asarray, arrays))
    else:
        stacked = loops.with_tape(ys, state)
        body = Graph(body.inputs, body.equations, [*new, *stacked])
        types = [x.type for x in carry] + [Type(y.dtype, (length, *y.shape)) for y in stacked]
        params |= {"body": body, "rows": loops.row_shapes(stacked, scope)}
        results = SCAN.record(operands, params, types)
    return results[:count], results[len(carry) : len(carry) + len(ys)]


class _Scan(HigherOrder):
    """body(*carry, *row, *captures) gives (*carry, *ys), and `rows` holds the shape of each y."""

    def regions(self, params: Params) -> Sequence[Graph]:
        return [params["body"]]

    def execute(self, arrays: Sequence[NDArray], params: Params) -> list[NDArray]:
        body, carried, length = params["body"], params["carried"], params["length"]
        end = carried + params["scanned"]
        carry, xs, rows = list(arrays[:carried]), arrays[carried:end], []
        if any(len(x) != length for x in xs):
            raise ArgumentError(f"cannot scan {length} rows of the shapes {[x.shape for x in xs]}")
        for t in reversed(range(length)) if params["reverse"] else range(length):
            results = execute(body, [*carry, *(x[t, ...] for x in xs), *arrays[end:]])
            carry = results[:carried]
            rows.append(results[carried:])
        in_order = rows[::-1] if params["reverse"] else rows
        return carry + loops.stacked_rows(in_order, body, params["rows"])

    def walk(self, walker: Walker[Value], inputs: Sequence[Value], params: Params) -> list[Value]:
        body, carried = params["body"], params["carried"]
        own = walker.packed(inputs[: carried + params["scanned"]])

        def step(carry: list[Tensor], row: list[Tensor]) -> Pair:
            results = walker.region(body, [*carry, *row], inputs[len(own) :])
            return results[:carried], results[carried:]

        carry, ys = scan(
            step, own[:carried], own[carried:], length=params["length"], reverse=params["reverse"]
        )
        return walker.unpacked(carry + ys, body.outputs)

    def live(self, used: Used, equation: Equation, read: Mask) -> tuple[Mask, Mask]:
        return loops.live_in_loop(used, equation.params, read, [])

    def narrowed(self, pruned: Pruned, params: Params, operands: Mask, results: Mask) -> Params:
        scanned = sum(operands[params["carried"] :][: params["scanned"]])
        return loops.narrowed_loop(pruned, params, operands, results, []) | {"scanned": scanned}

    def map(self, batcher: Batcher, inputs: list[Batched], params: Params) -> list[Batched]:
        body, carried = params["body"], params["carried"]
        end = carried + params["scanned"]
        flags, xs = loops.mapped_outputs(body, inputs, carried, 0), inputs[carried:end]

        def step(carry: list[Tensor], row: list[Tensor]) -> Pair:
            rows = map(Batched, row, (x.is_mapped for x in xs))
            args = [*map(Batched, carry, flags), *rows, *inputs[end:]]
            results = loops.mapped_as(batcher.run(body, args), flags, batcher.size)
            return results[:carried], results[carried:]

        start = loops.mapped_as(inputs[:carried], flags, batcher.size)
        by_step = [swapaxes(x, 0, 1) if is_mapped else x for x, is_mapped in xs]
        carry, ys = scan(step, start, by_step, length=params["length"], reverse=params["reverse"])
        return loops.batched_results(carry, ys, flags)

    def reverse(
        self, sweep: Sweep, equation: Equation, douts: Cotangents, wanted: Mask
    ) -> Cotangents:
        params = equation.params
        return reverse_loop(sweep, params, equation.inputs, equation.outputs, douts, wanted)

    def emit(self, emit: ControlEmitter, wires: Sequence[Wire], params: Params) -> list[Wire]:
        carried, length = params["carried"], params["length"]
        end = carried + params["scanned"]
        last = emit.int64(length - 1) if params["reverse"] and params["scanned"] else None

        def step(trip: Wire, go: Wire, state: list[Wire]) -> list[Wire]:
            index = emit("Sub", last, trip) if last else trip
            row = [emit("Gather", x, index, axis=0) for x in wires[carried:end]]
            return [go, *emit.lower(params["body"], [*state, *row, *wires[end:]])]

        always = emit.constant(True, dtypes.BOOL)
        carry, stacks = emit.loop(emit.int64(length), always, wires[:carried], params["rows"], step)
        if params["reverse"]:
            backwards = [emit.int64([n]) for n in (-1, -(2**63), 0, -1)]
            stacks = [emit("Slice", stack, *backwards) for stack in stacks]
        return carry + stacks

    def save(self, writer: Writer, inputs: Sequence[Tensor], params: Params) -> Any:
        carried = params["carried"]
        end = carried + params["scanned"]
        body = writer.function(params["body"], inputs[end:])
        rest = inputs[carried:end], params["length"], params["reverse"]
        return writer.call("staged.scan", body, inputs[:carried], *rest)


SCAN = _Scan("CoreScan")


def reverse_loop(
    sweep: Sweep,
    params: Params,
    operands: Sequence[Tensor],
    results: Sequence[Tensor],
    douts: Cotangents,
    wanted: Mask,
    marks: Tensor | None = None,
) -> Cotangents:
    """The cotangents of a scan's operands. Each step is computed again from its taped carry.

    `marks`, if given, say which of the steps really ran.
    """
    body, carried = params["body"], params["carried"]
    changing = carried + params["scanned"]
    stack_of = dict(zip(body.outputs[carried:], results[carried:], strict=True))
    rows = [stack_of[x] for x in body.inputs[:carried]] + list(operands[carried:changing])
    smooth = [dtypes.is_inexact(x.dtype) for x in operands[:carried]]
    varied = smooth + wanted[carried:]
    has_dy = [dout is not None for dout in douts[carried:]]
    count, row_count = sum(smooth), sum(wanted[carried:changing])

    def step(state: list[Tensor], row: list[Tensor]) -> Pair:
        def backwards() -> list[Tensor]:
            seeds = spread(state[:count], smooth) + spread(row[changing:], has_dy)
            args = [*row[:changing], *operands[changing:]]
            found = sweep.vjp(applied(body), args, seeds, varied)
            totals = map(add, state[count:], found[count + row_count :])
            return [*found[:count], *totals, *found[count : count + row_count]]

        new = backwards() if marks is None else cond(row[-1], backwards, lambda: state)
        return new[: len(state)], new[len(state) :]

    def zeros(x: Tensor) -> Tensor:
        return symbolic_zero(x.dtype, x.shape)

    last = [
        zeros(x) if dy is None else dy for x, dy in zip(operands, douts[:carried], strict=False)
    ]
    sums = list(map(zeros, chosen(operands[changing:], wanted[changing:])))
    xs = rows + [dy for dy in douts[carried:] if dy is not None]
    if marks is not None:
        xs.append(marks)
    state, drows = scan(
        step,
        chosen(last, smooth) + sums,
        xs,
        length=params["length"],
        reverse=not params["reverse"],
    )
    drows = [
        reshape(drow, x.shape)
        for drow, x in zip(drows, chosen(rows[carried:], wanted[carried:changing]), strict=True)
    ]
    return spread([*state[:count], *drows, *state[count:]], varied)
