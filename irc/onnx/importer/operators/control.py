"""If and Scan."""

from collections.abc import Sequence
from typing import Any

from irc import core, dims
from irc.core import Array
from irc.core.control import truth
from irc.errors import ArgumentError
from irc.onnx.importer.operators.sequences import only_tensors
from irc.onnx.importer.registry import Body, onnx_op

Step = tuple[list[Array], list[Array]]


@onnx_op("If")
def if_(test: Array, *, then_branch: Body, else_branch: Body) -> tuple[Any, ...]:
    if (test := truth(test)).value is not None:
        return tuple((then_branch if test.value else else_branch)())
    return tuple(
        core.cond(test, lambda: only_tensors(then_branch()), lambda: only_tensors(else_branch()))
    )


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
        results = only_tensors(body(*carry, *row))
        return results[:carried], results[carried:]

    xs = [
        core.flip(core.moveaxis(x, axis, 0), (0,) if backwards else ())
        for x, axis, backwards in _with(inputs[carried:], scan_input_axes, scan_input_directions)
    ]
    if any(dims.differ(x.shape[0], xs[0].shape[0]) for x in xs):
        raise ArgumentError(f"its scanned inputs differ in length: {[x.shape[0] for x in xs]}")
    carry, ys = core.scan(step, inputs[:carried], xs)
    ys = [
        core.moveaxis(core.flip(y, (0,) if backwards else ()), 0, axis)
        for y, axis, backwards in _with(ys, scan_output_axes, scan_output_directions)
    ]
    return (*carry, *ys)


def _with(arrays: Sequence[Array], axes: Any, directions: Any) -> Any:
    zeros = (0,) * len(arrays)
    return zip(arrays, axes or zeros, directions or zeros, strict=True)
