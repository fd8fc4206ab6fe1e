"""Linear quantization to 8- and 16-bit integers, and products of such values."""

from typing import Any

from irc import core
from irc.core import Tensor
from irc.nn import quantization as nn
from irc.nn.axes import per_channel
from irc.onnx.importer.operators.windows import conv
from irc.onnx.importer.registry import onnx_op
from irc.onnx.importer.tensors import dtype_for


def _zero_point(given: Tensor | None, x: Tensor, axis: int, block_size: int = 0) -> Tensor | int:
    return 0 if given is None else nn.lined_up(given, x, axis, block_size)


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
) -> Tensor:
    dtype = dtype_for(output_dtype or 2) if zero_point is None else zero_point.dtype
    exact = dtype_for(precision) if precision else scale.dtype
    steps = core.cast(x, exact) / core.cast(nn.lined_up(scale, x, axis, block_size), exact)
    return nn.quantize(steps, _zero_point(zero_point, x, axis, block_size), dtype)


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
    scale = nn.lined_up(scale, x, axis, block_size)
    return core.cast(nn.dequantize(x, scale, _zero_point(zero_point, x, axis, block_size)), dtype)


@onnx_op("DynamicQuantizeLinear", quantizes=True)
def dynamic_quantize_linear(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    scale, zero_point = nn.covering(x, dtype_for(2))
    return nn.quantize(x / scale, zero_point, zero_point.dtype), scale, zero_point


def _by_row(parameter: Tensor) -> Tensor:
    return core.expand_dims(parameter, 1) if parameter.ndim == 1 else parameter


@onnx_op("MatMulInteger")
def matmul_integer(
    a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    left = nn.centered(a, 0 if a_zero is None else _by_row(a_zero))
    return core.matmul(left, nn.centered(b, 0 if b_zero is None else b_zero))


@onnx_op("QLinearMatMul")
def qlinear_matmul(*inputs: Tensor) -> Tensor:
    a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = map(core.widen, inputs)
    real = matmul_integer(a, b, a_zero, b_zero) * (_by_row(a_scale) * b_scale / y_scale)
    return nn.quantize(real, y_zero, y_zero.dtype)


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
def qlinear_conv(*inputs: Tensor, **geometry: Any) -> Tensor:
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero = inputs[:8]
    bias = inputs[8] if inputs[8:] else None
    total = conv_integer(x, w, x_zero, w_zero, **geometry)
    total = total if bias is None else total + per_channel(bias, total)
    real = total * (x_scale * nn.lined_up(w_scale, total, 1) / y_scale)
    return nn.quantize(real, y_zero, y_zero.dtype)
