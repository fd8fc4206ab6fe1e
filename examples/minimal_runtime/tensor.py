"""Tensors, type promotion, Python's operators on tensors, and the tapes that `vjp` reads."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
DType = np.dtype[Any]
NUMBERS = (bool, int, float, complex)
_RANK = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
_DEFAULT = [np.dtype(name) for name in ("bool", "int64", "float32", "complex64")]


class Tensor:
    """An array. A weak one stands for a Python number, and brings only its kind to a promotion."""

    def __init__(self, array: Any, weak: bool = False) -> None:
        self.array, self.weak = np.asarray(array), weak
        self.shape, self.ndim, self.dtype = self.array.shape, self.array.ndim, self.array.dtype

    def __bool__(self) -> bool:
        return bool(self.array.item())

    def __index__(self) -> int:
        return operator.index(self.array.item())

    def __int__(self) -> int:
        return int(self.array.item())

    def __float__(self) -> float:
        return float(self.array.item())

    def __complex__(self) -> complex:
        return complex(self.array.item())

    def __hash__(self) -> int:
        return hash(self.array.item())

    def __format__(self, spec: str) -> str:
        return format(self.array[()], spec)

    def __repr__(self) -> str:
        return str(self.array)

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[k] for k in range(len(self)))

    def __contains__(self, item: Any) -> bool:
        return bool((self.array == asarray(item).array).any())

    def __neg__(self) -> "Tensor":
        return negative(self)

    def __getitem__(self, key: Any) -> "Tensor":
        return take_flat(self, _positions(self, key))


def to_tensors(value: Any) -> Any:
    return map_leaves(lambda x: Tensor(x) if isinstance(x, np.ndarray | np.generic) else x, value)


def to_arrays(value: Any) -> Any:
    return map_leaves(lambda x: np.array(x.array) if isinstance(x, Tensor) else x, value)


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, tuple | list):
        items = [map_leaves(function, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, dict):
        return {key: map_leaves(function, item) for key, item in value.items()}
    return function(value)


@dataclass
class Application:
    primitive: str
    inputs: Sequence[Tensor]
    parameters: dict[str, Any]
    outputs: list[Tensor]


@dataclass
class Tape:
    """The applications of primitives that depend on the `active` tensors, which go by `id`."""

    active: set[int]
    applications: list[Application] = field(default_factory=list)


TAPES: ContextVar[tuple[Tape, ...]] = ContextVar("tapes", default=())


def apply(
    primitive: str, kernel: Any, inputs: Sequence[Tensor], weak: bool = False, /, **parameters: Any
) -> Any:
    """Run a primitive's NumPy kernel, and note that on each open tape that follows an input."""
    with np.errstate(all="ignore"):
        result = kernel(*(x.array for x in inputs), **parameters)
    outputs = [Tensor(y, weak) for y in (result if isinstance(result, list) else [result])]
    smooth = [id(y) for y in outputs if y.dtype.kind in "fc" and primitive != "StopGradient"]
    for tape in TAPES.get():
        if smooth and any(id(x) in tape.active for x in inputs):
            tape.active.update(smooth)
            tape.applications.append(Application(primitive, inputs, parameters, outputs))
    return outputs if isinstance(result, list) else outputs[0]


def asarray(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if isinstance(value, NUMBERS):
        return Tensor(np.array(value, type(value)), weak=True)
    if not isinstance(value, tuple | list | range):
        raise TypeError(f"{value!r} is not an array or a number")
    if not value:
        return Tensor(np.zeros(0, np.int64))
    rows = [reshape(x, (1, *x.shape)) for x in promote(*value)]
    return apply("CoreConcat", lambda *xs, axis: np.concatenate(xs, axis), rows, axis=0)


def _join(a: DType, b: DType) -> DType:
    low, high = sorted((a, b), key=lambda dtype: _RANK[dtype.kind])
    if high.kind in "iu":
        joined = np.promote_types(a, b)
        return joined if joined.kind in "iu" else np.dtype(np.int64)
    return np.promote_types(a, b) if low.kind in "fc" else high


def result_type(*values: Any) -> DType:
    tensors = list(map(asarray, values))
    dtype = reduce(_join, [x.dtype for x in tensors if not x.weak] or [x.dtype for x in tensors])
    rank = max(_RANK[x.dtype.kind] for x in tensors)
    return _join(dtype, _DEFAULT[rank]) if rank > _RANK[dtype.kind] else dtype


def _converted(x: Array, dtype: DType) -> Array:
    return (x.real if dtype.kind in "iuf" else x).astype(dtype, copy=False)


def cast(x: Any, dtype: DType, weak: bool = False) -> Tensor:
    return apply("CoreCast", _converted, [asarray(x)], weak, dtype=np.dtype(dtype))


def promote(*values: Any) -> list[Tensor]:
    tensors = list(map(asarray, values))
    if all(x.dtype == tensors[0].dtype for x in tensors):
        return tensors
    dtype = result_type(*tensors)
    return [x if x.dtype == dtype else cast(x, dtype) for x in tensors]


def reshape(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    return apply("CoreReshape", lambda x, shape: x.reshape(shape), [x], shape=shape)


def elementwise(primitive: str, kernel: Any, on_floats: bool = False) -> Callable[..., Tensor]:
    def function(*values: Any) -> Tensor:
        operands = list(map(asarray, values))
        weak = all(x.weak for x in operands)
        operands = promote(*operands)
        if on_floats and operands[0].dtype.kind in "biu":
            operands = [cast(x, np.dtype("float64" if weak else "float32")) for x in operands]
        return apply(primitive, kernel, operands, weak)

    return function


def select(condition: Any, x: Any, y: Any) -> Tensor:
    condition, x, y = cast(condition, np.dtype(bool)), asarray(x), asarray(y)
    weak = x.weak and y.weak and not (condition.ndim or x.ndim or y.ndim)
    return apply("Select", np.where, [condition, *promote(x, y)], weak)


def _positions(x: Tensor, key: Any) -> Any:
    """The row-major positions of the elements that `x[key]` reads."""
    return np.arange(x.array.size).reshape(x.shape)[to_arrays(key)]


def take_flat(x: Tensor, positions: Any) -> Tensor:
    return apply("CoreTake", np.take, [reshape(x, (x.array.size,)), Tensor(positions)], axis=0)


def with_item(x: Tensor, key: Any, value: Any) -> Tensor:
    value, targets = cast(value, x.dtype), _positions(x, key)
    source = np.full(x.array.size, -1)
    source[targets] = np.arange(value.array.size).reshape(value.shape)
    source = source.reshape(x.shape)
    return select(Tensor(source < 0), x, take_flat(value, source)) if value.array.size else x


def _power(x: Array, y: Array) -> Array:
    """An integer to a negative power is truncated."""
    if y.dtype.kind != "i":
        return np.power(x, y)
    return np.where((y < 0) & (abs(x) != 1), 0, np.power(x, np.where(y < 0, y & 1, y)))


negative = elementwise("Neg", np.negative)
_OPERATORS = {
    "add": elementwise("Add", np.add),
    "sub": elementwise("Sub", np.subtract),
    "mul": elementwise("Mul", np.multiply),
    "truediv": elementwise("RealDiv", np.divide, on_floats=True),
    "floordiv": elementwise("FloorDiv", np.floor_divide),
    "mod": elementwise("FloorMod", np.remainder),
    "pow": elementwise("Pow", _power),
    "and": elementwise("CoreBitwiseAnd", np.bitwise_and),
    "or": elementwise("CoreBitwiseOr", np.bitwise_or),
    "xor": elementwise("CoreBitwiseXor", np.bitwise_xor),
    "eq": elementwise("Equal", np.equal),
    "ne": elementwise("NotEqual", np.not_equal),
    "lt": elementwise("Less", np.less),
    "le": elementwise("LessEqual", np.less_equal),
}


def _method(function: Callable[..., Tensor], reflected: bool) -> Callable[..., Any]:
    def method(x: Tensor, other: Any) -> Any:
        if not isinstance(other, (Tensor, *NUMBERS) if x.weak else (Tensor, *NUMBERS, tuple, list)):
            return NotImplemented
        return function(other, x) if reflected else function(x, other)

    return method


for _name, _function in _OPERATORS.items():
    setattr(Tensor, f"__{_name}__", _method(_function, reflected=False))
    # Python reflects a comparison by calling its mirror image.
    _mirror = {"lt": "gt", "le": "ge", "eq": None, "ne": None}.get(_name, f"r{_name}")
    if _mirror:
        setattr(Tensor, f"__{_mirror}__", _method(_function, reflected=True))
