"""The typed graph and its primitives. The names here are the vocabulary of operator definitions."""

from irc.core import methods
from irc.core.control import cond, scan, while_loop
from irc.core.convert import asarray, cast, dtype_of, is_array, is_numeric, promote, rank, result_type, shape
from irc.core.cumprod import cumprod
from irc.core.elementwise import absolute, acos, acosh, add, asin, asinh, atan, atan2, atanh, bitwise_and, bitwise_or, bitwise_xor, ceil, clip, conj, cos, cosh, divide, equal, erf, erfc, exp, expm1, floor, floor_divide, floor_mod, fmod, greater, greater_equal, imag, invert, is_complex, isfinite, isinf, isnan, less, less_equal, log, log1p, logical_and, logical_not, logical_or, make_complex, maximum, minimum, multiply, negative, not_equal, power, real, reciprocal, round_even, rsqrt, sigmoid, sign, sin, sinh, sqrt, square, stop_gradient, subtract, tan, tanh, trunc, trunc_divide, where, widen
from irc.core.indexing import RowTensor, argsort, as_indices, flat_positions, flatnonzero, index_add, one_hot, scatter_along, segment_sum, take, take_along
from irc.core.reductions import argmax, argmin, cumsum, matmul, reduce_all, reduce_any, reduce_max, reduce_mean, reduce_min, reduce_prod, reduce_sum, sum_to, unbroadcast
from irc.core.shapes import arange, as_int, as_ints, as_shape, as_size, broadcast_arrays, broadcast_to, concat, embed, expand_dims, flip, full, full_like, invert_permutation, iota, moveaxis, normalize_axes, normalize_axis, ones, ones_like, pad, replace_at, reshape, slice_axis, split, squeeze, stack, swapaxes, tile, transpose, unstack, window, zeros, zeros_like
from irc.core.subscripts import getitem, setitem
from irc.core.tensor import Array, Tensor
