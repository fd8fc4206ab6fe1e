"""Lowering a typed graph to ONNX nodes: the `Emitter` that primitives see.

An unknown size is read, where it is first needed, from the shape of a value that has it. Nodes are
shared within a scope, so a lowering may ask for the same size or constant as often as it likes.
"""

import functools
import itertools
from collections import ChainMap, Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any

import numpy as np

from irc import dims, dtypes
from irc.core import asarray
from irc.core.graph import Graph, placeholder
from irc.core.primitive import Primitive
from irc.core.scope import Scope
from irc.core.tensor import NDArray, Tensor, constant
from irc.dims import Atom, Dim, Shape, Size, Symbol
from irc.dtypes import BOOL, INT64, DType
from irc.errors import LimitError, UnsupportedError
from irc.onnx.export import control, narrow_types
from irc.onnx.export.nodes import Node, Region, Wire
from irc.onnx.export.opsets import in_opset
from irc.onnx.export.target import Lowering, Target
from irc.support import progress, tree
from irc.transforms.optimize.prune import prune
from irc.transforms.optimize.simplify import Simplifier, array_key, value_key

_GIVE_BOOL = set("Equal Less LessOrEqual Greater GreaterOrEqual IsNaN IsInf".split())
_GIVE_INT64 = set("Shape Size ArgMax ArgMin NonZero".split())
_LARGEST_SPELLED_OUT = 64  # elements of a constant that repeats itself
_NO_ATTRIBUTES = MappingProxyType[str, object]({})


def _result_dtype(op_type: str, inputs: Sequence[Any], attributes: dict[str, Any]) -> DType:
    if op_type in _GIVE_BOOL:
        return BOOL
    if op_type in _GIVE_INT64:
        return INT64
    if op_type == "ConstantOfShape":
        return attributes.get("value", np.float32(0)).dtype
    return inputs[{"Where": 1, "OneHot": 2}.get(op_type, 0)].dtype


def _compact(array: NDArray) -> NDArray:
    """The smallest piece that broadcasts to the array, as far as is cheap to see."""
    piece = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    first = piece[(slice(1),) * piece.ndim]
    if first.tobytes() == piece.flat[-1].tobytes():
        bits = f"u{piece.itemsize}"
        if (piece.view(bits) == first.view(bits)).all():
            return first
    return piece


def _use_counts(graph: Graph) -> dict[int, int]:
    """By serial number. A plain dict is quicker to update than a Counter."""
    operands = [x.serial for equation in graph.equations for x in equation.inputs]
    return dict(Counter(operands + [y.serial for y in graph.outputs]))


class OnnxEmitter:
    def __init__(self, opset: int, target: Target) -> None:
        self.opset, self.target = opset, target
        self._lowerings: dict[Primitive, list[Lowering]] = {}
        for lowering in target.lowerings:
            for primitive in lowering.primitives:
                self._lowerings.setdefault(primitive, []).append(lowering)
        self.region = Region()
        self.constants: dict[Hashable, Wire] = {}
        self.dtypes: set[DType] = set()  # of all wires but the constants
        # By a wire's key: the node whose first output it is, and how many equations read it.
        self.makers: list[Node | None] = []
        self.readers: list[int] = []
        self._known: dict[Hashable, tuple[Wire, ...]] = {}
        self._holders: ChainMap[Symbol, tuple[Wire, int]] = ChainMap()

    def forget(self) -> None:
        """Free the tables that only further lowering would need."""
        for table in (self._known, self.makers, self.readers):
            table.clear()

    def _new_key(self) -> int:
        self.makers.append(None)
        self.readers.append(0)
        return len(self.makers) - 1

    def wire(self, dtype: DType, shape: Any = None) -> Wire:
        self.dtypes.add(dtype)
        return Wire(self._new_key(), dtype, shape)

    def node(
        self, op_type: str, types: Sequence[DType], *inputs: Any, **attributes: Any
    ) -> list[Wire]:
        """A node whose dtypes are left as they are."""
        return self.add(op_type, types, inputs, attributes)

    def add(
        self, op_type: str, types: Sequence[DType], inputs: Any, attributes: dict[str, Any]
    ) -> list[Wire]:
        """`node`, for a caller that has the arguments packed. It may change the attributes."""
        op_type, inputs, attributes = in_opset(self, op_type, inputs, attributes)
        key = (op_type, *[x and x.key for x in inputs], len(types))
        if attributes:
            key += (*attributes, *map(value_key, attributes.values()))
        outputs = self._known.get(key)
        if outputs is None:
            outputs = self._known[key] = tuple(map(self.wire, types))
            name = attributes.pop("name", "")
            node = Node(op_type, inputs, outputs, attributes or _NO_ATTRIBUTES, name)
            self.makers[outputs[0].key] = node
            self.region.nodes.append(node)
        return list(outputs)

    def plain(self, op_type: str, *inputs: Any, **attributes: Any) -> Wire:
        """A node with one output, whose dtypes are left as they are."""
        dtype = _result_dtype(op_type, inputs, attributes)
        return self.node(op_type, [dtype], *inputs, **attributes)[0]

    def __call__(self, op_type: str, *inputs: Any, **attributes: Any) -> Wire:
        dtype = _result_dtype(op_type, inputs, attributes)
        return self._legal(op_type, [dtype], inputs, attributes)[0]

    def several(
        self, op_type: str, types: Sequence[DType], *inputs: Any, **attributes: Any
    ) -> list[Wire]:
        return self._legal(op_type, types, inputs, attributes)

    def _legal(
        self, op_type: str, types: Sequence[DType], inputs: Any, attributes: dict[str, Any]
    ) -> list[Wire]:
        if not dtypes.NATIVE.issuperset([*types, *[x.dtype for x in inputs if x]]):
            return narrow_types.in_carriers(self, op_type, types, inputs, attributes)
        if self.target.legalize is None:
            return self.add(op_type, types, inputs, attributes)
        return self.target.legalize(self, op_type, types, inputs, attributes)

    def constant(self, value: Any, dtype: DType) -> Wire:
        array = np.asarray(value, dtype)
        if array.size > _LARGEST_SPELLED_OUT and (piece := _compact(array)).size < array.size:
            expanded = self("Expand", self.constant(piece, dtype), self.int64(array.shape))
            return Wire(expanded.key, array.dtype, array.shape, array)
        key = array_key(array)
        if key not in self.constants:
            self.constants[key] = Wire(self._new_key(), array.dtype, array.shape, array)
        return self.constants[key]

    def cast(self, x: Any, dtype: DType) -> Wire:
        if x.dtype == dtype:
            return x
        if x.value is not None:
            with np.errstate(all="ignore"):
                return self.constant(x.value.astype(dtype), dtype)
        dtype = np.dtype(dtype)
        (result,) = self.node("Cast", [dtype], x, to=dtype, **narrow_types.cast_attributes(dtype))
        return Wire(result.key, result.dtype, x.shape)

    def int64(self, value: Any) -> Wire:
        if isinstance(value, Dim):
            return Wire(self("Squeeze", self._size(value), self.int64([0])).key, INT64, ())
        if dims.is_size(value) or dims.is_static(value):
            try:
                return self.constant(value, INT64)
            except OverflowError as error:
                raise LimitError(f"the size {value} does not fit in 64 bits") from error
        pieces: list[Wire] = []
        for unknown, run in itertools.groupby(value, lambda size: type(size) is Dim):
            sizes = list(run)
            pieces += map(self._size, sizes) if unknown else [self.int64(sizes)]
        joined = self("Concat", *pieces, axis=0) if len(pieces) > 1 else pieces[0]
        return Wire(joined.key, INT64, (len(value),))

    def _size(self, size: Size) -> Wire:
        """A size as a vector of one element."""
        for formula in size.formulas() if isinstance(size, Dim) else ():
            if formula not in self._known:
                self._known[formula] = (self._formula(formula),)
        return self._polynomial(size)

    def _polynomial(self, size: Size) -> Wire:
        terms = []
        for atoms, coefficient in dims.terms_of(size).items():
            factors = [self._atom(atom) for atom in atoms]
            if coefficient != 1 or not atoms:
                factors.append(self.int64([coefficient]))
            terms.append(functools.reduce(functools.partial(self, "Mul"), factors))
        return functools.reduce(functools.partial(self, "Add"), terms)

    def _atom(self, atom: Atom) -> Wire:
        if not isinstance(atom, Symbol):
            return self._known[atom][0]
        if atom not in self._holders:
            raise UnsupportedError(f"the size {atom} is not a dimension of any array in reach")
        holder, axis = self._holders[atom]
        return self("Shape", holder, start=axis, end=axis + 1)

    def _formula(self, atom: dims.Formula) -> Wire:
        args, one = list(map(self._polynomial, atom.args)), self.int64([1])
        if atom.kind == "product":
            return self("Mul", *args)
        if atom.kind == "broadcast":
            return functools.reduce(lambda a, b: self("Where", self("Equal", a, one), b, a), args)
        if atom.kind in ("min", "max"):
            return self(atom.kind.title(), *args)
        a, b = args
        if not dims.differ(atom.args[1], 0):  # the reshape of an empty array divides 0 by 0
            b = self("Where", self("Equal", b, self.int64([0])), one, b)
        if atom.kind == "mod":
            return self.plain("Mod", a, b)
        if any(dims.bounds(arg)[0] < 0 for arg in atom.args):  # Div truncates
            a = self("Sub", a, self.plain("Mod", a, b))
        return self.plain("Div", a, b)

    def typed(self, x: Wire, shape: Shape) -> Wire:
        """The wire with its shape, from which unknown sizes can be read from now on."""
        for axis, size in enumerate(shape):
            if type(size) is Dim and (symbol := size.symbol) and symbol not in self._holders:
                self._holders[symbol] = x, axis
        return x if x.shape is shape else Wire(x.key, x.dtype, shape, x.value)

    @contextmanager
    def nested(self) -> Iterator[Region]:
        outer, known = (self.region, self._holders), len(self._known)
        self.region, self._holders = Region(), self._holders.new_child()
        try:
            yield self.region
        finally:
            self.region, self._holders = outer
            while len(self._known) > known:  # the region's own nodes came last
                self._known.popitem()

    branch = control.branch
    loop = control.loop

    def standard(self, primitive: Primitive, *inputs: Wire, **params: Any) -> Any:
        """Emit a primitive by its own lowering."""
        lowering = primitive.lower
        if lowering is None:
            raise UnsupportedError(
                f"{primitive.name.removeprefix('Core')} has no counterpart in standard ONNX; "
                "it runs on the NumPy back end only"
            )
        return lowering(self, *inputs, **params)

    def _apply(self, primitive: Primitive, inputs: list[Wire], params: dict[str, Any]) -> Any:
        kind = dtypes.kind(inputs[0].dtype) if inputs else ""
        arguments = (self, primitive, *inputs)
        for _, kinds, function in self._lowerings.get(primitive, ()):
            if kind in kinds:
                result = function(*arguments, **params)
                if result is not None:
                    return result
        return self.standard(primitive, *inputs, **params)

    def lower(self, graph: Graph, args: Sequence[Wire]) -> list[Wire]:
        """Emit a graph of primitives, applied to wires."""
        wires = {x.serial: self.typed(w, x.shape) for x, w in zip(graph.inputs, args, strict=True)}
        uses = _use_counts(graph)
        for wire in args:
            self.readers[wire.key] += 1

        def read(x: Tensor) -> Wire:
            if x.value is not None:
                return self.constant(x.value, x.dtype)
            uses[x.serial] = left = uses[x.serial] - 1
            return wires[x.serial] if left else wires.pop(x.serial)

        for equation in progress.tracked(graph.walk(), len(graph.equations), "lowering"):
            primitive, first_new = equation.primitive, len(self.makers)
            result = self._apply(primitive, list(map(read, equation.inputs)), equation.params)
            results = result if primitive.multiple else [result]
            for x, wire in zip(equation.outputs, results, strict=True):
                assert wire.dtype == x.dtype, f"{primitive} lowers to {wire.dtype}, not {x.dtype}"
                if wire.shape is None and wire.key >= first_new:  # which spares a second Wire
                    wire.shape = x.shape
                wires[x.serial] = self.typed(wire, x.shape)
                self.readers[wire.key] += uses.get(x.serial, 0)
        return list(map(read, graph.outputs))

    def compose(self, function: Callable[..., Any], *inputs: Any) -> Any:
        scope = Scope()
        tensors = [placeholder(x) if x.value is None else constant(x.value) for x in inputs]
        wires = {x: wire for x, wire in zip(tensors, inputs, strict=True) if x.value is None}
        results, structure = tree.flatten(function(*tensors))
        outputs = Simplifier().inline(list(map(asarray, results)), scope)
        graph, captures = scope.close(list(wires), outputs)
        # The body captures other tensors only for their sizes, which are in reach already.
        args = [*wires.values(), *(self.wire(x.dtype) for x in captures)]
        return tree.unflatten(structure, self.lower(prune(graph), args))
