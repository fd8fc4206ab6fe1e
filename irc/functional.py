"""Array functions for rules and programs, on NumPy arrays and on symbolic values alike.

A rule's file calls those in `FUNCTIONS` by name, so that list is part of the file format: names are
only added. Every other NumPy function that can be traced is here too, for programs alone.
"""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from irc import core, dims
from irc.core import methods, protocols
from irc.core.primitives.convert import public
from irc.core.subscripts import At
from irc.errors import did_you_mean
from irc.ir.nodes import Builtin, Host
from irc.numpy import dispatch, layers, registry
from irc.ops import base

_FROM_CORE = """
    conv conv_input_gradient conv_transpose conv_weight_gradient avg_pool max_pool
    max_pool_positions scatter_planes sum_pool_gradient
    absolute acos acosh add arange argmax argmin argsort asarray asin asinh atan atan2 atanh
    bitwise_and bitwise_or bitwise_xor broadcast_to cast ceil clip concat conj cos cosh cumprod
    cumsum divide dtype_of embed equal erf erfc exp expand_dims expm1 flat_positions flatnonzero
    flip floor floor_divide floor_mod fmod full full_like greater greater_equal imag index_add
    invert_permutation iota is_complex isfinite isinf isnan less less_equal log log1p logical_and
    logical_not logical_or make_complex matmul maximum minimum moveaxis multiply negative
    normalize_axes normalize_axis not_equal one_hot ones ones_like pad power promote rank real
    reciprocal reduce_all reduce_any reduce_max reduce_mean reduce_min reduce_prod reduce_sum
    replace_at reshape result_type round_even rsqrt scatter_along segment_sum shape sigmoid sign sin
    sinh slice_axis split sqrt square squeeze stack stop_gradient subtract sum_to swapaxes take
    take_along tan tanh tile transpose trunc trunc_divide unbroadcast unstack where widen window
    zeros zeros_like as_int as_ints as_shape
"""
_LAYERS = "einsum gelu log_softmax logsumexp relu softmax"


def _countable(x: core.Array) -> core.Tensor:
    """Integers of 8 or 16 bits, whose sums would soon wrap, as wide ones."""
    return methods.accumulating(x) if core.dtype_of(x).itemsize < 4 else x


# The spellings that people bring from MindSpore and NumPy.
_SYNONYMS: dict[str, Any] = {
    "abs": core.absolute,
    "neg": core.negative,
    "sub": core.subtract,
    "mul": core.multiply,
    "div": core.divide,
    "pow": core.power,
    "round": core.round_even,
    "select": core.where,
    "dtype": core.dtype_of,
    "sum": lambda x, axis=None, keepdims=False: core.reduce_sum(_countable(x), axis, keepdims),
    "mean": core.reduce_mean,
    "prod": lambda x, axis=None, keepdims=False: core.reduce_prod(_countable(x), axis, keepdims),
    "max": core.reduce_max,
    "min": core.reduce_min,
    "size": lambda x: core.asarray(x).size,
    "fill": lambda dtype, shape, value: core.full(shape, value, dtype),
    "depend": lambda value, _: value,
}
_OTHERS: dict[str, Any] = {
    "broadcast_shapes": dims.broadcast_shapes,
    "operator_vjp": base.operator_vjp,
    "row_tensor": core.RowTensor,
}


def _published(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    wrapper = protocols.copying(public(function))
    wrapper.__name__, wrapper.__qualname__, wrapper.__module__ = name, name, __name__
    vars(wrapper).update(ir_constant=Builtin(f"F.{name}"), __wrapped__=function)
    return wrapper


_BODIES = {name: getattr(core, name) for name in _FROM_CORE.split()} | _SYNONYMS | _OTHERS
_BODIES |= {name: getattr(layers, name) for name in _LAYERS.split()}
FUNCTIONS = {name: _published(name, function) for name, function in sorted(_BODIES.items())}
__all__ = list(FUNCTIONS)
_NAMESPACES = ("fft", "linalg")


def at(x: core.Array) -> At:
    """`x.at`, for NumPy arrays too: `F.at(x)[key].set(value)` gives a changed copy of x."""
    return At(x)


vars(at)["ir_constant"] = Host(at)


@functools.cache
def _from_numpy(name: str) -> Any:
    if name in _NAMESPACES:
        inside = [key for key in registry.supported() if key.startswith(f"{name}.")]
        return SimpleNamespace(**{key.partition(".")[2]: _from_numpy(key) for key in inside})
    if (function := dispatch.find(name)) is None:
        return None
    wrapper = public(function)
    wrapper.__name__, wrapper.__qualname__, wrapper.__module__ = name, name, __name__
    vars(wrapper)["ir_constant"] = Host(wrapper)
    return wrapper


def __getattr__(name: str) -> Any:
    if name in FUNCTIONS:
        return FUNCTIONS[name]
    if name.startswith("_"):
        raise AttributeError(name)
    if (found := _from_numpy(name)) is None:
        hint = did_you_mean(name, __dir__())
        raise AttributeError(f"irc.functional has no function {name!r}{hint}")
    return found


def __dir__() -> list[str]:
    from_numpy = [name for name in registry.supported() if "." not in name]
    return sorted({*FUNCTIONS, *from_numpy, *_NAMESPACES, "at"})
