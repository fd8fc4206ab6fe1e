"""Loop. A traced loop's variables must keep their shapes, and ONNX's need not.

So there are three forms, which are tried in this order: a traced loop; its steps one after the
other, if their number is known; and a traced loop that keeps each growing variable in a buffer.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

from irc import core, dims, limits
from irc.core import Tensor
from irc.core.control import COND, too_many_steps, truth
from irc.core.graph import placeholder
from irc.core.primitives.shapes import CONCAT
from irc.core.scope import Scope
from irc.errors import Error, LimitError, UndecidedError, UnsupportedError
from irc.onnx.importer.operators.sequences import Appended, Pieces, only_tensors
from irc.onnx.importer.registry import Body, onnx_op
from irc.support import tree

_MOST_UNROLLED = 4096

Results = tuple[Tensor, list[Any], list[Any]]  # whether to go on, the variables, and the rows
Step = Callable[[Tensor, list[Any]], Results]  # of the counter and the variables


class _Bounds(NamedTuple):
    """Without a condition as input, the one that the body gives is ignored."""

    trips: Tensor | None
    go: Tensor | None

    @property
    def has_end(self) -> bool:
        """Exporters spell a loop without a count as one with the largest count."""
        return self.trips is not None and (self.trips.value is None or int(self.trips) < 2**31 - 1)


class _GrowsError(UnsupportedError):
    def __init__(self, axes: dict[int, int], example: str) -> None:
        super().__init__(f"a loop variable grows, {example}, and the loop's end may depend on it")
        self.axes = axes  # by the position of the variable


@onnx_op("Loop")
def loop(
    trips: Tensor | None = None, go: Tensor | None = None, *given: Any, body: Body
) -> tuple[Any, ...]:
    bounds, carry = _Bounds(None if trips is None else core.reshape(trips, ()), go), list(given)
    true = core.cast(True, "bool") if go is None else core.ones_like(go)

    def step(count: Tensor, variables: list[Any]) -> Results:
        # onnxruntime gives the counter the rank that the body declares.
        count = core.reshape(count, (1,)) if body.has_vector_counter else count
        again, *results = body(count, true, *variables)
        rows = only_tensors(results[len(carry) :])
        declared = body.output_sizes[1 + len(carry) :]
        return truth(again), results[: len(carry)], list(map(_as_declared, rows, declared))

    def unrolled(most: int) -> tuple[Any, ...]:
        last, rows = _unrolled(bounds, carry, step, most)
        if not rows and body.output_count > 1 + len(carry):  # only tracing tells the rows' types
            return _rolled(bounds, carry, step)
        return (*last, *(core.stack(column) for column in zip(*rows, strict=True)))

    leaves = [x for x in tree.leaves([trips, go, carry]) if x is not None]
    if body.is_concrete and all(isinstance(x, Tensor) and x.value is not None for x in leaves):
        return unrolled(limits.LOOP_STEPS)
    try:
        return _rolled(bounds, carry, _keeping_shapes(step))
    except UnsupportedError as refusal:
        try:
            if trips is None or int(trips) <= _MOST_UNROLLED or go is not None:
                return unrolled(_MOST_UNROLLED)
        except (UndecidedError, LimitError):
            pass
        if isinstance(refusal, _GrowsError):
            return _buffered(bounds, carry, step, refusal)
        raise


def _as_declared(y: Tensor, declared: tuple[Any, ...]) -> Tensor:
    """A row such as x[i : i + 1] can be stacked only once its size is known to be fixed."""
    if len(declared) != y.ndim:
        return y
    pairs = zip(y.shape, declared, strict=True)
    return core.reshape(y, [b if type(b) is int and type(a) is not int else a for a, b in pairs])


def _always_goes_on(carry: list[Any], step: Step) -> bool:
    """Whether the step's condition is true for any counter and any values of these shapes."""
    with Scope(detached=True), suppress(Error):
        count, *variables = map(placeholder, [core.cast(0, "int64"), *only_tensors(carry)])
        again, results, _ = step(count, variables)
        pairs = zip(only_tensors(results), carry, strict=True)
        return bool(again.value) and all(dims.same_shape(a.shape, b.shape) for a, b in pairs)
    return False


def _unrolled(
    bounds: _Bounds, carry: list[Any], step: Step, most: int
) -> tuple[list[Any], list[list[Tensor]]]:
    (trips, go), rows = bounds, list[list[Tensor]]()
    while (trips is None or len(rows) < int(trips)) and (go is None or bool(go)):
        if len(rows) >= most:
            raise too_many_steps()
        is_doubtful = len(rows) == _MOST_UNROLLED and (trips is None or int(trips) > most)
        if is_doubtful and (go is None or _always_goes_on(carry, step)):
            raise too_many_steps()
        again, carry, row = step(core.cast(len(rows), "int64"), carry)
        go = None if go is None else again
        rows.append(row)
    return carry, rows


def _keeping_shapes(step: Step) -> Step:
    """The step, which raises if a variable does or may grow along one axis.

    A traced loop takes other unknown sizes to stay as they were, and checks that at run time.
    """

    def checked(count: Tensor, variables: list[Any]) -> Results:
        again, new, rows = step(count, variables)
        axes, example = {}, ""
        for position, (x, y) in enumerate(zip(variables, new, strict=True)):
            if not isinstance(x, Tensor) or not isinstance(y, Tensor) or x.ndim != y.ndim:
                continue
            is_joined = y.equation is not None and y.equation.primitive in (CONCAT, COND)
            changed = [
                axis
                for axis, (a, b) in enumerate(zip(x.shape, y.shape, strict=True))
                if dims.differ(a, b) or (not dims.same(a, b) and (is_joined or dims.same(a, 0)))
            ]
            if len(changed) == 1:
                axes[position], example = changed[0], f"from {x.describe()} to {y.describe()}"
        if axes:
            raise _GrowsError(axes, example)
        return again, new, rows

    return checked


def _rolled(bounds: _Bounds, carry: list[Any], step: Step) -> tuple[Any, ...]:
    """A sequence that starts empty and is only appended to becomes one more stacked result."""
    trips, go = bounds
    appends = [isinstance(x, list) and not x for x in carry]

    def tensors(values: Sequence[Any]) -> list[Tensor]:
        return only_tensors([x for x, skip in zip(values, appends, strict=True) if not skip])

    def merged(variables: Sequence[Tensor], sequences: Sequence[Any]) -> list[Any]:
        rest, others = iter(variables), iter(sequences)
        return [next(others if is_sequence else rest) for is_sequence in appends]

    def traced(state: list[Tensor]) -> Results:
        count, starts = state[0], [Appended() for _ in range(sum(appends))]
        again, new, rows = step(count, merged(state[1:], starts))
        added = list(map(_stacked, compress(new, appends), starts))
        return again, [count + 1, *tensors(new)], [*added, *rows]

    def bounded(state: list[Tensor]) -> Results:
        again, state, rows = traced(state)
        return going(again, state[0]), state, rows

    def going(test: Tensor | None, count: Tensor) -> Tensor:
        test = truth(True if go is None else test)
        return test if trips is None else test & (count < trips)

    def never_stops() -> bool:
        with Scope() as scope:
            again = traced(list(map(placeholder, state)))[0]
            scope.take_effects()
        return again.value is not None and bool(again.value)

    state = [core.cast(0, "int64"), *tensors(carry)]
    if trips is not None and (go is None or never_stops()):
        length = core.maximum(trips, 0)
        length = length if go is None else core.where(truth(go), length, 0)
        state, rows = core.scan(lambda state, _: traced(state)[1:], state, length=length)
    else:
        state, rows = core.while_loop(bounded, going(go, state[0]), state)
    sequences = [_as_sequence(stack) for stack in rows[: sum(appends)]]
    return (*merged(state[1:], sequences), *rows[sum(appends) :])


def _stacked(sequence: Any, start: Appended) -> Tensor:
    if not (isinstance(sequence, Appended) and sequence.origin is start.origin and sequence.items):
        raise UnsupportedError("its body does more to a sequence than append to it")
    if not all(dims.same_shape(x.shape, sequence.items[0].shape) for x in sequence.items):
        raise UnsupportedError("its body appends tensors of several shapes to one sequence")
    return core.stack(sequence.items)


def _as_sequence(stack: Tensor) -> list[Tensor] | Pieces:
    trips, each, *shape = stack.shape
    items = core.reshape(stack, (trips * each, *shape))
    return list(core.unstack(items)) if isinstance(trips, int) else Pieces(items, 0, None)


def _buffered(
    bounds: _Bounds, carry: list[Any], step: Step, growth: _GrowsError
) -> tuple[Any, ...]:
    """Each growing variable is a buffer and a length.

    A first loop finds how large the buffers must be, with zeros in those variables. If their real
    contents make them grow further, the second loop fails at run time.
    """
    count, axes = len(carry), growth.axes

    def resized(
        values: Sequence[Any], sizes: Sequence[Any], how: Callable[..., Tensor]
    ) -> list[Any]:
        given = dict(zip(axes, map(core.as_size, sizes), strict=True))
        return [how(x, axes[k], given[k]) if k in axes else x for k, x in enumerate(values)]

    def lengths(values: Sequence[Any]) -> list[Tensor]:
        return [core.cast(values[k].shape[axis], "int64") for k, axis in axes.items()]

    def measure(counter: Tensor, state: list[Any]) -> Results:
        sizes, peaks = state[count : count + len(axes)], state[count + len(axes) :]
        with Scope() as scope:
            variables = resized(state[:count], sizes, _zeros)
            again, new, _ = step(counter, variables)
            ends = [again, *(y for k, y in enumerate(new) if k not in axes and core.is_array(y))]
            read = {x for equation in scope.collect(ends)[0] for x in equation.inputs}
        if not bounds.has_end and not read.isdisjoint(variables[k] for k in axes):
            raise growth  # on zeros, it might never end
        kept = [state[k] if k in axes else y for k, y in enumerate(new)]
        return again, [*kept, *lengths(new), *map(core.maximum, peaks, lengths(new))], []

    measured = _rolled(bounds, [*carry, *lengths(carry), *lengths(carry)], measure)
    capacities = list(map(core.as_size, measured[count + len(axes) :]))

    def fill(counter: Tensor, state: list[Any]) -> Results:
        again, new, rows = step(counter, resized(state[:count], state[count:], _first))
        return again, [*resized(new, capacities, _padded), *lengths(new)], rows

    results = _rolled(bounds, [*resized(carry, capacities, _padded), *lengths(carry)], fill)
    last = resized(results[:count], results[count : count + len(axes)], _first)
    return (*last, *results[count + len(axes) :])


def _zeros(x: Tensor, axis: int, size: dims.Size) -> Tensor:
    return core.zeros(core.replace_at(x.shape, axis, size), x.dtype)


def _first(x: Tensor, axis: int, size: dims.Size) -> Tensor:
    return core.slice_axis(x, axis, 0, size)


def _padded(x: Tensor, axis: int, size: dims.Size) -> Tensor:
    return core.pad(x, core.replace_at([(0, 0)] * x.ndim, axis, (0, size - x.shape[axis])))
