"""What `scan` and `while_loop` share. A body gives its new carry, and then the rows to stack.

A symbolic loop also stacks the carry that each step starts with. That is the tape of its gradient;
where nothing reads it, `irc.transforms.optimize` removes it.
"""

from collections.abc import Sequence

import numpy as np

from irc import dims
from irc.core.control.protocol import Batched, Mask, Params, Pruned, Used, chosen
from irc.core.graph import Graph
from irc.core.primitive import with_weakness
from irc.core.primitives.convert import asarray, cast, result_type
from irc.core.primitives.shapes import reshape, swapaxes
from irc.core.repeats import Repeat
from irc.core.scope import Scope
from irc.core.tensor import Array, NDArray, Tensor
from irc.dims import Shape, Size
from irc.errors import UnsupportedError


def stacked_rows(rows: list[list[NDArray]], body: Graph, shapes: Sequence[Shape]) -> list[NDArray]:
    types = body.outputs[len(body.outputs) - len(shapes) :]
    return [
        np.stack([row[k] for row in rows]) if rows else np.zeros((0, *shape), like.dtype)
        for k, (like, shape) in enumerate(zip(types, shapes, strict=True))
    ]


def settled(new: Sequence[Array], old: Sequence[Tensor]) -> list[Tensor]:
    """A step's new carry, in exactly the types of the old one."""
    carry = []
    for after, before in zip(map(asarray, new), old, strict=True):
        if after.weak and not after.ndim:
            after = with_weakness(cast(after, result_type(after, before)), True)
        if after.dtype != before.dtype or dims.shapes_differ(after.shape, before.shape):
            raise UnsupportedError(
                f"a loop variable changes from {before.describe()} to {after.describe()}; "
                "in a loop that is not unrolled it must keep its dtype and shape"
            )
        carry.append(reshape(after, before.shape))
    return carry


def with_step_index(
    repeat: Repeat, first: list[Tensor], old: list[Tensor], new: list[Tensor]
) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
    """The carry at the start, before a step and after it, with the step's index if that is used."""
    if not repeat.is_used or repeat.index is None:
        return first, old, new
    return [*first, asarray(np.int64(0))], [*old, repeat.index], [*new, repeat.index + 1]


def row_shapes(ys: Sequence[Tensor], scope: Scope) -> tuple[Shape, ...]:
    if any(scope.defines(size) for y in ys for size in y.shape):
        raise UnsupportedError("a loop cannot stack values whose size depends on each step's data")
    return tuple(y.shape for y in ys)


def with_tape(ys: list[Tensor], carry: Sequence[Tensor]) -> list[Tensor]:
    present = set(ys)
    return ys + [x for x in carry if x not in present]


def are_known(operands: Sequence[Tensor], shapes: Sequence[Shape]) -> bool:
    return all(x.value is not None for x in operands) and all(map(dims.is_static, shapes))


def live_in_loop(used: Used, params: Params, read: Mask, tests: Mask) -> tuple[Mask, Mask]:
    """A carry stays if its result is read, or if a step reads it for one that stays.

    `tests` has an item for each operand and each of the body's outputs that comes before the carry.
    """
    carried = params["carried"]
    while True:
        inputs = used(params["body"], tests + read)
        carry = [a or b for a, b in zip(inputs[:carried], read, strict=False)]
        if carry == read[:carried]:
            return tests + carry + inputs[carried:], read
        read = carry + read[carried:]


def narrowed_loop(
    pruned: Pruned, params: Params, operands: Mask, results: Mask, tests: Mask
) -> Params:
    carried = params["carried"]
    return params | {
        "body": pruned(params["body"], operands[len(tests) :], tests + results),
        "carried": sum(results[:carried]),
        "rows": tuple(chosen(params["rows"], results[carried:])),
    }


def mapped_outputs(body: Graph, args: Sequence[Batched], carried: int, skip: int) -> Mask:
    """Which of the body's outputs come to depend on a mapped input, over any number of steps."""
    flags = [x.is_mapped for x in args]
    while True:
        reached = set(chosen(body.inputs, flags))
        for equation, results in zip(body.equations, body.results, strict=True):
            if not reached.isdisjoint(equation.inputs):
                reached.update(results)
        outputs = [y in reached for y in body.outputs]
        carries = [a or b for a, b in zip(flags, outputs[skip : skip + carried], strict=False)]
        if carries == flags[:carried]:
            return [*outputs[:skip], *carries, *outputs[skip + carried :]]
        flags[:carried] = carries


def mapped_as(values: Sequence[Batched], flags: Mask, size: Size) -> list[Tensor]:
    return [x.stacked(size) if on else x.tensor for x, on in zip(values, flags, strict=False)]


def batched_results(carry: list[Tensor], ys: list[Tensor], flags: Mask) -> list[Batched]:
    pairs = zip(ys, flags[len(carry) :], strict=True)
    return list(map(Batched, carry + [swapaxes(y, 0, 1) if on else y for y, on in pairs], flags))
