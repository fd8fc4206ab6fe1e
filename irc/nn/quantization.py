"""Linear quantization: the level of x is round(x / scale) + zero_point, held within a range."""

from typing import NamedTuple

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.dtypes import DType


def lined_up(parameter: Tensor, x: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """A scale or a zero point, for the tensor, an axis or blocks of one, broadcastable to x."""
    if all(isinstance(size, int) and size == 1 for size in parameter.shape):
        return core.reshape(parameter, ())
    axis = core.normalize_axis(axis, x.ndim)
    if block_size:
        return core.take(parameter, core.arange(x.shape[axis]) // block_size, axis)
    return core.reshape(parameter, (x.shape[axis],) + (1,) * (x.ndim - axis - 1))


def nearest_level(
    steps: Tensor, zero_point: Tensor | int, lowest: float, highest: float, *, ties: str = "even"
) -> Tensor:
    """As floats, the level that lies `steps` above the zero point. Ties go to "even" or "up"."""
    whole = core.round_even(steps) if ties == "even" else core.floor(steps + 0.5)
    return core.clip(core.widen(whole) + zero_point, lowest, highest)


def quantize(steps: Tensor, zero_point: Tensor | int, dtype: DType) -> Tensor:
    """x / scale as the levels of an integer dtype."""
    level = nearest_level(steps, zero_point, dtypes.lowest(dtype), dtypes.highest(dtype))
    return core.cast(level, dtype)


def straight_through(levels: Tensor, steps: Tensor, is_inside: Tensor) -> Tensor:
    """The levels as floats, with the gradient of `steps` where those are inside the range."""
    passing = core.where(is_inside, steps, 0)
    return core.cast(levels, steps.dtype) + (passing - core.stop_gradient(passing))


def centered(levels: Tensor, zero_point: Tensor | int) -> Tensor:
    """The steps above the zero point: int32 for integers, and float32 for floats."""
    dtype = dtypes.FLOAT32 if dtypes.is_float(dtypes.carrier(levels.dtype)) else dtypes.INT32
    wide = core.cast(levels, dtype)
    is_zero = isinstance(zero_point, int) and zero_point == 0
    return wide if is_zero else wide - core.cast(zero_point, dtype)


def dequantize(levels: Tensor, scale: Tensor, zero_point: Tensor | int) -> Tensor:
    """The values that the levels stand for, in float32 or wider."""
    return centered(levels, zero_point) * core.widen(core.cast(scale, dtypes.carrier(scale.dtype)))


def dequantize_along(
    levels: Tensor, scale: Tensor, zero_point: Tensor | None, axis: int, block_size: int = 0
) -> Tensor:
    """`dequantize` with parameters for the whole tensor, an axis, or blocks of an axis."""
    shape = levels.shape
    if block_size and scale.ndim == levels.ndim:
        axis = core.normalize_axis(axis, levels.ndim)
        if dims.same(scale.shape[axis] * block_size, shape[axis]):  # so no scale is repeated
            blocks = core.reshape(
                levels, core.replace_at(shape, axis, scale.shape[axis], block_size)
            )
            zero = 0 if zero_point is None else _for_blocks(zero_point, axis)
            return core.reshape(dequantize(blocks, _for_blocks(scale, axis), zero), shape)
    zero = 0 if zero_point is None else lined_up(zero_point, levels, axis, block_size)
    return dequantize(levels, lined_up(scale, levels, axis, block_size), zero)


def _for_blocks(parameter: Tensor, axis: int) -> Tensor:
    return core.expand_dims(parameter, axis + 1) if parameter.ndim else parameter


def covering(x: Tensor, dtype: DType) -> tuple[Tensor, Tensor]:
    """The scale and the zero point with which an unsigned dtype covers both x and zero."""
    low, high = core.minimum(core.reduce_min(x), 0), core.maximum(core.reduce_max(x), 0)
    scale = core.where(high == low, 1, (high - low) / dtypes.highest(dtype))
    return scale, quantize(-low / scale, 0, dtype)


class Grid(NamedTuple):
    """Equal steps from low to high, for fake quantization."""

    low: Tensor
    high: Tensor
    step: Tensor
    steps: int


def grid_through_zero(low: Tensor, high: Tensor, steps: int) -> Grid:
    """The range, shifted by less than a step so that zero is a level."""
    step = (high - low) / steps
    to_zero = -low / core.where(high == low, 1, high - low) * steps
    below_zero = nearest_level(to_zero, 0, 0, steps, ties="up")
    return Grid(-below_zero * step, (steps - below_zero) * step, step, steps)


def fake_quantize(x: Tensor, grid: Grid) -> Tensor:
    """x rounded to the nearest level of the grid, in its own dtype."""
    steps = (core.widen(x) - grid.low) / core.where(grid.step == 0, 1, grid.step)
    level = nearest_level(steps, 0, 0, grid.steps, ties="up")
    return core.cast(level * grid.step + grid.low, x.dtype)
