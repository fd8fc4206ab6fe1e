"""Uses of every NumPy function that can be traced, and the arrays that they name."""

import numpy as np

_rng = np.random.default_rng(0)
ARRAYS = {
    "c": np.array(0.7),
    "v": _rng.normal(size=5),
    "w": _rng.normal(size=3),
    "long": _rng.normal(size=41),
    "x": _rng.normal(size=(3, 4)),
    "y": _rng.normal(size=(3, 4)),
    "t": _rng.normal(size=(2, 3, 4)),
    "p": _rng.uniform(0.2, 0.8, (3, 4)),
    "s": _rng.normal(size=(3, 3)) + 3 * np.eye(3),
    "ss": _rng.normal(size=(2, 3, 3)) + 3 * np.eye(3),
    "z": _rng.normal(size=(3, 4)) + 1j * _rng.normal(size=(3, 4)),
    "gaps": np.array([[1.0, np.nan, 3.5, -2], [np.nan, 0.25, -1, np.nan], [4, 2, 0.5, 7]]),
    "i": np.array([2, 0, 1, 2, 0]),
    "j": np.array([[1, 0, 3, 2], [0, 0, 1, 3], [2, 2, 1, 0]]),
    "u8": np.array([200, 100, 250, 7], np.uint8),
    "m": np.array([[1, 0, 1, 1], [0, 1, 1, 0], [1, 1, 0, 1]], bool),
}

_UNARY = """
absolute arcsinh arctan cbrt ceil conjugate cos cosh deg2rad degrees exp exp2 expm1 fabs fix floor
i0 isfinite isinf isnan isneginf isposinf logical_not modf negative positive rad2deg radians
reciprocal rint sign signbit sin sinc sinh square tan tanh trunc
"""
_ON_FRACTIONS = "arccos arcsin arctanh log log10 log1p log2 sqrt"
_BINARY = """
add arctan2 copysign divide divmod equal floor_divide fmax fmin fmod greater greater_equal heaviside
hypot less less_equal logaddexp logaddexp2 logical_and logical_or logical_xor maximum minimum
multiply not_equal remainder subtract
"""
_ON_INTEGERS = "bitwise_and bitwise_or bitwise_xor left_shift right_shift"
_REDUCTIONS = "sum prod max min amax amin mean median std var ptp average any all count_nonzero"
_SKIPPING_NAN = "sum prod max min mean median std var argmax argmin cumsum cumprod"
_TRANSFORMS = "fft ifft rfft irfft hfft ihfft"
_PADDING = "constant edge wrap reflect symmetric maximum minimum mean median linear_ramp"

_WRITTEN_OUT = """
np.arccosh(p + 1); np.power(p, x); np.float_power(p, x); np.ldexp(x, j); np.invert(j)
np.reciprocal(i + 1); np.nextafter(x, y) - x; np.floor(j); np.fmax(gaps, x); np.fmin(x, gaps)
np.logaddexp(x, 0); np.logaddexp(x * 1000, y); np.add(x, y, dtype="float32"); np.left_shift(u8, 3)
j << u8[3]; np.multiply.outer(w, x); np.add.reduce(x); np.add.reduce(x, axis=1, keepdims=True)
np.maximum.reduce(t, 1); np.multiply.accumulate(x, 1); np.logical_or.reduce(m, None); np.real(z)
np.imag(z); np.angle(z); np.angle(z, deg=True); np.abs(z); np.conjugate(z); np.isreal(z)
np.iscomplex(z); np.isrealobj(z); np.iscomplexobj(x); np.round(x, 1); np.around(x * 100, -1)
np.round(j * 17, -1); np.round(z); x.round(2); round(v[0]); np.clip(x, None, 0.5)
np.clip(x, -0.5, None); np.clip(x, y - 1, y + 1); x.clip(max=0.1); np.nan_to_num(gaps, nan=2.0)
np.isclose(x, x + 1e-9); np.allclose(x, y); np.isclose(gaps, gaps, equal_nan=True)
np.array_equal(x, x); np.array_equal(x, v); np.array_equiv(x, x[0])
np.select([x > 1, x < -0.5], [y, x * 2], 3); np.where(m, x, 0.5)
np.piecewise(x, [x > 0], [np.sqrt, lambda a: a * a]); np.piecewise(v, v < 0, [2.5])
np.astype(x, "float32"); np.result_type(x, "float32").itemsize; np.can_cast(x, "float32")
np.common_type(x, j) is np.float64; divmod(x, 0.3); x * [1, 2, 3, 4]; (1, 2, 3, 4) - x
i == [2, 1, 1, 0, 0]
np.maximum.accumulate(v); np.minimum.accumulate(x, 1); np.logaddexp.accumulate(x)
np.logaddexp.reduce(x, 1); np.cross(x[:, :2], y[0, :2]); np.cross(x[:, :2], w)

np.shape(t); np.ndim(t); np.size(t); np.size(t, 1); np.copy(x); x.itemsize; x.nbytes; x.flat[5]
np.reshape(x, (2, -1)); np.reshape(x, (2, 6), order="F"); x.reshape(4, 3, order="F"); np.ravel(t)
np.ravel(t, "F"); t.flatten("F"); np.squeeze(x[None]); np.expand_dims(x, (0, -1)); np.transpose(t)
np.transpose(t, (1, 2, 0)); np.swapaxes(t, 0, 2); np.moveaxis(t, 0, -1); np.rollaxis(t, 2)
np.rollaxis(t, 0, 3); np.rollaxis(t, 0, -1); np.matrix_transpose(t); np.broadcast_to(w, (2, 3))
np.broadcast_arrays(x, t); np.flip(t); np.flip(t, (0, 2)); np.flipud(x); np.fliplr(x); np.rot90(x)
np.rot90(t, -1, (1, 2)); np.rot90(x, 2); np.tile(x, 2); np.tile(w, (2, 1, 2)); np.resize(v, (3, 4))
np.unstack(x, axis=1); np.roll(x, 5); np.roll(x, -1, 0); np.roll(t, (1, 2), (0, 2))
np.roll(x, 1, (0, 1)); np.roll(v, i[0]); np.zeros_like(x); np.ones_like(x, "int32")
np.full_like(x, c); np.empty_like(x).shape; np.zeros_like(x, shape=2); np.zeros(2, like=x)
np.ones((2, 1), like=x); np.full(3, c, like=x); np.array([v[0], 2.0, v[1]], like=v)
np.asarray(x, "float32", like=x); np.asanyarray([w, w], like=w); np.atleast_1d(c)
np.atleast_2d(v, c); np.atleast_3d(v); np.atleast_3d(x); np.atleast_3d(c); np.concatenate([x, y], 1)
np.concatenate([x, v], None); np.concatenate(t); np.concatenate([v, [1.0]]); np.stack([x, y], -1)
np.stack([v[0], c]); np.vstack([w, s]); np.hstack([v, c, w]); np.hstack([x, s]); np.dstack([x, y])
np.column_stack([w, x]); np.append(x, v); np.append(x, y, 0); np.block([[s, x], [x.T, np.eye(4)]])
np.block([v, c]); np.block([[w], [w]]); np.split(x, 2, 1); np.split(v, [1, 3])
np.split(v, [4, 2, 9]); np.array_split(v, 3); np.hsplit(x, 2); np.hsplit(v, [2]); np.vsplit(x, 3)
np.dsplit(t, 2); np.meshgrid(v, w); np.meshgrid(v, w, w, indexing="ij")
np.meshgrid(v, w, sparse=True); np.lib.stride_tricks.sliding_window_view(v, 3)
np.lib.stride_tricks.sliding_window_view(x, (2, 2))
np.lib.stride_tricks.sliding_window_view(t, 2, 1); np.apply_over_axes(np.sum, t, [0, 2])
np.apply_along_axis(np.cumsum, 1, t); np.apply_along_axis(lambda a: np.outer(a, a), 1, t)
np.apply_along_axis(np.sum, 0, x); np.pad(x, 1); np.pad(x, (1, 2), constant_values=(3, 4))
np.pad(v, 2, constant_values=c); np.pad(v, 3, "linear_ramp", end_values=(1, 2))
np.pad(j, 1, "mean"); np.pad(w[:1], 2, "reflect")

np.take(x, i); np.take(x, i, 1); np.take(v, i + 4, mode="wrap"); v.take(i * 3, mode="clip")
np.take_along_axis(x, j, 1); np.take_along_axis(x, i, None); np.choose(j % 2, [x, y[0]])
(j % 2).choose([x, y]); np.compress([1, 0, 1], x, 0); x.compress(m[0], 1); np.extract(m, x)
np.nonzero(m); m.nonzero(); np.where(x > 0); np.argwhere(m); np.flatnonzero(x > 0)
np.unravel_index(i, (2, 2)); np.ravel_multi_index((i, i), (3, 4)); x[np.ix_(i, m[0])]
np.repeat(x, 2); np.repeat(x, 2, 0); np.repeat(v, [1, 0, 2, 3, 1]); v.repeat(i); np.repeat(c, 3)
np.delete(v, 1); np.delete(x, [0, -1], 1); np.delete(v, slice(0, 4, 2)); np.delete(v, i)
np.insert(v, 2, c); np.insert(v, 1, w); np.insert(x, 1, w, 1); np.insert(v, [4, 0, 4], w)
np.insert(x, [1], y[:, :2], 1); np.trim_zeros(v * [0, 1, 0, 1, 0])
np.trim_zeros(v * [0, 1, 0, 1, 0], "b"); np.diag(w); np.diag(w, -2); np.diag(x); np.diag(x, 1)
np.diag(x, -1); np.diagflat(x, 1); np.diagonal(t, 1, 2, 0); t.diagonal(); np.diagonal(x, 7)
np.trace(x); x.trace(1); np.trace(t, 0, 1, 2); np.tril(x); np.triu(t, 1); np.tril(w, -1)
x[np.tril_indices_from(x)]; x[np.triu_indices_from(x, 1)]; s[np.diag_indices_from(s)]
x[range(3), i[:3]]

np.sort(x); np.sort(x, 0); np.sort(x, None); np.sort(z); np.sort_complex(v); np.argsort(x, 0)
x.argsort(); np.argsort(i, kind="stable"); np.lexsort((v, i)); np.searchsorted(np.sort(v), x)
np.searchsorted(np.sort(long), x, "right"); np.searchsorted(np.sort(i), i)
np.sort(i).searchsorted(1, "right"); np.searchsorted(v, c, sorter=np.argsort(v))
np.digitize(x, np.sort(v)); np.digitize(j, [3, 2, 0], True); np.bincount(i); np.bincount(i, v, 6)
np.unique(j, True, True, True); np.unique(v); np.unique_all(j); np.unique_counts(i)
np.unique_inverse(j); np.sort(np.unique_values(i)); np.isin(j, i); np.isin(j, [0], invert=True)
np.partition(v, 2)[2]; np.partition(x, -2, 0)[-2:].sum(0); np.argpartition(v, 1)[1]
v.argpartition(3)[3]; np.histogram(x, 3, weights=y); np.histogram(j, [0, 1, 3])
np.histogram(long, 4, (-1, 1), density=True); np.histogram_bin_edges(v, 2); np.union1d(i, j)
np.intersect1d(i, j); np.setdiff1d(j, i); np.setxor1d(i + 2, j)

np.sum(x, 1, "float32"); x.sum(1, np.float64); np.sum(x, where=m); x.sum(0, where=m, initial=2)
np.sum(u8); u8.sum(); u8.prod(); u8.cumsum(); np.mean(u8); u8.std(); m.mean(); np.median(j, 0)
np.max(x, 1, where=m, initial=-1); x.min(initial=-9); np.mean(x, 1, where=m); np.all(m, where=~m)
np.mean(x, None, None, None, True); np.argmax(x); np.argmin(x, 1, keepdims=True)
x.argmax(keepdims=True); np.var(x, 0, ddof=1); x.var(); np.var(z); x.std(1, keepdims=True)
np.std(x, 1, where=m); np.cumsum(x); np.cumsum(x, 1); np.cumprod(x, 0); x.cumprod()
np.cumulative_sum(v, include_initial=True); np.cumulative_prod(x, axis=1); np.average(x, 0, w)
np.average(x, weights=p, returned=True); np.average(t, (2, 1), p.T, keepdims=True)
np.quantile(x, 0.3); np.quantile(t, [0, 0.45, 1], (0, 2)); np.quantile(v, c)
np.percentile(x, [10, 50], 1, keepdims=True); np.quantile(v, 0.3, method="nearest")
np.quantile(v, 0.3, method="midpoint"); np.quantile(v, 0.3, method="lower")
np.quantile(v, 0.3, method="higher"); np.nanquantile(gaps, 0.3, 1); np.nanpercentile(gaps, [20, 70])
np.isnan(np.median(gaps, 1)); np.cov(x); np.cov(v); np.cov(x, y, rowvar=False, bias=True); np.cov(z)
np.corrcoef(x); np.corrcoef(v, v**2); np.cov(x, fweights=j[0] + 1, aweights=p[0])

np.dot(x, y.T); np.dot(w, t); np.dot(t, t.mT); x.dot(y[0]); np.dot(c, x); np.vdot(z, x)
np.inner(t, x); np.inner(c, x); np.outer(x, w); np.matmul(s, t); np.vecdot(z, t)
np.vecdot(x, y, axis=0); np.matvec(t, x[0]); np.vecmat(w, t); np.tensordot(t, x)
np.tensordot(t, x, ([2, 1], [1, 0])); np.tensordot(v, w, 0); np.tensordot(t, x, (1, 0))
np.kron(x, w); np.kron(t, s); np.cross(w, s); np.cross(x, y, axis=0); np.einsum("ij,kj->ik", x, y)
np.einsum("...ii", ss, optimize=True); np.einsum(x, [0, 1], y, [2, 1], [2, 0])
np.einsum(t, [..., 0], x[0], [0])

np.linspace(c, 2, 5); np.linspace(w, c, 4, endpoint=False, retstep=True, axis=1)
np.linspace(0, c * 9, 4, dtype=int); np.logspace(c, 2, 3); np.logspace(w, 1, 3, base=2.0)
np.geomspace(c, 8, 4); np.geomspace(-p[0], -3, 3); np.diff(x); np.diff(t, 2, 1)
np.diff(v, prepend=0, append=w); np.diff(m); np.ediff1d(x, to_begin=c); np.gradient(v)
np.gradient(x, 0.5, 2.0); np.gradient(x, np.cumsum(p[0]), axis=1, edge_order=2); np.trapezoid(x)
np.trapezoid(x, y, axis=0); np.trapezoid(x, y[0]); np.trapezoid(v, dx=c); np.unwrap(x * 4)
np.interp(x, np.sort(v), v); np.interp(x, np.sort(long), long, -5, 5)
np.interp(x * 3, v, v, period=2); np.interp(c, [0, 1], [2, 5]); np.convolve(v, w)
np.convolve(w, v, "valid"); np.convolve(v, x[0], "same"); np.convolve(x[0], v, "same")
np.convolve(i, i); np.convolve(z[0], z[1, :2]); np.correlate(v, w); np.correlate(z[0], v, "full")
np.correlate(v, x[0], "same"); np.correlate(x[0], v, "same"); np.correlate(w, v); np.polyval(w, x)
np.polyval([1, 2], c); np.vander(w); np.vander(v, 3, True); np.poly(w); np.polyadd(v, w)
np.polysub(w, v); np.polyder(v, 2); np.polyint(w, 2, [1, 2]); np.polymul(v, w); np.polydiv(v, w)
np.polydiv(w, v); np.polyfit(v, v**3, 2); np.polyfit(w, x, 1, w=p[:, 0])

np.linalg.norm(x); np.linalg.norm(t); np.linalg.norm(z, axis=0); np.linalg.norm(v, 1)
np.linalg.norm(v, 3); np.linalg.norm(v, 0); np.linalg.norm(v, -1)
np.linalg.norm(x, np.inf, 1, True); np.linalg.norm(x, -np.inf); np.linalg.norm(x, 1)
np.linalg.norm(t, "fro", (2, 0), True); np.linalg.norm(x, 2); np.linalg.norm(x, "nuc")
np.linalg.vector_norm(t, axis=(0, 1), ord=4); np.linalg.matrix_norm(t, keepdims=True)
np.linalg.cond(s); np.linalg.cond(s, 1); np.linalg.solve(s, w); np.linalg.solve(ss, x)
np.linalg.solve(ss, w); np.linalg.inv(ss); np.linalg.inv(z[:, :3]); np.linalg.det(ss)
np.linalg.slogdet(-s); np.linalg.cholesky(s @ s.T + np.triu(s, 1))
np.linalg.cholesky(s @ s.T, upper=True); np.linalg.qr(x); np.linalg.qr(x.T); np.linalg.qr(x.T, "r")
np.linalg.eigh(s).eigenvalues; np.linalg.eigh(s, "U")[1] ** 2; np.linalg.eigvalsh(ss)
np.sort(np.abs(np.linalg.eig(s @ s.T)[0])); np.linalg.eigvals(s).sum().real; np.linalg.svd(x).S
np.linalg.svd(x, False).U ** 2; np.linalg.svd(x, False).Vh ** 2; np.linalg.svd(t, compute_uv=False)
np.linalg.svdvals(x); np.linalg.pinv(x); np.linalg.matrix_rank(x); np.linalg.lstsq(x.T, y[0])
np.linalg.lstsq(x, s); np.linalg.matrix_power(s, 3); np.linalg.matrix_power(ss, -2)
np.linalg.multi_dot([w, s, x, y[0]]); np.linalg.tensorinv(np.kron(s, s).reshape(9, 3, 3), 1)
np.linalg.tensorsolve(np.kron(s, s).reshape(3, 3, 9), s); np.linalg.matmul(s, x)
np.linalg.matrix_transpose(t); np.linalg.outer(v, w); np.linalg.cross(w, s)
np.linalg.tensordot(t, x); np.linalg.diagonal(t, offset=1); np.linalg.trace(ss)
np.linalg.vecdot(x, y)

np.fft.fft2(z); np.fft.ifft2(t, (2, 5)); np.fft.rfft2(t); np.fft.irfft2(z); np.fft.irfft2(z, (4, 5))
np.fft.fftn(t); np.fft.ifftn(z, axes=(1,), norm="ortho"); np.fft.rfftn(t, (3, 3), (2, 0))
np.fft.irfftn(z); np.fft.fftshift(x); np.fft.ifftshift(t, 1)
"""

_FAMILIES = [
    ("np.{}(x)", _UNARY),
    ("np.{}(p)", _ON_FRACTIONS),
    ("np.{}(x, y[0])", _BINARY),
    ("np.{}(j * 5, j[0])", _ON_INTEGERS),
    ("np.{0}(x); np.{0}(t, (0, 2), keepdims=True)", _REDUCTIONS),
    ("np.nan{0}(gaps); np.nan{0}(gaps, 1)", _SKIPPING_NAN),
    ("np.fft.{0}(v); np.fft.{0}(x, 6, 0, 'ortho'); np.fft.{0}(x, 3, norm='forward')", _TRANSFORMS),
    ("np.pad(x, ((4, 0), (2, 9)), '{}')", _PADDING),
]
_LINES = [form.format(name) for form, names in _FAMILIES for name in names.split()]
EXPRESSIONS = [
    text.strip() for line in _LINES + _WRITTEN_OUT.splitlines() for text in line.split(";") if text
]
