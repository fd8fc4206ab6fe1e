"""If, Loop and Scan."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

from irc import core, dims, limits
from irc.core import Array
from irc.core.control import too_many_steps, truth
from irc.core.graph import placeholder
from irc.errors import ArgumentError, LimitError, UndecidedError, UnsupportedError
from irc.onnx.importer.operators.sequences import Appended, Pieces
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
    if body.is_concrete and all(isinstance(x, core.Tensor) and x.value is not None for x in given):
        return _unrolled(trips, go, list(carry), body, limits.LOOP_STEPS)
    try:
        return _rolled(trips, go, list(carry), body)
    except UnsupportedError as refusal:
        # Variables that grow, and sequences, can still be followed one step at a time.
        if trips is not None and trips.value is None:
            raise
        try:
            return _unrolled(trips, go, list(carry), body, _MOST_UNROLLED)
        except (UndecidedError, LimitError):
            raise refusal from None


def _counter(count: Array, body: Body) -> Array:
    """onnxruntime gives the counter the rank that the body declares."""
    return core.reshape(core.cast(count, "int64"), (1,) if body.has_vector_counter else ())


def _unrolled(trips: Array, go: Array, carry: list[Any], body: Body, most: int) -> tuple[Any, ...]:
    """Without a condition as input, the one that the body gives is ignored."""
    again, rows = core.cast(True, "bool") if go is None else go, list[list[Array]]()
    while (trips is None or len(rows) < int(trips)) and (go is None or bool(again)):
        if len(rows) >= most:
            raise too_many_steps()
        again, *results = body(_counter(len(rows), body), again, *carry)
        carry, row = results[: len(carry)], results[len(carry) :]
        rows.append(row)
    if not rows and body.output_count > 1 + len(carry):  # only tracing tells the rows' types
        return _rolled(trips, go, carry, body)
    return (*carry, *(core.stack(column) for column in zip(*rows, strict=True)))


def _rolled(trips: Array, go: Array, carry: list[Any], body: Body) -> tuple[Any, ...]:
    """A sequence that starts empty and is only appended to becomes one more stacked result."""
    true = core.cast(True, "bool") if go is None else core.ones_like(go)
    grows = [isinstance(x, list) and not x for x in carry]

    def merged(tensors: Sequence[Array], sequences: Sequence[Any]) -> list[Any]:
        rest, others = iter(tensors), iter(sequences)
        return [next(others if is_sequence else rest) for is_sequence in grows]

    def step(state: list[Array]) -> tuple[Array, list[Array], list[Array]]:
        count, *variables = state
        starts = [Appended() for _ in range(sum(grows))]
        again, *results = body(_counter(count, body), true, *merged(variables, starts))
        pairs = list(zip(results, grows, strict=False))
        new = _tensors([y for y, is_sequence in pairs if not is_sequence])
        added = [
            _stacked(y, start) for y, start in zip(compress(results, grows), starts, strict=True)
        ]
        declared = body.output_sizes[1 + len(carry) :]
        row = map(_as_declared, _tensors(results[len(carry) :]), declared)
        return truth(again), [count + 1, *new], [*added, *row]

    def bounded(state: list[Array]) -> tuple[Array, list[Array], list[Array]]:
        again, state, row = step(state)
        return going(again, state[0]), state, row

    def going(test: Array, count: Array) -> Array:
        test = truth(True if go is None else test)
        return test if trips is None else test & (count < trips)

    variables = [x for x, is_sequence in zip(carry, grows, strict=True) if not is_sequence]
    state = [core.cast(0, "int64"), *_tensors(variables)]
    if trips is not None and (go is None or _never_stops(step(list(map(placeholder, state)))[0])):
        length = core.maximum(trips, 0)
        length = length if go is None else core.where(truth(go), length, 0)
        state, rows = core.scan(lambda state, _: step(state)[1:], state, length=length)
    else:
        state, rows = core.while_loop(bounded, going(go, state[0]), state)
    sequences = [_as_sequence(stack) for stack in rows[: sum(grows)]]
    return (*merged(state[1:], sequences), *rows[sum(grows) :])


def _stacked(sequence: Any, start: Appended) -> Array:
    if (
        not isinstance(sequence, Appended)
        or sequence.origin is not start.origin
        or not sequence.items
    ):
        raise UnsupportedError("its body does more to a sequence than append to it")
    if not all(dims.same_shape(x.shape, sequence.items[0].shape) for x in sequence.items):
        raise UnsupportedError("its body appends tensors of several shapes to one sequence")
    return core.stack(sequence.items)


def _as_sequence(stack: Array) -> Any:
    trips, each, *shape = stack.shape
    items = core.reshape(stack, (trips * each, *shape))
    return list(core.unstack(items)) if isinstance(trips, int) else Pieces(items, 0, None)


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
