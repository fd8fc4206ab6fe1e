"""Making tensors from Python and NumPy values, changing their dtype, and giving them back."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from irc import dtypes
from irc.core import user_code
from irc.core.primitive import SIZES, Primitive, sizes_tensor, with_weakness
from irc.core.tensor import Array, NDArray, Tensor, Type, constant
from irc.dims import Dim, Shape
from irc.dtypes import DType, as_dtype
from irc.errors import ArgumentError, UnsupportedError
from irc.support import tree

_SCALARS = {bool: dtypes.BOOL, int: dtypes.INT64, float: dtypes.FLOAT64, complex: dtypes.COMPLEX128}
_NUMPY = (np.ndarray, np.generic)
Function = TypeVar("Function", bound=Callable[..., Any])


class Convertible:
    """A value that stands for a tensor and is left as it is until one is needed."""

    def dense(self) -> Tensor:
        raise NotImplementedError


def _cast_kernel(x: NDArray, *, dtype: DType) -> NDArray:
    if x.dtype == object:
        return x
    if dtypes.is_complex(x.dtype) and dtypes.kind(dtype) not in "cb":
        x = x.real
    if dtypes.is_quantized(x.dtype):  # NumPy cannot convert between some of these
        x = x.astype(dtypes.carrier(x.dtype))
    if x.size > 1 and not any(x.strides):  # a filled array stays unmaterialized
        return np.broadcast_to(x.flat[:1].astype(dtype).reshape(()), x.shape)
    return x.astype(dtype)


CAST: Primitive = Primitive(
    "CoreCast",
    kernel=_cast_kernel,
    infer=lambda x, *, dtype: Type(dtype, x.shape),
    lower=lambda emit, x, *, dtype: emit.cast(x, dtype),
    batch=lambda x, *, dtype: CAST(x, dtype=dtype),
    linear=(0,),
)


def is_array(value: Any) -> bool:
    return isinstance(value, Tensor | np.ndarray | np.generic | Convertible)


def is_numeric(value: Any) -> bool:
    return is_array(value) or isinstance(value, int | float | complex | Dim)


def asarray(value: Any) -> Array:
    """A tensor. Python scalars and unknown sizes become weak ones."""
    kind = type(value)
    if kind is Tensor:
        if (call := user_code.current.get()) and call.has_changes:
            user_code.check_unchanged(value, call)
        return value
    if kind in _SCALARS:
        if kind is int and not -(2**63) <= value < 2**63:
            raise ArgumentError(f"{value} does not fit in 64 bits")
        return constant(np.array(value, _SCALARS[kind]), weak=True)
    if kind is Dim:
        return with_weakness(sizes_tensor(np.array(value, object)), True)
    if isinstance(value, Convertible):
        return value.dense()
    if isinstance(value, tuple | list):
        return _from_sequence(value)
    if not isinstance(value, np.ndarray | np.generic):
        raise ArgumentError(f"expected an array or a number, got {value!r:.60}")
    return constant(_plain_array(value))


def _plain_array(value: NDArray | np.generic) -> NDArray:
    kind = type(value)
    if kind is not np.ndarray and isinstance(value, np.ndarray) and _has_own_arithmetic(kind):
        raise UnsupportedError(
            f"a {kind.__name__} computes differently from a plain array; "
            "pass np.asarray of it, and a mask as an array of its own"
        )
    array = np.asarray(value)
    if array.dtype not in dtypes.SUPPORTED:
        return array.astype(as_dtype(array.dtype))
    call = user_code.current.get()
    return user_code.snapshot(array, call) if call and isinstance(value, np.ndarray) else array


def _has_own_arithmetic(kind: type) -> bool:
    hooks = ("__mul__", "__array_ufunc__", "__array_function__")
    return any(getattr(kind, name) is not getattr(np.ndarray, name) for name in hooks)


def _from_sequence(items: Sequence[Any]) -> Tensor:
    found = tree.leaves(items)
    if any(isinstance(leaf, Tensor) and leaf.value is None for leaf in found):
        return asarray(items[0])._stack_with(items[1:])
    try:
        if any(isinstance(leaf, Dim) for leaf in found):
            return sizes_tensor(np.array(items, object))
        return asarray(np.array(items) if found else np.array(items, dtypes.INT64))
    except ValueError as error:
        raise ArgumentError(f"{items!r:.60} is not a rectangular array of numbers") from error


def cast(x: Array, dtype: Any) -> Array:
    """Convert the elements. A complex number gives a real one its real part."""
    x, dtype = asarray(x), as_dtype(dtype)
    if x.dtype == dtype:
        return with_weakness(x, False)
    if dtypes.is_quantized(dtype) and dtypes.is_inexact(x.dtype) and x.value is None:
        raise ArgumentError(f"a cast to {dtype} would cut the gradient: it is for stored values")
    if (
        dtypes.kind(x.dtype) == dtypes.kind(dtype) == "i"
        and x.equation
        and x.equation.primitive is SIZES
    ):
        return x.equation.primitive(**x.equation.params | {"dtype": dtype})
    return CAST(x, dtype=dtype)


def result_type(*values: Array) -> DType:
    tensors = list(map(asarray, values))
    return dtypes.promote(
        (x.dtype for x in tensors if not x.weak), (x.dtype for x in tensors if x.weak)
    )


def promote(*values: Array) -> list[Array]:
    """The values as tensors of their common dtype."""
    tensors = list(map(asarray, values))
    dtype = tensors[0].dtype
    if all(x.dtype == dtype for x in tensors):
        return tensors
    dtype = result_type(*tensors)
    for x in tensors:
        is_integer = x.weak and dtypes.kind(x.dtype) == "i" and dtypes.is_integer(dtype)
        if is_integer and x.value is not None and (x.value.astype(dtype) != x.value).any():
            raise ArgumentError(f"{x.value} does not fit in {dtype}")
    return [x if x.dtype == dtype else cast(x, dtype) for x in tensors]


def shape(x: Array) -> Shape:
    return asarray(x).shape


def rank(x: Array) -> int:
    return asarray(x).ndim


def dtype_of(x: Array) -> DType:
    return asarray(x).dtype


def wrap(values: Any) -> Any:
    """A structure with its NumPy arrays as tensors, so that operators follow irc's promotion."""
    return tree.map_leaves(lambda x: asarray(x) if issubclass(type(x), _NUMPY) else x, values)


def unwrap(values: Any, arguments: Any = ()) -> Any:
    """A structure with its concrete tensors as arrays that share no memory with the arguments."""
    given = [leaf for leaf in tree.leaves(arguments) if isinstance(leaf, np.ndarray)]
    owners = {id(user_code.owner(array)) for array in given}

    def release(leaf: Any) -> Any:
        if not isinstance(leaf, Tensor) or leaf.value is None:
            return leaf
        array = leaf.value
        if array.flags.writeable and id(user_code.owner(array)) not in owners:
            owners.add(id(user_code.owner(array)))
            return array
        return array.copy()

    return tree.map_leaves(release, values)


def at_boundary(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call a function of tensors for a caller who, having passed none, expects arrays back."""
    result = function(*wrap(args), **wrap(kwargs))
    if any(isinstance(leaf, Tensor) for leaf in tree.leaves((args, kwargs))):
        return result
    return unwrap(result, (args, kwargs))


def public(function: Function) -> Function:
    @functools.wraps(function, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        return at_boundary(function, args, kwargs)

    return call  # type: ignore[return-value]
