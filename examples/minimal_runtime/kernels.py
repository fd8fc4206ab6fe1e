"""The primitives of the core, on NumPy and SciPy."""

import math
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np
import scipy.special

from minimal_runtime.tensor import Array, Tensor, apply, asarray, cast, elementwise, select

Shape = tuple[int, ...]
Kernel = Callable[..., Any]


def _in_float32(kernel: Kernel) -> Kernel:
    """float16 operands are computed with in float32, and the result is rounded once."""

    @wraps(kernel)
    def run(*arrays: Array, **parameters: Any) -> Array:
        dtype = arrays[-1].dtype
        wide = [x.astype(np.float32) if x.dtype == np.float16 else x for x in arrays]
        return np.asarray(kernel(*wide, **parameters)).astype(dtype)

    return run


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x)) if x.dtype.kind == "c" else scipy.special.expit(x)


def _complex(real: Array, imaginary: Array) -> Array:
    result = np.empty(np.broadcast(real, imaginary).shape, np.result_type(real, np.complex64))
    result.real, result.imag = real, imaginary
    return result


def _truncated_quotient(x: Array, y: Array) -> Array:
    return np.trunc(x / y) if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y


_ON_FLOATS: dict[str, Kernel] = {
    **{name: getattr(np, name.lower()) for name in "Floor Ceil Exp Expm1 Log Log1p Sqrt".split()},
    **{name: getattr(np, name.lower()) for name in "Sin Cos Tan Sinh Cosh Tanh".split()},
    **{name: getattr(np, "arc" + name[1:].lower()) for name in "Asin ACos Atan Atan2".split()},
    **{name: getattr(np, "arc" + name[1:]) for name in "Asinh Acosh Atanh".split()},
    "Round": np.rint,
    "Erf": _in_float32(scipy.special.erf),
    "Erfc": _in_float32(scipy.special.erfc),
    "Sigmoid": _in_float32(_sigmoid),
    "IsNan": np.isnan,
    "IsInf": np.isinf,
    "Complex": _complex,
    "CoreNextAfter": np.nextafter,
}
_ON_ANY: dict[str, Kernel] = {
    **{name: getattr(np, name.lower()) for name in "Abs Sign Maximum Minimum".split()},
    **{name: getattr(np, name.lower()) for name in "Real Imag Conj".split()},
    "ComplexAbs": np.abs,
    "Mod": np.fmod,
    "TruncateDiv": _truncated_quotient,
    "StopGradient": lambda x: x,
    "ReLU": lambda x: np.maximum(x, x.dtype.type(0)),
    "ReluGrad": lambda dy, y: np.where(y > 0, dy, dy.dtype.type(0)),
}


def _slice(x: Array, starts: Shape, sizes: Shape, steps: Shape) -> Array:
    return x[np.ix_(*(a + np.arange(n) * s for a, n, s in zip(starts, sizes, steps, strict=True)))]


def _pad(x: Array, before: Shape, after: Shape) -> Array:
    return np.pad(x, list(zip(before, after, strict=True)))


def _extreme(ufunc: np.ufunc, x: Array, axes: Shape) -> Array:
    if x.dtype.kind in "iu":
        least, most = np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    else:
        least, most = (False, True) if x.dtype == bool else (-np.inf, np.inf)
    return ufunc.reduce(x, axes, keepdims=True, initial=least if ufunc is np.maximum else most)


def _index_add(indices: Array, updates: Array, axis: int, size: int) -> Array:
    result = np.zeros((*updates.shape[:axis], size, *updates.shape[axis + 1 :]), updates.dtype)
    np.add.at(result, (*[slice(None)] * axis, indices), updates)
    return result


def _scatter(x: Array, indices: Array, updates: Array, axis: int, mode: str) -> Array:
    result, places = x.copy(), list(np.indices(indices.shape))
    places[axis] = indices
    {"add": np.add, "max": np.maximum, "min": np.minimum}[mode].at(result, tuple(places), updates)
    return result


def _argsort(x: Array, axis: int, descending: bool) -> Array:
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return np.flip(x.shape[axis] - 1 - np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def _cofactors(x: Array) -> Array:
    result = np.empty_like(x)
    for row, column in np.ndindex(x.shape[-2:]):
        minor = np.delete(np.delete(x, row, -2), column, -1)
        result[..., row, column] = (-1) ** (row + column) * np.linalg.det(minor)
    return result


def _svd(x: Array, full: bool) -> list[Array]:
    u, s, vh = np.linalg.svd(x, full_matrices=full)
    return [s, u, vh.swapaxes(-1, -2)]


def _with_fixed_phase(values: Array, vectors: Array) -> list[Array]:
    if vectors.dtype.kind != "c" or not vectors.size:
        return [values, vectors]
    pivot = np.take_along_axis(vectors, np.argmax(abs(vectors), -2, keepdims=True), -2)
    return [values, vectors * (abs(pivot) / pivot)]


def _eig(x: Array) -> list[Array]:
    dtype = np.result_type(x, np.complex64)
    return _with_fixed_phase(*(part.astype(dtype) for part in np.linalg.eig(x)))


def _dft(pairs: Array) -> Array:
    spectrum = np.fft.fft(pairs[..., 0] + 1j * pairs[..., 1])
    return np.stack([spectrum.real, spectrum.imag], -1)


def _log_softmax(x: Array, axis: int) -> Array:
    return scipy.special.log_softmax(x, axis) if x.size else x


def _layer_norm(x: Array, gamma: Array, beta: Array, epsilon: float) -> list[Array]:
    mean, inverse_std = x.mean(-1, keepdims=True), 1 / np.sqrt(x.var(-1, keepdims=True) + epsilon)
    return [(x - mean) * inverse_std * gamma + beta, mean, inverse_std]


def _windows(sizes: Shape, kernel: Shape, strides: Shape, pads: Any, dilations: Shape) -> Array:
    """(taps, *windows): the row-major position in a plane that each tap reads, or -1 in padding."""
    padded = np.pad(np.arange(math.prod(sizes)).reshape(sizes), pads, constant_values=-1)
    spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(padded, spans)
    view = view[tuple(slice(None, None, step) for step in (*strides, *dilations))]
    return np.moveaxis(view.reshape(*view.shape[: len(sizes)], math.prod(kernel)), -1, 0)


def _gathered(x: Array, positions: Array) -> Array:
    """(N, C, taps, *windows), with zeros for the padding."""
    planes = x.reshape(*x.shape[:2], math.prod(x.shape[2:]))
    return np.pad(planes, [(0, 0), (0, 0), (0, 1)])[:, :, positions]


def _grouped(x: Array, groups: int, row_axes: int = 1) -> Array:
    """(N, *rows, *columns) as (N, groups, rows / groups, columns)."""
    rows, columns = math.prod(x.shape[1 : 1 + row_axes]), math.prod(x.shape[1 + row_axes :])
    return x.reshape(len(x), groups, rows // groups, columns)


def _conv(x: Array, w: Array, groups: int, **geometry: Any) -> Array:
    positions = _windows(x.shape[2:], w.shape[2:], **geometry)
    y = _grouped(w[None], groups) @ _grouped(_gathered(x, positions), groups, 2)
    return y.reshape(len(x), len(w), *positions.shape[1:])


def _conv_input(dy: Array, w: Array, sizes: Shape, groups: int, **geometry: Any) -> Array:
    positions, leading = _windows(sizes, w.shape[2:], **geometry), (len(dy), w.shape[1] * groups)
    columns = _grouped(w[None], groups).swapaxes(2, 3) @ _grouped(dy, groups)
    columns = columns.reshape(*leading, positions.size)
    planes = _index_add(positions.ravel(), columns, 2, math.prod(sizes) + 1)
    return planes[..., :-1].reshape(*leading, *sizes)


def _conv_weight(x: Array, dy: Array, kernel: Shape, groups: int, **geometry: Any) -> Array:
    columns = _grouped(_gathered(x, _windows(x.shape[2:], kernel, **geometry)), groups, 2)
    dw = (_grouped(dy, groups) @ columns.swapaxes(2, 3)).sum(0)
    return dw.reshape(dy.shape[1], x.shape[1] // groups, *kernel)


def _inside(x: Array, geometry: dict[str, Any]) -> Array:
    """`_windows`, where a tap in the padding repeats its window's first one in the plane."""
    positions = _windows(x.shape[2:], **geometry)
    first = np.take_along_axis(positions, np.argmax(positions >= 0, 0, keepdims=True), 0)
    return np.where(positions < 0, first, positions)


def _max_pool_positions(x: Array, **geometry: Any) -> Array:
    positions = _inside(x, geometry)
    best = np.argmax(_gathered(x, positions), 2, keepdims=True)
    return np.take_along_axis(positions[None, None], best, 2)[:, :, 0]


_SUMMING: dict[str, Kernel] = {
    "CoreSum": lambda x, axes: x.sum(axes, keepdims=True),
    "CoreProd": lambda x, axes: x.prod(axes, keepdims=True),
    "CoreCumSum": np.cumsum,
    "CoreMatMul": np.matmul,
    "CoreIndexAdd": _index_add,
    "CoreScatter": _scatter,
    "CoreDft": _dft,
    "CoreConv": _conv,
    "CoreConvInput": _conv_input,
    "CoreConvWeight": _conv_weight,
    "CoreSumPool": lambda x, **geometry: _gathered(x, _windows(x.shape[2:], **geometry)).sum(2),
}
_STRUCTURAL: dict[str, Kernel] = {
    **{name: _in_float32(kernel) for name, kernel in _SUMMING.items()},
    "CoreReshape": lambda x, shape: x.reshape(shape),
    "CoreTranspose": lambda x, perm: x.transpose(perm),
    "CoreBroadcast": np.broadcast_to,
    "CoreIota": lambda size: np.arange(size, dtype=np.int64),
    "CoreSlice": _slice,
    "CorePad": _pad,
    "CoreFlip": lambda x, axes: np.flip(x, axes),
    "CoreConcat": lambda *xs, axis: np.concatenate(xs, axis),
    "CoreMax": partial(_extreme, np.maximum),
    "CoreMin": partial(_extreme, np.minimum),
    "CoreArgMax": partial(np.argmax, keepdims=True),
    "CoreArgMin": partial(np.argmin, keepdims=True),
    "CoreTake": np.take,
    "CoreTakeAlong": np.take_along_axis,
    "CoreArgSort": _argsort,
    "CoreNonZero": np.flatnonzero,
    "CoreSolve": np.linalg.solve,
    "CoreDeterminant": np.linalg.det,
    "CoreCofactors": _cofactors,
    "CoreCholesky": np.linalg.cholesky,
    "CoreSvd": _svd,
    "CoreEigh": lambda x: _with_fixed_phase(*np.linalg.eigh(x)),
    "CoreEig": _eig,
    "CorePseudoInverse": np.linalg.pinv,
    "Softmax": lambda x, axis: np.exp(_log_softmax(x, axis)),
    "LogSoftmax": _log_softmax,
    "CoreLayerNorm": _layer_norm,
    "CoreMaxPool": lambda x, **geometry: _gathered(x, _inside(x, geometry)).max(2),
    "CoreMaxPoolPositions": _max_pool_positions,
}


def _structural(name: str, kernel: Kernel) -> Kernel:
    return lambda *inputs, **parameters: apply(name, kernel, [*map(asarray, inputs)], **parameters)


PRIMITIVES: dict[str, Callable[..., Tensor]] = {
    **{name: elementwise(name, kernel, on_floats=True) for name, kernel in _ON_FLOATS.items()},
    **{name: elementwise(name, kernel) for name, kernel in _ON_ANY.items()},
    **{name: _structural(name, kernel) for name, kernel in _STRUCTURAL.items()},
    "CoreCast": cast,
    "Select": select,
}
