"""The operators that onnxruntime's quantizers write beside the standard ones."""

from collections.abc import Callable

import numpy as np

from irc import core, dtypes
from irc.core import Tensor
from irc.errors import ArgumentError, UnsupportedError
from irc.nn import quantization as nn
from irc.onnx.importer.operators import quantization as standard
from irc.onnx.importer.operators.windows import global_average_pool
from irc.onnx.importer.registry import MICROSOFT, check_choice, onnx_op

onnx_op("QuantizeLinear", domain=MICROSOFT, quantizes=True)(standard.quantize_linear)
onnx_op("DequantizeLinear", domain=MICROSOFT)(standard.dequantize_linear)


def unpacked(packed: Tensor, bits: int) -> Tensor:
    """As floats, the numbers in the bytes of the last axis. The first has the lowest bits."""
    check_choice(bits, "bits", 2, 4, 8)
    if bits == 8:
        return core.cast(packed, dtypes.FLOAT32)
    fields = (np.arange(256)[:, None] >> np.arange(0, 8, bits)) % 2**bits
    numbers = core.take(fields.astype(dtypes.FLOAT32), core.cast(packed, dtypes.INT32))
    return core.reshape(numbers, (*packed.shape[:-1], packed.shape[-1] * 8 // bits))


@onnx_op("MatMulNBits", domain=MICROSOFT)
def matmul_n_bits(
    x: Tensor,
    packed: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    groups: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    K: int,
    N: int,
    accuracy_level: int = 0,
    bits: int = 4,
    block_size: int,
    weight_prepacked: int = 0,
) -> Tensor:
    """x times the transpose of an (N, K) matrix. x is not rounded, whatever the accuracy level."""
    if weight_prepacked:
        raise UnsupportedError("weights that are packed for one kind of GPU are not supported")
    if block_size < 1:
        raise ArgumentError(f"block_size must be positive, got {block_size}")
    blocks = -(-K // block_size)
    levels = core.reshape(unpacked(packed, bits), (N, blocks * block_size))
    scales, zero = core.reshape(scales, (N, blocks)), core.asarray(2 ** (bits - 1))
    if zero_points is not None:
        zero = core.reshape(zero_points, (N, -1))
        zero = zero if dtypes.is_float(zero.dtype) else unpacked(zero, bits)[:, :blocks]
    if groups is None:
        w = nn.dequantize_along(levels, scales, zero, 1, block_size)[:, :K]
    else:
        scales, zero = (core.take(p, groups[:K], 1) if p.ndim else p for p in (scales, zero))
        w = nn.dequantize(levels[:, :K], scales, zero)
    y = x @ core.transpose(core.cast(w, x.dtype))
    return y if bias is None else y + bias


@onnx_op("GatherBlockQuantized", domain=MICROSOFT)
def gather_block_quantized(
    table: Tensor,
    indices: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Tensor:
    """Only the rows that are asked for are dequantized."""
    along, axis = (core.normalize_axis(a, table.ndim) for a in (gather_axis, quantize_axis))
    if along != 0 or axis != table.ndim - 1 or along == axis or not block_size:
        raise UnsupportedError("it must gather rows, in blocks along their last axis")

    def rows(x: Tensor) -> Tensor:
        picked = core.take(x, indices)
        return unpacked(picked, bits) if x.dtype == "uint8" else picked

    zero = core.asarray(2 ** (bits - 1) if table.dtype == "uint8" else 0)
    if zero_points is not None:
        zero = rows(zero_points)[..., : scales.shape[-1]]
    y = nn.dequantize_along(rows(table), rows(scales), zero, -1, block_size)
    return core.cast(y, scales.dtype)


@onnx_op("MatMulIntegerToFloat", domain=MICROSOFT)
def matmul_integer_to_float(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None = None,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    total = core.cast(standard.matmul_integer(a, b, a_zero, b_zero), dtypes.FLOAT32)
    y = core.cast(total * (core.widen(a_scale) * b_scale), b_scale.dtype)
    return y if bias is None else y + bias


@onnx_op("DynamicQuantizeMatMul", domain=MICROSOFT, quantizes=True)
def dynamic_quantize_matmul(
    a: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    as_levels: bool = False,
) -> Tensor:
    levels, a_scale, a_zero = standard.dynamic_quantize_linear(a, as_levels=as_levels)
    return matmul_integer_to_float(levels, b, a_scale, b_scale, a_zero, b_zero, bias)


def _real(levels: Tensor, scale: Tensor, zero_point: Tensor | None) -> Tensor:
    return standard.dequantize_linear(levels, scale, zero_point)


def _requantized(
    real: Tensor, scale: Tensor, zero_point: Tensor | None, like: Tensor, as_levels: bool
) -> Tensor:
    if zero_point is None and as_levels:
        raise UnsupportedError("a gradient needs the zero point of its result")
    zero_point = core.zeros((), like.dtype) if zero_point is None else zero_point
    return standard.quantize_linear(real, scale, zero_point, as_levels=as_levels)


def _register_binary(name: str, function: Callable[[Tensor, Tensor], Tensor]) -> None:
    @onnx_op(name, domain=MICROSOFT)
    def binary(*inputs: Tensor, as_levels: bool = False) -> Tensor:
        a, b = _real(*inputs[:3]), _real(*inputs[3:6])
        zero_point = inputs[7] if inputs[7:] else None
        return _requantized(function(a, b), inputs[6], zero_point, inputs[0], as_levels)


_register_binary("QLinearAdd", core.add)
_register_binary("QLinearMul", core.multiply)


@onnx_op("QLinearGlobalAveragePool", domain=MICROSOFT)
def qlinear_global_average_pool(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
    *,
    channels_last: int = 0,
    as_levels: bool = False,
) -> Tensor:
    axis = -1 if channels_last else 1
    mean = global_average_pool(core.moveaxis(_real(x, x_scale, x_zero), axis, 1))
    return _requantized(core.moveaxis(mean, 1, axis), y_scale, y_zero, x, as_levels)


@onnx_op("QGemm", domain=MICROSOFT)
def qgemm(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    bias: Tensor | None = None,
    y_scale: Tensor | None = None,
    y_zero: Tensor | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    as_levels: bool = False,
) -> Tensor:
    a, b = core.transpose(a) if transA else a, core.transpose(b) if transB else b
    total = standard.matmul_integer(a, b, a_zero, b_zero)
    y = (total if bias is None else total + bias) * (alpha * a_scale * b_scale)
    return y if y_scale is None else _requantized(y, y_scale, y_zero, a, as_levels)
