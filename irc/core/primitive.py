"""A primitive: a NumPy kernel, a type rule, an ONNX lowering and a batching rule, side by side.

Calling one on concrete tensors runs the kernel; otherwise it records an equation. Its derivative
is the rule file of its name, whose `self` holds its parameters.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from irc import dtypes
from irc.core.effects import Effect
from irc.core.scope import is_tracing, log_effect
from irc.core.tensor import Equation, NDArray, Tensor, Type, Typed, constant, dims_in
from irc.dims import Dim, Shape, Size, is_static
from irc.dtypes import INT64, DType
from irc.errors import ArgumentError, Error, UndecidedError
from irc.ir.nodes import Builtin

PRIMITIVES: dict[str, "Primitive"] = {}
_MOST_TRACKED_ELEMENTS = 64


class Wire(Protocol):
    """An ONNX value. The operands given to `lower` have a shape; intermediate ones may not."""

    dtype: DType
    shape: Shape
    value: NDArray | None  # the contents of a constant


class Emitter(Protocol):
    """What a lowering may do. The emitter itself mends dtypes that a runtime has no kernel for."""

    opset: int

    def __call__(self, op_type: str, *inputs: Wire | None, **attributes: Any) -> Wire:
        """One standard ONNX node with one output, in its opset 18 form."""

    def several(
        self, op_type: str, types: Sequence[DType], *inputs: Wire | None, **attributes: Any
    ) -> Sequence[Wire]:
        """A node with one output for each dtype."""

    def constant(self, value: Any, dtype: DType) -> Wire: ...

    def int64(self, value: Size | Sequence[Size]) -> Wire:
        """A scalar or a vector of sizes, computed at run time where they are unknown."""

    def cast(self, x: Wire, dtype: DType) -> Wire: ...

    def compose(self, function: Callable[..., Any], *inputs: Wire) -> Any:
        """Lower a function of tensors, written with other primitives, on shaped operands."""


@dataclass(eq=False, repr=False)
class Primitive:
    """Arrays go by position and parameters by keyword, to each part.

    kernel:  arrays -> array. Unknown sizes in parameters have become ints.
    infer:   tensors -> anything with a dtype and a shape; raises ArgumentError on bad operands. A
             size that depends on the data is a `dims.fresh()`.
    lower:   emitter, wires -> wire. None refuses by name.
    batch:   tensors, each with the batch axis first -> the same. None maps by a loop.
    batch_some: tried first, with a tuple that says which operands have the batch axis; it may
             return NotImplemented.
    multiple: each part gives a list of results.
    variadic: the rule gets the operands as one tuple.
    linear:  the result is zero if any operand at these positions is; `additive`: if all are.
    on_sizes: the kernel also works on object arrays of sizes, which keeps shape arithmetic static.
    elementwise: each result element depends on the same element of the broadcast operands alone.
    rebuild: how an equation is applied to new operands, where calling the primitive is not enough.
    effect:  whether it may be folded, merged and pruned; see `irc.core.effects`.
    """

    name: str
    kernel: Callable[..., Any]
    infer: Callable[..., Any]
    lower: Callable[..., Any] | None = None
    batch: Callable[..., Any] | None = None
    batch_some: Callable[..., Any] | None = None
    multiple: bool = False
    variadic: bool = False
    linear: tuple[int, ...] = ()
    additive: slice | None = None
    on_sizes: bool = False
    elementwise: bool = False
    rebuild: Callable[..., Any] | None = None
    effect: Effect = Effect.PURE

    def __post_init__(self) -> None:
        PRIMITIVES[self.name] = self
        self.rule_name = self.name
        self.ir_constant = Builtin(f"core.{self.name}")

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *inputs: Tensor, **params: Any) -> Any:
        return self.bind(inputs, params)

    def bind(self, inputs: Sequence[Tensor], params: dict[str, Any], weak: bool = False) -> Any:
        """Call the primitive, for results that are weak if `weak` says so."""
        inferred = self.infer(*inputs, **params)
        values = [x.value for x in inputs if x.value is not None]
        if len(values) == len(inputs) and self._folds(params):
            results = [constant(array, weak=weak) for array in self.run(values, params)]
        elif self._gives_zero(inputs):
            results = [symbolic_zero(inferred.dtype, inferred.shape, weak)]
        elif (
            self.on_sizes and (sizes := self._on_sizes(inputs, params, inferred, weak)) is not None
        ):
            results = [sizes]
        else:
            types = inferred if self.multiple else [inferred]
            results = self.record(inputs, params, types, [weak] * len(types))
        return results if self.multiple else results[0]

    def effect_of(self, params: dict[str, Any]) -> Effect:
        return self.effect

    def _folds(self, params: dict[str, Any]) -> bool:
        """Whether it runs at once on known operands."""
        if self.effect is not Effect.PURE and is_tracing():
            return False
        return next(dims_in(params.values()), None) is None

    def run(self, arrays: Sequence[NDArray], params: dict[str, Any]) -> list[NDArray]:
        with np.errstate(all="ignore"):
            return self.compute(arrays, params)

    def compute(self, arrays: Sequence[NDArray], params: dict[str, Any]) -> list[NDArray]:
        """`run`, for a caller that has silenced NumPy's warnings."""
        try:
            result = self.kernel(*arrays, **params)
        except Error:
            raise
        except (IndexError, ValueError, OverflowError, MemoryError) as error:
            raise ArgumentError(f"{self.name.removeprefix('Core')}: {error}") from error
        return list(map(np.asarray, result)) if self.multiple else [np.asarray(result)]

    def record(
        self,
        inputs: Sequence[Tensor],
        params: dict[str, Any],
        types: Sequence[Typed],
        weak: Sequence[bool] = (),
    ) -> list[Tensor]:
        equation = Equation(self, tuple(inputs), params)
        if equation.effect is not Effect.PURE:
            log_effect(equation)
        return equation.make_results(types, weak)

    def apply(self, inputs: Sequence[Tensor], params: dict[str, Any]) -> list[Tensor]:
        """The results of an equation of this primitive on other operands, always as a list."""
        result = (self.rebuild or self)(*inputs, **params)
        return list(result) if self.multiple else [result]

    def _gives_zero(self, inputs: Sequence[Tensor]) -> bool:
        if self.additive:
            terms = inputs[self.additive]
            return any(map(is_symbolic_zero, terms)) and all(map(_is_plain_zero, terms))
        return any(map(is_symbolic_zero, map(inputs.__getitem__, self.linear)))

    def _on_sizes(
        self, inputs: Sequence[Tensor], params: dict[str, Any], out: Typed, weak: bool
    ) -> Tensor | None:
        if dtypes.kind(out.dtype) not in "ib" or not _is_small(out.shape):
            return None
        operands = [x.value if x.value is not None else known_sizes(x) for x in inputs]
        if any(operand is None for operand in operands):
            return None
        try:
            sizes = np.asarray(self.kernel(*operands, **params), object)
            return sizes_tensor(sizes, out.dtype, weak)
        except (UndecidedError, IndexError, ZeroDivisionError):
            return None


def _is_small(shape: Shape) -> bool:
    return is_static(shape) and math.prod(shape) <= _MOST_TRACKED_ELEMENTS


def made_by(x: Tensor, primitive: Primitive) -> bool:
    return x.equation is not None and x.equation.primitive is primitive


ZERO = Primitive(
    "CoreZero",
    kernel=lambda *, dtype, shape: np.broadcast_to(np.zeros((), dtype), shape),
    infer=lambda *, dtype, shape: Type(dtype, shape),
    lower=lambda emit, *, dtype, shape: emit("Expand", emit.constant(0, dtype), emit.int64(shape)),
    rebuild=lambda *, dtype, shape: symbolic_zero(dtype, shape),
)


def symbolic_zero(dtype: DType, shape: Shape, weak: bool = False) -> Tensor:
    """An absent cotangent. It vanishes through linear primitives, even against an infinity."""
    params = {"dtype": dtype, "shape": tuple(shape)}
    return ZERO.record((), params, [Type(dtype, shape)], [weak])[0]


def is_symbolic_zero(x: Tensor) -> bool:
    return x.equation is not None and x.equation.primitive is ZERO


def _is_plain_zero(x: Tensor) -> bool:
    """A symbolic zero or the number 0, as in where(mask, cotangent, 0)."""
    return is_symbolic_zero(x) if x.value is None else not x.ndim and not x.value


def _lower_sizes(emit: Emitter, *, sizes: Shape, shape: Shape, dtype: DType) -> Wire:
    if len(shape) > 1:
        return emit.cast(emit("Reshape", emit.int64(sizes), emit.int64(shape)), dtype)
    return emit.cast(emit.int64(sizes if shape else sizes[0]), dtype)


SIZES = Primitive(
    "CoreSizes",
    kernel=lambda *, sizes, shape, dtype: np.array(sizes, dtype).reshape(shape),
    infer=lambda *, sizes, shape, dtype: Type(dtype, shape),
    lower=_lower_sizes,
)


def sizes_tensor(sizes: NDArray, dtype: DType = INT64, weak: bool = False) -> Tensor:
    """The tensor whose elements are an object array's sizes."""
    flat = tuple(size if isinstance(size, Dim) else int(size) for size in sizes.flat)
    return SIZES.bind((), {"sizes": flat, "shape": sizes.shape, "dtype": dtype}, weak)


def known_sizes(x: Tensor) -> NDArray | None:
    """The elements of a symbolic tensor as an object array of sizes, where they are such."""
    if x.equation is None or x.equation.primitive is not SIZES:
        return None
    return np.array(x.equation.params["sizes"], object).reshape(x.shape)


ALIAS = Primitive(
    "CoreAlias",
    kernel=lambda x: x,
    infer=lambda x: x,
    lower=lambda emit, x: x,
    batch=lambda x: x,
    rebuild=lambda x: x,
)


def alias(x: Tensor) -> Tensor:
    """A symbolic tensor of its own with x's value: something to differentiate with respect to."""
    return ALIAS.record((x,), {}, [x], [x.weak])[0]


def with_weakness(x: Tensor, weak: bool) -> Tensor:
    if x.weak == weak:
        return x
    if x.value is not None:
        return constant(x.value, weak=weak)
    sizes = known_sizes(x)
    if sizes is None:
        return ALIAS.record((x,), {}, [x], [weak])[0]
    return sizes_tensor(sizes, x.dtype, weak)
