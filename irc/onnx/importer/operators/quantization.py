"""Linear quantization, and products of quantized values."""

from typing import Any

from irc import core, dtypes
from irc.core import Tensor
from irc.dtypes import DType
from irc.nn import quantization as nn
from irc.nn.axes import per_channel
from irc.onnx.importer.operators.elementwise import converted
from irc.onnx.importer.operators.windows import conv
from irc.onnx.importer.registry import onnx_op
from irc.onnx.importer.tensors import dtype_for


def _zero_point(given: Tensor | None, x: Tensor, axis: int, block_size: int = 0) -> Tensor | int:
    return 0 if given is None else nn.lined_up(given, x, axis, block_size)


def _quantized(
    steps: Tensor, zero_point: Tensor | int, dtype: DType, as_levels: bool, saturate: int = 1
) -> Tensor:
    steps = core.widen(steps)
    zero, (low, high) = core.cast(zero_point, steps.dtype), dtypes.finite_range(dtype)
    is_integer = dtypes.is_integer(dtypes.carrier(dtype))
    level = (core.round_even(steps) if is_integer else steps) + zero
    exact = nn.nearest_level(steps, zero, low, high) if is_integer else level
    exact = converted(exact, dtype, saturate)
    if not as_levels:
        return exact
    return nn.straight_through(exact, steps, (level >= low) & (level <= high))


@onnx_op("QuantizeLinear", quantizes=True)
def quantize_linear(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
    as_levels: bool = False,
) -> Tensor:
    dtype = dtype_for(output_dtype or 2) if zero_point is None else zero_point.dtype
    exact = dtype_for(precision) if precision else scale.dtype
    exact = exact if dtypes.is_float(exact) else dtypes.FLOAT32
    steps = core.cast(x, exact) / core.cast(nn.lined_up(scale, x, axis, block_size), exact)
    return _quantized(
        steps, _zero_point(zero_point, x, axis, block_size), dtype, as_levels, saturate
    )


@onnx_op("DequantizeLinear")
def dequantize_linear(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    dtype = dtype_for(output_dtype) if output_dtype else scale.dtype
    y = nn.dequantize_along(x, scale, zero_point, axis, block_size)
    return core.cast(y, dtype if dtypes.is_float(dtype) else dtypes.FLOAT32)


@onnx_op("DynamicQuantizeLinear", quantizes=True)
def dynamic_quantize_linear(x: Tensor, *, as_levels: bool = False) -> tuple[Tensor, Tensor, Tensor]:
    scale, zero_point = nn.covering(x, dtype_for(2))
    levels = nn.quantize(x / scale, zero_point, zero_point.dtype)
    if not as_levels:
        return levels, scale, zero_point
    scale = core.stop_gradient(scale)
    # The range was chosen to cover x, though rounding may push its ends past the last levels.
    return nn.straight_through(levels, x / scale, core.asarray(True)), scale, zero_point


def _by_row(parameter: Tensor) -> Tensor:
    return core.expand_dims(parameter, 1) if parameter.ndim == 1 else parameter


@onnx_op("MatMulInteger")
def matmul_integer(
    a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    left = nn.centered(a, 0 if a_zero is None else _by_row(a_zero))
    return core.matmul(left, nn.centered(b, 0 if b_zero is None else b_zero))


@onnx_op("QLinearMatMul")
def qlinear_matmul(*inputs: Tensor, as_levels: bool = False) -> Tensor:
    a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = map(core.widen, inputs)
    real = matmul_integer(a, b, a_zero, b_zero) * (_by_row(a_scale) * b_scale / y_scale)
    return _quantized(real, y_zero, y_zero.dtype, as_levels)


@onnx_op("ConvInteger", like=conv)
def conv_integer(
    x: Tensor,
    w: Tensor,
    x_zero: Tensor | None = None,
    w_zero: Tensor | None = None,
    **geometry: Any,
) -> Tensor:
    images = nn.centered(x, 0 if x_zero is None else x_zero)
    return conv(images, nn.centered(w, _zero_point(w_zero, w, 0)), **geometry)


@onnx_op("QLinearConv", like=conv)
def qlinear_conv(*inputs: Tensor, as_levels: bool = False, **geometry: Any) -> Tensor:
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero = inputs[:8]
    bias = inputs[8] if inputs[8:] else None
    total = conv_integer(x, w, x_zero, w_zero, **geometry)
    total = total if bias is None else total + per_channel(bias, total)
    real = total * (x_scale * nn.lined_up(w_scale, total, 1) / y_scale)
    return _quantized(real, y_zero, y_zero.dtype, as_levels)
