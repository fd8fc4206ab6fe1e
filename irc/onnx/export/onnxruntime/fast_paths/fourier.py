"""Short Fourier transforms as two matrix products, which onnxruntime runs faster than its DFT."""

import math

import numpy as np

from irc import core
from irc.core import Tensor
from irc.core.primitive import Primitive
from irc.core.primitives.fourier import DFT
from irc.core.tensor import NDArray
from irc.onnx.export.emitter import OnnxEmitter
from irc.onnx.export.nodes import Wire
from irc.onnx.export.target import replaces

_LARGEST_TABLE = 2**19  # elements of the second product's constant


def _rotations(turns: NDArray) -> NDArray:
    """For (..., inputs, outputs) angles, real matrices that act on interleaved complex numbers."""
    cos, sin = np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)
    blocks = np.stack([np.stack([cos, -sin], -1), np.stack([sin, cos], -1)], -3)
    return blocks.reshape(*turns.shape[:-2], 2 * turns.shape[-2], 2 * turns.shape[-1])


def _in_two_steps(pairs: Tensor, rows: int, columns: int) -> Tensor:
    """Cooley and Tukey's split of a length of rows * columns, with the twiddles in step two."""
    signals, length = pairs.shape[0], rows * columns
    row, column = np.arange(rows), np.arange(columns)
    down = _rotations(np.outer(row, row) % rows / rows)
    frequencies = row[:, None, None] + rows * column
    across = _rotations(column[:, None] * frequencies % length / length)
    table = core.transpose(core.reshape(pairs, (signals, rows, columns, 2)), (0, 2, 1, 3))
    table = core.reshape(table, (signals * columns, 2 * rows)) @ core.cast(down, pairs.dtype)
    table = core.transpose(core.reshape(table, (signals * columns, rows, 2)), (1, 0, 2))
    table = core.reshape(table, (rows, signals, 2 * columns)) @ core.cast(across, pairs.dtype)
    table = core.transpose(core.reshape(table, (rows, signals * columns, 2)), (1, 0, 2))
    return core.reshape(table, pairs.shape)


@replaces(DFT, kinds="f")
def short_transform(emit: OnnxEmitter, primitive: Primitive, pairs: Wire) -> Wire | None:
    length = pairs.shape[1]
    if not isinstance(length, int) or not 0 < length < _LARGEST_TABLE:
        return None
    columns = max(n for n in range(1, math.isqrt(length) + 1) if length % n == 0)
    rows = length // columns
    if 4 * max(length * columns, rows * rows) > _LARGEST_TABLE:
        return None
    return emit.compose(lambda pairs: _in_two_steps(pairs, rows, columns), pairs)
