"""`core.vjp`: run a function with a tape, then apply the primitives' rule files backwards."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from minimal_runtime.tensor import NUMBERS, TAPES, Tape, Tensor, asarray, cast, map_leaves, reshape

# Takes a primitive's name, parameters, inputs, out and dout, and gives each input's gradient.
Rule = Callable[[str, dict[str, Any], Sequence[Any], Any, Any], Sequence[Any]]


def _zeros_like(x: Any) -> Any:
    if isinstance(x, Tensor):
        return Tensor(np.zeros(x.shape, x.dtype))
    return type(x)(0) if isinstance(x, NUMBERS) else None


def _pairs(result: Any, cotangent: Any) -> Iterator[tuple[Any, Any]]:
    """Each leaf of the result with its cotangent. One leaf may stand for a whole sequence."""
    if not isinstance(result, tuple | list):
        yield result, cotangent
        return
    parts = cotangent if isinstance(cotangent, tuple | list) else [cotangent] * len(result)
    for item, part in zip(result, parts, strict=True):
        yield from _pairs(item, part)


def vjp(rule: Rule, function: Callable[..., Any], primals: Any, cotangent: Any) -> Any:
    tape = Tape(set())
    found: dict[int, Tensor] = {}

    def varied(x: Any) -> Any:
        if isinstance(x, float) or (isinstance(x, Tensor) and x.dtype.kind in "fc"):
            x = cast(x, asarray(x).dtype, asarray(x).weak)  # a tensor of its own
            tape.active.add(id(x))
        return x

    def accumulate(x: Any, gradient: Any) -> None:
        if id(x) not in tape.active or gradient is None:
            return
        gradient = cast(gradient, x.dtype)
        if not gradient.ndim and x.ndim and not gradient:  # the number 0 fits any shape
            return
        gradient = reshape(gradient, x.shape)
        found[id(x)] = found[id(x)] + gradient if id(x) in found else gradient  # type: ignore[operator]

    def cotangent_of(x: Any) -> Any:
        return found[id(x)] if id(x) in found else _zeros_like(x)

    inputs = map_leaves(varied, tuple(primals))
    token = TAPES.set((*TAPES.get(), tape))
    try:
        result = function(*inputs)
    finally:
        TAPES.reset(token)
    for y, dy in _pairs(result, cotangent):
        accumulate(y, dy)
    for step in reversed(tape.applications):
        if not any(id(y) in found for y in step.outputs):
            continue
        out: Any = tuple(step.outputs) if len(step.outputs) > 1 else step.outputs[0]
        is_variadic = step.primitive == "CoreConcat"
        operands = [tuple(step.inputs)] if is_variadic else step.inputs
        dout = map_leaves(cotangent_of, out)
        gradients = rule(step.primitive, step.parameters, operands, out, dout)
        for x, dx in zip(step.inputs, gradients[0] if is_variadic else gradients, strict=False):
            accumulate(x, dx)
    return map_leaves(cotangent_of, inputs)
