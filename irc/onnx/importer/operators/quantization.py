"""Linear quantization to 8- and 16-bit integers, and products of such values."""

from typing import Any

from irc import core, dtypes
from irc.core import Array
from irc.dtypes import DType
from irc.onnx.importer.operators.normalization import per_channel
from irc.onnx.importer.operators.windows import conv
from irc.onnx.importer.registry import onnx_op
from irc.onnx.importer.tensors import dtype_for


def _lined_up(parameter: Array, x: Array, axis: int, block_size: int = 0) -> Array:
    """A scale or a zero point, for the tensor, an axis or blocks of one, broadcastable to x."""
    if parameter is None:
        return 0
    if all(isinstance(size, int) and size == 1 for size in parameter.shape):
        return core.reshape(parameter, ())
    axis = core.normalize_axis(axis, x.ndim)
    if block_size:
        return core.take(parameter, core.arange(x.shape[axis]) // block_size, axis)
    return core.reshape(parameter, (x.shape[axis], *(1,) * (x.ndim - axis - 1)))


def _saturated(real: Array, zero_point: Array, dtype: DType) -> Array:
    shifted = core.widen(core.round_even(real)) + zero_point
    return core.cast(core.clip(shifted, dtypes.lowest(dtype), dtypes.highest(dtype)), dtype)


def _centered(x: Array, zero_point: Array) -> Array:
    return core.cast(x, "int32") - core.cast(0 if zero_point is None else zero_point, "int32")


@onnx_op("QuantizeLinear", quantizes=True)
def quantize_linear(
    x: Array,
    scale: Array,
    zero_point: Array = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Array:
    dtype = dtype_for(output_dtype or 2) if zero_point is None else zero_point.dtype
    exact = dtype_for(precision) if precision else scale.dtype
    scale, zero_point = (_lined_up(p, x, axis, block_size) for p in (scale, zero_point))
    return _saturated(core.cast(x, exact) / core.cast(scale, exact), zero_point, dtype)


@onnx_op("DequantizeLinear")
def dequantize_linear(
    x: Array,
    scale: Array,
    zero_point: Array = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Array:
    dtype = dtype_for(output_dtype) if output_dtype else scale.dtype
    scale, zero_point = (_lined_up(p, x, axis, block_size) for p in (scale, zero_point))
    return core.cast(_centered(x, zero_point) * core.widen(scale), dtype)


@onnx_op("DynamicQuantizeLinear", quantizes=True)
def dynamic_quantize_linear(x: Array) -> tuple[Array, Array, Array]:
    low, high, byte = core.minimum(x.min(), 0), core.maximum(x.max(), 0), dtype_for(2)
    scale = core.where(high == low, 1, (high - low) / 255)
    zero_point = _saturated(-low / scale, 0, byte)
    return _saturated(x / scale, zero_point, byte), scale, zero_point


def _by_row(parameter: Array) -> Array:
    is_vector = parameter is not None and parameter.ndim == 1
    return core.expand_dims(parameter, 1) if is_vector else parameter


@onnx_op("MatMulInteger")
def matmul_integer(a: Array, b: Array, a_zero: Array = None, b_zero: Array = None) -> Array:
    return core.matmul(_centered(a, _by_row(a_zero)), _centered(b, b_zero))


@onnx_op("QLinearMatMul")
def qlinear_matmul(*inputs: Array) -> Array:
    a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = map(core.widen, inputs)
    real = matmul_integer(a, b, a_zero, b_zero) * (_by_row(a_scale) * b_scale / y_scale)
    return _saturated(real, y_zero, y_zero.dtype)


@onnx_op("ConvInteger", like=conv)
def conv_integer(
    x: Array, w: Array, x_zero: Array = None, w_zero: Array = None, **geometry: Any
) -> Array:
    return conv(_centered(x, x_zero), _centered(w, _lined_up(w_zero, w, 0)), **geometry)


@onnx_op("QLinearConv", like=conv)
def qlinear_conv(*inputs: Array, **geometry: Any) -> Array:
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero = inputs[:8]
    bias = inputs[8] if inputs[8:] else None
    total = conv_integer(x, w, x_zero, w_zero, **geometry)
    total = total if bias is None else total + per_channel(bias, total)
    real = total * (x_scale * _lined_up(w_scale, total, 1) / y_scale)
    return _saturated(real, y_zero, y_zero.dtype)
