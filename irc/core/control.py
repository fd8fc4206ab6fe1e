"""Control flow that depends on data: `cond`, `scan` and `while_loop`, on flat lists of tensors.

Each traces its Python functions into closed graphs, and passes on what they capture as operands.
A symbolic loop also stacks the carry that each step starts with. That is the tape of its gradient;
where nothing reads it, `irc.transforms.optimize` removes it.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from irc import dims, dtypes, limits
from irc.core.graph import Graph, close, collect, execute, is_newer, placeholder, replay
from irc.core.primitive import Emitter, Primitive, Wire, with_weakness
from irc.core.primitives.convert import asarray, cast, result_type
from irc.core.primitives.shapes import as_size, reshape
from irc.core.tensor import Array, NDArray, Tensor, Type, next_serial
from irc.dims import Shape, Size
from irc.dtypes import DType
from irc.errors import ArgumentError, LimitError, RaisedError, UnsupportedError

Tensors = Sequence[Array]


def truth(x: Array) -> Array:
    """A value as a 0-d bool tensor."""
    x = asarray(x)
    if any(dims.differ(size, 1) for size in x.shape):
        raise ArgumentError(
            f"a condition must have one element, got a {x.describe()} array: "
            "reduce it with .any() or .all(), or use F.where"
        )
    return reshape(cast(x, dtypes.BOOL), ())


def _traced_already(*_: Any, **__: Any) -> NoReturn:
    raise AssertionError("control flow is applied through cond, scan and while_loop")


def _rebuild_cond(test: Tensor, *operands: Tensor, branches: tuple[Graph, Graph]) -> list[Array]:
    return cond(test, lambda: replay(branches[0], operands), lambda: replay(branches[1], operands))


COND = Primitive(
    "CoreCond",
    kernel=lambda test, *operands, branches: execute(branches[0 if test else 1], operands),
    infer=_traced_already,
    multiple=True,
    rebuild=_rebuild_cond,
)


def cond(
    test: Array, if_true: Callable[[], Tensors], if_false: Callable[[], Tensors]
) -> list[Array]:
    test = truth(test)
    if test.value is not None:
        return list(map(asarray, (if_true if test.value else if_false)()))
    since = next_serial()
    return merge(test, if_true(), if_false(), since)


def merge(test: Tensor, first: Tensors, second: Tensors, since: int) -> list[Array]:
    """The results of two branches, computed after the serial `since`, chosen by a symbolic test."""
    pairs = [(asarray(a), asarray(b)) for a, b in zip(first, second, strict=True)]
    minted: dict[Any, Size] = {}

    def common(a: Size, b: Size) -> Size:
        if dims.same(a, b) and not is_newer(a, since):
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
    _, captures = collect(sides[0] + sides[1], since)
    branches = tuple(close(captures, side, since)[0] for side in sides)
    results = COND.record([test, *captures], {"branches": branches}, types)
    for result, (a, b) in zip(results, pairs, strict=True):
        result.weak = a.weak and b.weak
    return results


def _fail_kernel(test: NDArray, *, message: str, dtype: DType, shape: Shape) -> NoReturn:
    raise RaisedError(message)


def _lower_fail(emit: Emitter, test: Wire, *, message: str, dtype: DType, shape: Shape) -> Wire:
    # ONNX cannot raise, but a runtime stops at an index out of range and prints the node's name.
    beyond = emit("Add", emit.cast(test, dtypes.INT64), emit.int64(1))
    stopped = emit("Gather", emit.constant([0], dtype), beyond, axis=0, name=message)
    return emit("Expand", stopped, emit.int64(shape))


FAIL: Primitive = Primitive(
    "CoreFail",
    kernel=_fail_kernel,
    infer=lambda test, *, message, dtype, shape: Type(dtype, shape),
    lower=_lower_fail,
)


def _stacked(rows: list[list[NDArray]], body: Graph, shapes: Sequence[Shape]) -> list[NDArray]:
    types = body.outputs[len(body.outputs) - len(shapes) :]
    return [
        np.stack([row[k] for row in rows]) if rows else np.zeros((0, *shape), like.dtype)
        for k, (like, shape) in enumerate(zip(types, shapes, strict=True))
    ]


def _scan_kernel(
    *operands: NDArray,
    body: Graph,
    carried: int,
    scanned: int,
    length: int,
    reverse: bool,
    rows: Sequence[Shape],
) -> list[NDArray]:
    carry, xs = list(operands[:carried]), operands[carried : carried + scanned]
    if any(len(x) != length for x in xs):
        raise ArgumentError(f"cannot scan {length} rows of the shapes {[x.shape for x in xs]}")
    stacked = []
    for t in reversed(range(length)) if reverse else range(length):
        results = execute(body, [*carry, *(x[t, ...] for x in xs), *operands[carried + scanned :]])
        carry = results[:carried]
        stacked.append(results[carried:])
    return carry + _stacked(stacked[::-1] if reverse else stacked, body, rows)


def _rebuild_scan(
    *operands: Tensor,
    body: Graph,
    carried: int,
    scanned: int,
    length: Size,
    reverse: bool,
    rows: Any,
) -> list[Array]:
    def step(carry: Tensors, row: Tensors) -> tuple[Tensors, Tensors]:
        results = replay(body, [*carry, *row, *operands[carried + scanned :]])
        return results[:carried], results[carried:]

    xs = operands[carried : carried + scanned]
    carry, ys = scan(step, operands[:carried], xs, length=length, reverse=reverse)
    return carry + ys


# body(*carry, *row, *captures) -> (*carry, *ys); `rows` holds the shape of each y.
SCAN = Primitive(
    "CoreScan", kernel=_scan_kernel, infer=_traced_already, multiple=True, rebuild=_rebuild_scan
)


def _settled(new: Tensors, old: Sequence[Tensor]) -> list[Tensor]:
    """A step's new carry, in exactly the types of the old one."""
    settled = []
    for after, before in zip(map(asarray, new), old, strict=True):
        if after.weak and not after.ndim:
            after = with_weakness(cast(after, result_type(after, before)), True)
        if after.dtype != before.dtype or dims.shapes_differ(after.shape, before.shape):
            raise UnsupportedError(
                f"a loop variable changes from {before.describe()} to {after.describe()}; "
                "in a loop that is not unrolled it must keep its dtype and shape"
            )
        settled.append(reshape(after, before.shape))
    return settled


def _row_shapes(ys: Sequence[Tensor], since: int) -> tuple[Shape, ...]:
    if any(is_newer(size, since) for y in ys for size in y.shape):
        raise UnsupportedError("a loop cannot stack values whose size depends on each step's data")
    return tuple(y.shape for y in ys)


def _with_tape(ys: list[Tensor], carry: Sequence[Tensor]) -> list[Tensor]:
    present = set(ys)
    return ys + [x for x in carry if x not in present]


def scan(
    step: Callable[[list[Array], list[Array]], tuple[Tensors, Tensors]],
    carry: Tensors,
    xs: Tensors = (),
    *,
    length: Size | None = None,
    reverse: bool = False,
) -> tuple[list[Array], list[Array]]:
    """Run `carry, ys = step(carry, row)` over the rows of `xs`; give the last carry and all ys.

    With `reverse` the rows are visited from the last, and ys stay in the order of the rows.
    """
    carry, xs = list(map(asarray, carry)), list(map(asarray, xs))
    length = xs[0].shape[0] if length is None else as_size(length)
    since = next_serial()
    state = list(map(placeholder, carry))
    row = [placeholder(Type(x.dtype, x.shape[1:])) for x in xs]
    new, given = step(list(state), list(row))
    new, ys = _settled(new, state), list(map(asarray, given))
    body, captures = close([*state, *row], [*new, *ys], since)
    operands = [*carry, *xs, *captures]
    params = {"carried": len(carry), "scanned": len(xs), "length": length, "reverse": reverse}
    rows = _row_shapes(ys, since)
    if _all_concrete(operands, (length, *(size for shape in rows for size in shape))):
        results = _run(SCAN, operands, body=body, rows=rows, **params)
    else:
        stacked = _with_tape(ys, state)
        body.outputs = [*new, *stacked]
        types = [x.type for x in carry] + [Type(y.dtype, (length, *y.shape)) for y in stacked]
        params |= {"body": body, "rows": _row_shapes(stacked, since)}
        results = SCAN.record(operands, params, types)
    return results[: len(carry)], results[len(carry) : len(carry) + len(ys)]


def _all_concrete(operands: Sequence[Tensor], sizes: Shape) -> bool:
    return all(x.value is not None for x in operands) and dims.is_static(sizes)


def _run(primitive: Primitive, operands: Sequence[Tensor], **params: Any) -> list[Tensor]:
    return list(map(asarray, primitive.run([x.concrete() for x in operands], params)))


def too_many_steps() -> LimitError:
    return LimitError(
        f"a loop did not end within {limits.LOOP_STEPS:,} steps; "
        "raise the limit with --max-loop-steps or irc.limits.LOOP_STEPS"
    )


def _while_kernel(
    go: NDArray, *operands: NDArray, body: Graph, carried: int, rows: Sequence[Shape], padded: bool
) -> list[NDArray]:
    carry, stacked, steps = list(operands[:carried]), [], 0
    while go:
        if (steps := steps + 1) > limits.LOOP_STEPS:
            raise too_many_steps()
        go, *results = execute(body, [*carry, *operands[carried:]])
        carry = results[:carried]
        if rows:
            stacked.append(results[carried:])
    return carry + _stacked(stacked, body, rows)


def _rebuild_while(
    go: Tensor, *operands: Tensor, body: Graph, carried: int, rows: Any, padded: bool
) -> list[Array]:
    def step(carry: Tensors) -> tuple[Array, Tensors, Tensors]:
        again, *results = replay(body, [*carry, *operands[carried:]])
        return again, results[:carried], results[carried:]

    carry, ys = while_loop(step, go, operands[:carried], padded=padded)
    return carry + ys


# body(*carry, *captures) -> (go on, *carry, *ys). The operands are (go, *carry, *captures).
WHILE = Primitive(
    "CoreWhile", kernel=_while_kernel, infer=_traced_already, multiple=True, rebuild=_rebuild_while
)


def is_step_mark(y: Tensor) -> bool:
    """Whether a y is the constant True, whose stack marks the steps that really ran."""
    return y.value is not None and y.dtype == dtypes.BOOL and not y.ndim and bool(y.value)


def while_loop(
    step: Callable[[list[Array]], tuple[Array, Tensors, Tensors]],
    go: Array,
    carry: Tensors,
    *,
    padded: bool = False,
) -> tuple[list[Array], list[Array]]:
    """Run `go, carry, ys = step(carry)` while `go` holds; give the last carry and all ys.

    Under vmap, examples may stop at different steps. `padded` says that whoever reads the ys
    expects zero rows after an example's last step; otherwise that is refused.
    """
    go, carry = truth(go), list(map(asarray, carry))
    since = next_serial()
    state = list(map(placeholder, carry))
    again, new, given = step(list(state))
    head, ys = [truth(again), *_settled(new, state)], list(map(asarray, given))
    body, captures = close(state, [*head, *ys], since)
    operands, rows = [go, *carry, *captures], _row_shapes(ys, since)
    params: dict[str, Any] = {"body": body, "carried": len(carry), "padded": padded or not ys}
    if _all_concrete(operands, tuple(size for shape in rows for size in shape)):
        results = _run(WHILE, operands, rows=rows, **params)
    else:
        stacked = _with_tape(ys, state) + [asarray(np.True_)] * (not any(map(is_step_mark, ys)))
        body.outputs = head + stacked
        trips = dims.fresh()
        types = [x.type for x in carry] + [Type(y.dtype, (trips, *y.shape)) for y in stacked]
        results = WHILE.record(operands, params | {"rows": _row_shapes(stacked, since)}, types)
    return results[: len(carry)], results[len(carry) : len(carry) + len(ys)]
