"""If, Loop and Scan."""

from collections.abc import Sequence
from typing import Any

from irc import core, dims, limits
from irc.core import Array
from irc.core.control import too_many_steps, truth
from irc.core.graph import placeholder
from irc.errors import ArgumentError, UnsupportedError
from irc.onnx.importer.registry import Body, onnx_op
from irc.support import tree

_MOST_UNROLLED = 4096
Step = tuple[list[Array], list[Array]]


def _tensors(values: Sequence[Any]) -> list[Array]:
    if not all(isinstance(value, core.Tensor) for value in values):
        raise UnsupportedError("a sequence cannot pass through control flow that depends on data")
    return list(values)


@onnx_op("If")
def if_(test: Array, *, then_branch: Body, else_branch: Body) -> tuple[Any, ...]:
    if (test := truth(test)).value is not None:
        return tuple((then_branch if test.value else else_branch)())
    return tuple(core.cond(test, lambda: _tensors(then_branch()), lambda: _tensors(else_branch())))


@onnx_op("Loop")
def loop(trips: Array = None, go: Array = None, *carry: Any, body: Body) -> tuple[Any, ...]:
    trips = None if trips is None else core.reshape(trips, ())
    given = [x for x in tree.leaves([trips, go, list(carry)]) if x is not None]
    if body.is_concrete and all(x.value is not None for x in given):
        return _unrolled(trips, go, list(carry), body, limits.LOOP_STEPS)
    try:
        return _rolled(trips, go, _tensors(carry), body)
    except UnsupportedError:
        # Variables that grow, and sequences, can still be followed one step at a time.
        if trips is None or trips.value is None or trips.value > _MOST_UNROLLED:
            raise
        return _unrolled(trips, go, list(carry), body, _MOST_UNROLLED)


def _unrolled(trips: Array, go: Array, carry: list[Any], body: Body, most: int) -> tuple[Any, ...]:
    """Without a condition as input, the one that the body gives is ignored."""
    again, rows = core.cast(True, "bool") if go is None else go, list[list[Array]]()
    while (trips is None or len(rows) < int(trips)) and (go is None or bool(again)):
        if len(rows) >= most:
            raise too_many_steps()
        again, *results = body(core.cast(len(rows), "int64"), again, *carry)
        carry, row = results[: len(carry)], results[len(carry) :]
        rows.append(row)
    if not rows and body.output_count > 1 + len(carry):  # only tracing tells the rows' types
        return _rolled(trips, go, _tensors(carry), body)
    return (*carry, *(core.stack(column) for column in zip(*rows, strict=True)))


def _rolled(trips: Array, go: Array, carry: list[Array], body: Body) -> tuple[Array, ...]:
    true = core.cast(True, "bool") if go is None else core.ones_like(go)

    def step(state: list[Array]) -> tuple[Array, list[Array], list[Array]]:
        count, *variables = state
        again, *results = body(count, true, *variables)
        row = map(_as_declared, _tensors(results)[len(carry) :], body.output_sizes[len(state) :])
        return truth(again), [count + 1, *results[: len(carry)]], list(row)

    def bounded(state: list[Array]) -> tuple[Array, list[Array], list[Array]]:
        again, state, row = step(state)
        return going(again, state[0]), state, row

    def going(test: Array, count: Array) -> Array:
        test = truth(True if go is None else test)
        return test if trips is None else test & (count < trips)

    state = [core.cast(0, "int64"), *carry]
    if trips is not None and (go is None or _never_stops(step(list(map(placeholder, state)))[0])):
        length = core.maximum(trips, 0)
        length = length if go is None else core.where(truth(go), length, 0)
        state, rows = core.scan(lambda state, _: step(state)[1:], state, length=length)
    else:
        state, rows = core.while_loop(bounded, going(go, state[0]), state)
    return (*state[1:], *rows)


def _as_declared(y: Array, declared: tuple[Any, ...]) -> Array:
    """A row such as x[i : i + 1] can be stacked only once its size is known to be fixed."""
    if len(declared) != y.ndim:
        return y
    pairs = zip(y.shape, declared, strict=True)
    return core.reshape(y, [b if type(b) is int and type(a) is not int else a for a, b in pairs])


def _never_stops(again: Array) -> bool:
    return again.value is not None and bool(again.value)


@onnx_op("Scan", since=9)
def scan(
    *inputs: Array,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: Any = None,
    scan_input_directions: Any = None,
    scan_output_axes: Any = None,
    scan_output_directions: Any = None,
) -> tuple[Array, ...]:
    carried = len(inputs) - num_scan_inputs
    if not 0 <= carried < len(inputs):
        raise ArgumentError(f"it cannot scan {num_scan_inputs} of its {len(inputs)} inputs")

    def step(carry: list[Array], row: list[Array]) -> Step:
        results = _tensors(body(*carry, *row))
        return results[:carried], results[carried:]

    xs = [
        core.flip(core.moveaxis(x, axis, 0), (0,) * bool(backwards))
        for x, axis, backwards in _with(inputs[carried:], scan_input_axes, scan_input_directions)
    ]
    if any(dims.differ(x.shape[0], xs[0].shape[0]) for x in xs):
        raise ArgumentError(f"its scanned inputs differ in length: {[x.shape[0] for x in xs]}")
    carry, ys = core.scan(step, inputs[:carried], xs)
    ys = [
        core.moveaxis(core.flip(y, (0,) * bool(backwards)), 0, axis)
        for y, axis, backwards in _with(ys, scan_output_axes, scan_output_directions)
    ]
    return (*carry, *ys)


def _with(arrays: Sequence[Array], axes: Any, directions: Any) -> Any:
    zeros = (0,) * len(arrays)
    return zip(arrays, axes or zeros, directions or zeros, strict=True)
