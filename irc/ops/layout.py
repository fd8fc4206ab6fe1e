"""MindSpore's layouts: data formats, per-axis attributes and pad modes."""

from collections.abc import Callable, Sequence
from typing import Any

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.primitives.windows import Window
from irc.dims import Shape
from irc.errors import ArgumentError
from irc.nn.checks import checked, shaped, sizes_of
from irc.nn.precision import floating, like
from irc.ops.attributes import Converter, ints, one_of
from irc.ops.base import pullback

FORMATS = {2: one_of("NCHW", "NHWC"), 3: one_of("NCDHW", "NDHWC")}
SAME_OR_VALID = one_of("valid", "same")


def any_pad_mode(value: Any) -> str:
    """MindSpore's 3-D pools spell "pad" as "CALCULATED"."""
    return "pad" if value == "CALCULATED" else one_of("valid", "same", "pad")(value)


def per_axis(rank: int, least: int = 1, lead: tuple[int, ...] = (1, 1)) -> Converter:
    """One integer for each spatial axis, after `lead`. The input may have (1, 1) before it."""

    def convert(value: Any) -> tuple[int, ...]:
        items = ints()(value)
        if len(items) == rank + 2 and items[:2] == (1, 1):
            items = items[2:]
        return (*lead, *ints(rank, least)(items))

    return convert


def pad_widths(rank: int, least: int = 0) -> Converter:
    """Before and after each spatial axis in turn. Widths may be unknown until run time."""

    def convert(value: Any) -> Shape:
        if isinstance(value, tuple) and len(value) == 2 * rank and not dims.is_static(value):
            return value
        return ints(2 * rank, least)(value)

    return convert


def pairs(widths: Shape) -> list[Shape]:
    return list(zip(widths[::2], widths[1::2], strict=True))


def pad_list_of(sliding: Window) -> Shape:
    return tuple(width for pair in sliding.pads for width in pair)


def padded_window(sliding: Window, sizes: Shape, pad_mode: str, widths: Shape = ()) -> Window:
    """The window with the pads that the mode asks for; `widths` count in the mode "pad"."""
    if pad_mode == "same":
        return sliding.same(sizes)
    return sliding._replace(pads=tuple(pairs(widths))) if pad_mode == "pad" else sliding


def check_no_pad(pad_mode: str, widths: Shape, name: str = "pad") -> None:
    if pad_mode != "pad" and any(dims.differ(width, 0) for width in widths):
        raise ArgumentError(f"{name} must be 0 unless pad_mode is 'pad', got {widths}")


def channels_first(x: Tensor, data_format: str, name: str = "the input") -> Tensor:
    shaped(x, data_format, name)
    return core.moveaxis(x, data_format.index("C"), 1)


def in_format(x: Tensor, data_format: str) -> Tensor:
    return core.moveaxis(x, 1, data_format.index("C"))


def spatial_sizes(shape: Any, data_format: str, name: str = "the shape") -> Shape:
    sizes = sizes_of(shape, len(data_format), name, 0)
    return core.replace_at(sizes, data_format.index("C"))[1:]


def channel_axis(x: Tensor, data_format: str) -> int:
    rank = checked(x, "x", min_rank=2).ndim
    return rank - 1 if data_format == "NHWC" else 1


def gradients(function: Callable[..., Tensor], inputs: Sequence[Tensor], dy: Tensor) -> Any:
    """`pullback` for a gradient operator, which checks that `dy` fits the result."""

    def fitted(*values: Tensor) -> Tensor:
        y = function(*values)
        shaped(dy, y.shape, "the gradient")
        return core.cast(y, dy.dtype)

    return pullback(fitted, inputs, dy)


def transposed(linear: Callable[[Tensor], Tensor], shape: Any, dy: Tensor) -> Tensor:
    """The transpose of a linear function of arrays of `shape`, applied to `dy`."""
    dy = core.asarray(dy)
    dy = dy if dtypes.is_complex(dy.dtype) else like(floating(dy), dy)
    return gradients(linear, [core.zeros(shape, dy.dtype)], dy)[0]


def gradient_of(function: Callable[[Tensor], Tensor], x: Tensor, dy: Tensor) -> Tensor:
    """`gradients` for one input, computed in float32 or wider."""
    x = core.asarray(x)
    return core.cast(gradients(function, [core.widen(x)], core.widen(core.asarray(dy)))[0], x.dtype)
