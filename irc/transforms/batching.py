"""vmap on flat lists of tensors: trace one example, then apply each equation to a whole batch.

A batched value has its batch axis first. Values that do not depend on a mapped input stay single.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from irc import core, dims
from irc.core.call import CALL, Callee
from irc.core.control import COND, FAIL, SCAN, WHILE
from irc.core.graph import Graph, interpret, is_newer, trace
from irc.core.tensor import Equation, Tensor, Type
from irc.dims import Dim, Shape, Size
from irc.errors import UnsupportedError

Flat = Callable[..., Sequence[Tensor]]


class Lane(NamedTuple):
    tensor: Tensor
    is_mapped: bool

    @property
    def shape(self) -> Shape:
        """The shape of one example."""
        return self.tensor.shape[self.is_mapped :]

    def batched(self, size: Size) -> Tensor:
        return (
            self.tensor if self.is_mapped else core.broadcast_to(self.tensor, (size, *self.shape))
        )


@dataclass(frozen=True, eq=False)
class Mapped:
    """A mapped operator stays one call, so that its own rule still gives its gradient."""

    inner: Callee
    mapped: tuple[bool, ...]

    def expand(self, *inputs: Tensor) -> list[Tensor]:
        return map_flat(self.inner.expand, inputs, self.mapped)

    def sizes(self) -> Iterator[Dim]:
        return self.inner.sizes()

    def map_sizes(self, function: Callable[[Dim], Size]) -> "Mapped":
        return Mapped(self.inner.map_sizes(function), self.mapped)


def map_lanes(function: Flat, lanes: Sequence[Lane]) -> list[Lane]:
    """Apply a function of one example to lanes, of which at least one is mapped."""
    size = _size(lanes)

    def one_example(*rows: Tensor) -> Sequence[Tensor]:
        remaining = iter(rows)
        return function(*(next(remaining) if lane.is_mapped else lane.tensor for lane in lanes))

    mapped = [lane for lane in lanes if lane.is_mapped]
    graph, captures = trace(one_example, [Type(lane.tensor.dtype, lane.shape) for lane in mapped])
    return _batch(graph, [*mapped, *_single(captures)], size)


def map_flat(function: Flat, inputs: Sequence[Tensor], mapped: Sequence[bool]) -> list[Tensor]:
    lanes = list(map(Lane, inputs, mapped))
    return [lane.batched(_size(lanes)) for lane in map_lanes(function, lanes)]


def _size(lanes: Sequence[Lane]) -> Size:
    return next(lane.tensor.shape[0] for lane in lanes if lane.is_mapped)


def _single(tensors: Sequence[Tensor]) -> list[Lane]:
    return [Lane(x, False) for x in tensors]


def _many(tensors: Sequence[Tensor]) -> list[Lane]:
    return [Lane(x, True) for x in tensors]


def _batch(graph: Graph, lanes: Sequence[Lane], size: Size) -> list[Lane]:
    def step(equation: Equation, operands: list[Lane], params: dict[str, Any]) -> list[Lane]:
        primitive, tensors = equation.primitive, [lane.tensor for lane in operands]
        if not any(lane.is_mapped for lane in operands):
            return _single(primitive.apply(tensors, params))
        if primitive in _CONTROL:
            return _CONTROL[primitive](operands, size, **params)
        return _many(_batch_equation(equation, operands, size, params))

    return interpret(graph, lanes, step, lambda x: Lane(x, False))


def _batch_equation(
    equation: Equation, lanes: list[Lane], size: Size, params: dict[str, Any]
) -> list[Tensor]:
    primitive, tensors = equation.primitive, [lane.tensor for lane in lanes]
    mapped = tuple(lane.is_mapped for lane in lanes)
    if primitive is CALL:
        return CALL.apply(tensors, {"callee": Mapped(params["callee"], mapped)})
    if primitive is FAIL:
        return [FAIL(core.reduce_any(tensors[0]), **params | {"shape": (size, *params["shape"])})]
    if any(is_newer(n, equation.serial) for y in equation.outputs for n in y.shape):
        raise UnsupportedError(
            "vmap cannot stack results whose size depends on each example's data "
            f"({primitive.name.removeprefix('Core')})"
        )
    result = NotImplemented
    if primitive.batch_some:
        result = primitive.batch_some(mapped, *tensors, **params)
    if result is NotImplemented and primitive.batch:
        result = primitive.batch(*(lane.batched(size) for lane in lanes), **params)
    if result is not NotImplemented:
        return list(result) if primitive.multiple else [result]

    def one(_: Any, rows: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        remaining = iter(rows)
        return [], primitive.apply([next(remaining) if m else x for x, m in lanes], params)

    return core.scan(one, [], [x for x, is_mapped in lanes if is_mapped], length=size)[1]


def _whole(graph: Graph, lanes: Sequence[Lane], size: Size) -> list[Tensor]:
    return [lane.batched(size) for lane in _batch(graph, lanes, size)]


def _where(test: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    return core.where(core.expand_dims(test, range(1, chosen.ndim)), chosen, other)


def _for_some(graph: Graph, lanes: Sequence[Lane], taken: Tensor, size: Size) -> list[Tensor]:
    """A graph's results for the examples in `taken`, of which there must be one.

    The others run on a copy of such an example: on their own values the graph could fail, never
    end, or make a NaN that a zero cotangent would not stop.
    """
    source = core.where(taken, core.arange(size), core.argmax(core.cast(taken, "int32"), 0))

    def copied(x: Tensor) -> Tensor:
        return _where(taken, x, core.take(core.stop_gradient(x), source))

    return _whole(graph, [Lane(copied(x) if m else x, m) for x, m in lanes], size)


def _batch_cond(lanes: list[Lane], size: Size, *, branches: tuple[Graph, Graph]) -> list[Lane]:
    (test, is_mapped), *operands = lanes
    first, second = branches
    if not is_mapped:
        sides = (lambda: _whole(first, operands, size), lambda: _whole(second, operands, size))
        return _many(core.cond(test, *sides))

    def mixed() -> list[Tensor]:
        sides = _for_some(first, operands, test, size), _for_some(second, operands, ~test, size)
        if any(dims.shapes_differ(a.shape, b.shape) for a, b in zip(*sides, strict=True)):
            raise UnsupportedError("vmap cannot stack branches whose results differ in shape")
        return [_where(test, a, core.reshape(b, a.shape)) for a, b in zip(*sides, strict=True)]

    def not_all() -> list[Tensor]:
        return core.cond(core.reduce_any(test), mixed, lambda: _whole(second, operands, size))

    return _many(core.cond(core.reduce_all(test), lambda: _whole(first, operands, size), not_all))


def _mapped_carries(body: Graph, lanes: list[Lane], carried: int, skip: int) -> list[bool]:
    """Which of the body's outputs come to depend on a mapped input, over any number of steps."""
    flags = [lane.is_mapped for lane in lanes]
    while True:
        reached = {x for x, on in zip(body.inputs, flags, strict=True) if on}
        for equation in body.equations:
            if not reached.isdisjoint(equation.inputs):
                reached.update(equation.outputs)
        outputs = [y in reached for y in body.outputs]
        carries = [a or b for a, b in zip(flags, outputs[skip : skip + carried], strict=False)]
        if carries == flags[:carried]:
            return [*outputs[:skip], *carries, *outputs[skip + carried :]]
        flags[:carried] = carries


def _as(lanes: Sequence[Lane], flags: Sequence[bool], size: Size) -> list[Tensor]:
    return [x.batched(size) if on else x.tensor for x, on in zip(lanes, flags, strict=False)]


def _loop_results(carry: list[Tensor], ys: list[Tensor], flags: list[bool]) -> list[Lane]:
    pairs = zip(ys, flags[len(carry) :], strict=True)
    return list(map(Lane, carry + [core.swapaxes(y, 0, 1) if on else y for y, on in pairs], flags))


def _batch_scan(
    lanes: list[Lane], size: Size, *, body: Graph, carried: int, scanned: int, rows: Any, **how: Any
) -> list[Lane]:
    flags = _mapped_carries(body, lanes, carried, 0)
    xs, captures = lanes[carried : carried + scanned], lanes[carried + scanned :]

    def step(carry: list[Tensor], row: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        args = [*map(Lane, carry, flags), *map(Lane, row, (x.is_mapped for x in xs)), *captures]
        results = _as(_batch(body, args, size), flags, size)
        return results[:carried], results[carried:]

    by_step = [core.swapaxes(x, 0, 1) if is_mapped else x for x, is_mapped in xs]
    return _loop_results(*core.scan(step, _as(lanes[:carried], flags, size), by_step, **how), flags)


def _batch_while(
    lanes: list[Lane], size: Size, *, body: Graph, carried: int, rows: Any, padded: bool
) -> list[Lane]:
    go, carry, captures = lanes[0], lanes[1 : 1 + carried], lanes[1 + carried :]
    stops_apart, *flags = _mapped_carries(body, lanes[1:], carried, 1)
    if not stops_apart and not go.is_mapped:

        def together(state: list[Tensor]) -> tuple[Tensor, list[Tensor], list[Tensor]]:
            again, *rest = _batch(body, [*map(Lane, state, flags), *captures], size)
            results = _as(rest, flags, size)
            return again.tensor, results[:carried], results[carried:]

        start = _as(carry, flags, size)
        return _loop_results(*core.while_loop(together, go.tensor, start, padded=padded), flags)
    if not padded:
        raise UnsupportedError("vmap cannot stack the outputs of loops that end at different steps")

    def apart(state: list[Tensor]) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        running = state[0]
        results = _for_some(body, [*_many(state[1:]), *captures], running, size)
        idle = state + [core.zeros_like(y) for y in results[len(state) :]]
        new = [_where(running, a, b) for a, b in zip(results, idle, strict=True)]
        return core.reduce_any(new[0]), new[: len(state)], new[len(state) :]

    start = [lane.batched(size) for lane in (go, *carry)]
    last, ys = core.while_loop(apart, core.reduce_any(start[0]), start, padded=True)
    return _loop_results(last[1:], ys, [True] * len(flags))


_CONTROL: dict[Any, Callable[..., list[Lane]]] = {
    COND: _batch_cond,
    SCAN: _batch_scan,
    WHILE: _batch_while,
}
