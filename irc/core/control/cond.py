"""A branch on data, and the failure that a branch may end in."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NoReturn

from irc import dims, dtypes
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
    applied,
    chosen,
    spread,
)
from irc.core.effects import Effect
from irc.core.graph import Graph, Value, execute, replay
from irc.core.primitive import Emitter, Primitive, Wire, made_by
from irc.core.primitives.convert import asarray, cast, result_type
from irc.core.primitives.elementwise import logical_not, stop_gradient, where
from irc.core.primitives.indexing import take
from irc.core.primitives.reductions import argmax, reduce_all, reduce_any, reduce_sum
from irc.core.primitives.shapes import arange, expand_dims, full_like, reshape
from irc.core.scope import Scope
from irc.core.tensor import Array, Equation, NDArray, Tensor, Type
from irc.dims import Shape, Size
from irc.dtypes import DType
from irc.errors import ArgumentError, RaisedError, UnsupportedError

Branch = Callable[[], Sequence[Array]]
BranchEffects = tuple[Sequence[Equation], Sequence[Equation]]


def truth(x: Array) -> Tensor:
    """A value as a 0-d bool tensor."""
    x = asarray(x)
    if any(dims.differ(size, 1) for size in x.shape):
        raise ArgumentError(
            f"a condition must have one element, got a {x.describe()} array: "
            "reduce it with .any() or .all(), or use F.where"
        )
    return reshape(cast(x, dtypes.BOOL), ())


def cond(test: Array, if_true: Branch, if_false: Branch) -> list[Array]:
    test = truth(test)
    if test.value is not None:
        return list(map(asarray, (if_true if test.value else if_false)()))
    with Scope() as scope:
        first, effects = if_true(), scope.take_effects()
        return merge(test, first, if_false(), scope, (effects, scope.take_effects()))


def merge(
    test: Tensor,
    first: Sequence[Array],
    second: Sequence[Array],
    scope: Scope,
    effects: BranchEffects = ((), ()),
) -> list[Tensor]:
    """The results of two branches, both traced in the scope, chosen by a symbolic test."""
    pairs = [(asarray(a), asarray(b)) for a, b in zip(first, second, strict=True)]
    minted: dict[Hashable, Size] = {}

    def common(a: Size, b: Size) -> Size:
        if dims.same(a, b) and not scope.defines(a):
            return a
        return minted.setdefault(tuple(getattr(n, "key", n) for n in (a, b)), dims.fresh())

    types = []
    for a, b in pairs:
        if a.ndim != b.ndim:
            raise UnsupportedError(
                f"the branches of a condition that depends on data give {a.describe()} and "
                f"{b.describe()}; their ranks must agree"
            )
        types.append(Type(result_type(a, b), tuple(map(common, a.shape, b.shape))))
    sides = [
        [x if x.dtype == t.dtype else cast(x, t.dtype) for x, t in zip(side, types, strict=True)]
        for side in ([a for a, _ in pairs], [b for _, b in pairs])
    ]
    _, captures = scope.collect(sides[0] + sides[1], [*effects[0], *effects[1]])
    branches = tuple(
        scope.close(captures, side, own)[0] for side, own in zip(sides, effects, strict=True)
    )
    weak = [a.weak and b.weak for a, b in pairs]
    return COND.record([test, *captures], {"branches": branches}, types, weak)


def by_example(test: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """x for the examples that pass the test, and y for the others."""
    return where(expand_dims(test, range(1, x.ndim)), x, y)


def for_some(
    batcher: Batcher, graph: Graph, args: Sequence[Batched], taken: Tensor
) -> list[Tensor]:
    """A graph's results for the examples in `taken`, of which there must be one.

    The others run on a copy of such an example: on their own values the graph could fail, never
    end, or make a NaN that a zero cotangent would not stop.
    """
    source = where(taken, arange(batcher.size), argmax(cast(taken, "int32"), 0))

    def copied(x: Tensor) -> Batched:
        return Batched(by_example(taken, x, take(stop_gradient(x), source)), True)

    return batcher.stacked(graph, [copied(x.tensor) if x.is_mapped else x for x in args])


class _Cond(HigherOrder):
    """The operands are (test, *captures), and both `branches` take all the captures."""

    def regions(self, params: Params) -> Sequence[Graph]:
        return params["branches"]

    def execute(self, arrays: Sequence[NDArray], params: Params) -> list[NDArray]:
        return execute(params["branches"][0 if arrays[0] else 1], arrays[1:])

    def walk(self, walker: Walker[Value], inputs: Sequence[Value], params: Params) -> list[Value]:
        (test,), branches = walker.packed(inputs[:1]), params["branches"]
        if test.value is not None:
            return walker.run(branches[0 if test.value else 1], inputs[1:])
        sides = (partial(walker.region, branch, (), inputs[1:]) for branch in branches)
        return walker.unpacked(cond(test, *sides), branches[0].outputs)

    def live(self, used: Used, equation: Equation, read: Mask) -> tuple[Mask, Mask]:
        first, second = (used(branch, read) for branch in equation.params["branches"])
        return [True, *(a or b for a, b in zip(first, second, strict=True))], read

    def narrowed(self, pruned: Pruned, params: Params, operands: Mask, results: Mask) -> Params:
        return {"branches": tuple(pruned(b, operands[1:], results) for b in params["branches"])}

    def map(self, batcher: Batcher, inputs: list[Batched], params: Params) -> list[Batched]:
        (test, is_mapped), *args = inputs
        first, second = params["branches"]
        all_first, all_second = (partial(batcher.stacked, side, args) for side in (first, second))
        if not is_mapped:
            return all_mapped(cond(test, all_first, all_second))

        def mixed() -> list[Tensor]:
            xs = for_some(batcher, first, args, test)
            pairs = list(zip(xs, for_some(batcher, second, args, logical_not(test)), strict=True))
            if any(dims.shapes_differ(x.shape, y.shape) for x, y in pairs):
                raise UnsupportedError("vmap cannot stack branches whose results differ in shape")
            return [by_example(test, x, reshape(y, x.shape)) for x, y in pairs]

        def not_all() -> list[Tensor]:
            return cond(reduce_any(test), mixed, all_second)

        return all_mapped(cond(reduce_all(test), all_first, not_all))

    def reverse(
        self, sweep: Sweep, equation: Equation, douts: Cotangents, wanted: Mask
    ) -> Cotangents:
        """A branch for a branch, which computes its inner values again."""
        test, *operands = equation.inputs
        varied = chosen(operands, wanted[1:])

        def branch(graph: Graph) -> list[Tensor]:
            failing = [made_by(y, FAIL) for y in graph.outputs]
            if not any(failing):
                return sweep.vjp(applied(graph), operands, douts, wanted[1:])
            # A branch that raises must not pass for one whose gradient is zero.
            failure = reduce_sum(replay(graph, operands)[failing.index(True)])
            return [full_like(x, failure) for x in varied]

        results = cond(test, *(partial(branch, graph) for graph in equation.params["branches"]))
        shaped = [reshape(dx, x.shape) for dx, x in zip(results, varied, strict=True)]
        return [None, *spread(shaped, wanted[1:])]

    def emit(self, emit: ControlEmitter, wires: Sequence[Wire], params: Params) -> list[Wire]:
        return emit.branch(wires[0], params["branches"], wires[1:])

    def save(self, writer: Writer, inputs: Sequence[Tensor], params: Params) -> Any:
        branches = [writer.function(branch, inputs[1:]) for branch in params["branches"]]
        return writer.call(writer.call("Switch", inputs[0], *branches))


COND = _Cond("CoreCond")


def _fail_kernel(test: NDArray, *, message: str, dtype: DType, shape: Shape) -> NoReturn:
    raise RaisedError(message)


def _lower_fail(emit: Emitter, test: Wire, *, message: str, dtype: DType, shape: Shape) -> Wire:
    # ONNX cannot raise, but a runtime stops at an index out of range and prints the node's name.
    beyond = emit("Add", emit.cast(test, dtypes.INT64), emit.int64(1))
    stopped = emit("Gather", emit.constant([0], dtype), beyond, axis=0, name=message)
    return emit("Expand", stopped, emit.int64(shape))


def _batch_fail(test: Tensor, *, message: str, dtype: DType, shape: Shape) -> Tensor:
    return FAIL(reduce_any(test), message=message, dtype=dtype, shape=(test.shape[0], *shape))


FAIL: Primitive = Primitive(
    "CoreFail",
    kernel=_fail_kernel,
    infer=lambda test, *, message, dtype, shape: Type(dtype, shape),
    lower=_lower_fail,
    batch=_batch_fail,
    effect=Effect.CHECK,
)
