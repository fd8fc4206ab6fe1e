"""A typed graph as a module of the generic IR, which `irc.load` runs with the same results.

Operator calls stay calls, so that their rules still apply. No value in the module is weak, except
where it enters such a call. An unknown size is computed from the shape of the tensor that has it.
"""

import json
from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from irc import core, dims
from irc.core import Tensor
from irc.core.control import CALL, HigherOrder
from irc.core.graph import Graph
from irc.core.primitive import ALIAS, ZERO
from irc.core.scope import Scope, trace
from irc.core.staged import Staged
from irc.core.tensor import Equation, Type
from irc.dims import Dim
from irc.errors import UnsupportedError
from irc.ir import nodes as ir
from irc.ir.effects import keep_effects
from irc.ir.nodes import ArrayType, Builtin, Const, Node, Prim
from irc.nn.random import NEW_RUN
from irc.ops.application import Application
from irc.support import tree
from irc.transforms.batching import Mapped

# Writes an equation with other operators, or gives None to leave it as it is.
Translator = Callable[["Builder", Equation], Any]
_LARGEST_FILLED = 64  # elements of a uniform constant that is stored whole
_FORMULAS = {
    "floordiv": "ScalarFloorDiv",
    "mod": "ScalarMod",
    "min": "ScalarMin",
    "max": "ScalarMax",
}


class Builder:
    """Fills one graph of the generic IR."""

    def __init__(self, translate: Translator | None) -> None:
        self.graph, self._translate = ir.Graph(), translate
        self._nodes: dict[Tensor, Node] = {}
        self._sizes: dict[dims.Symbol, tuple[Node, int]] = {}
        self._known: dict[Hashable, Node] = {}
        self._effects: list[Node] = []

    def define(self, tensors: Sequence[Tensor], nodes: Sequence[Node]) -> None:
        for tensor, node in zip(tensors, nodes, strict=True):
            self._nodes[tensor] = node
            for axis, size in enumerate(tensor.shape):
                if isinstance(size, Dim) and size.symbol:
                    self._sizes.setdefault(size.symbol, (node, axis))

    def call(self, callee: Any, *args: Any) -> Node:
        """A string names a builtin. Arguments may hold tensors and sizes."""
        function = Builtin(callee) if isinstance(callee, str) else callee
        return self.graph.apply(function, *map(self.node, args))

    def op(self, name: str, /, *args: Any, **attributes: Any) -> Node:
        return self.call(Prim(name, attributes), *args)

    def _with_keywords(self, name: str, args: Any, keywords: dict[str, Any]) -> Node:
        if not keywords:
            return self.call(name, *args)
        return self.call("unpack_call", Const(Builtin(name)), tuple(args), keywords)

    def node(self, value: Any) -> Node:
        if isinstance(value, Node):
            return value
        if isinstance(value, Tensor):
            if value not in self._nodes:
                self._nodes[value] = self._array(value.concrete())
            return self._nodes[value]
        if isinstance(value, Dim):
            return self._size(value)
        if isinstance(value, dict):
            return self.call("make_dict", tuple(value), tuple(value.values()))
        if isinstance(value, slice):
            return self.call("make_slice", value.start, value.stop, value.step)
        if _is_constant(value):
            return Const(tree.map_leaves(_as_stored, value))
        if isinstance(value, tuple | list):
            return self.call("make_list" if isinstance(value, list) else "MakeTuple", *value)
        if value is Ellipsis:
            return self.call("ellipsis")
        raise UnsupportedError(f"MindIR cannot hold a value of type {type(value).__name__}")

    def _array(self, array: Any) -> Node:
        if array.size > _LARGEST_FILLED and 0 in array.strides:
            small = array[tuple(slice(None if step else 1) for step in array.strides)]
            return self.op("BroadcastTo", Const(np.array(small)), shape=array.shape)
        return Const(array)

    def _size(self, size: Dim) -> Node:
        if size.key not in self._known:
            terms: list[list[Any]] = [
                [*map(self._atom, atoms), *[count] * (count != 1 or not atoms)]
                for atoms, count in size.terms.items()
            ]
            products = [reduce(lambda a, b: self.op("ScalarMul", a, b), term) for term in terms]
            self._known[size.key] = reduce(lambda a, b: self.op("ScalarAdd", a, b), products)
        return self._known[size.key]

    def _atom(self, atom: dims.Atom) -> Any:
        if isinstance(atom, dims.Symbol):
            node, axis = self._sizes[atom]
            return self.call("TupleGetItem", self.op("Shape", node), axis)
        if atom.kind == "product":
            return self.op("ScalarMul", *atom.args)
        if atom.kind == "broadcast":
            shape = self.call("F.broadcast_shapes", *((size,) for size in atom.args))
            return self.call("TupleGetItem", shape, 0)
        if not self._translate:
            return self.call(atom.kind, *atom.args)
        return self.op(_FORMULAS[atom.kind], *atom.args)

    def compose(self, function: Callable[..., Any], *inputs: Tensor) -> list[Node]:
        """Write a function of tensors, and give the node of each result."""
        with Scope(detached=True) as scope:
            results = list(map(core.asarray, tree.leaves(function(*inputs))))
        self.write(scope.collect(results)[0])
        return list(map(self.node, results))

    def write(self, equations: Sequence[Equation]) -> None:
        for equation in equations:
            result = self._translate(self, equation) if self._translate else None
            result = self._equation(equation) if result is None else result
            if equation.effect.is_kept:
                self._effects.append(self.node(result))
            if not isinstance(result, list):
                several = equation.primitive.multiple
                result = self._items(result, len(equation.outputs)) if several else [result]
            self.define(equation.outputs, result)

    def finish(self, output: Node) -> None:
        """Give the graph its output, which first runs the effects, in their order."""
        self.graph.output = output
        keep_effects(self.graph, self._effects)

    def _items(self, node: Node, count: int) -> list[Node]:
        return [self.call("TupleGetItem", node, k) for k in range(count)]

    def function(self, graph: Graph, bound: Sequence[Tensor]) -> Node:
        """A closure over the graph's last inputs."""
        inner = Builder(self._translate)
        params = [ir.Param() for _ in graph.inputs]
        inner.define(graph.inputs, params)
        inner.write(graph.equations)
        own = len(params) - len(bound)
        inner.graph.params = params[own:] + params[:own]
        inner.finish(inner.call("MakeTuple", *graph.outputs))
        return self.call("Partial", Const(inner.graph), *bound)

    def _equation(self, equation: Equation) -> Any:
        primitive, inputs, params = equation.primitive, equation.inputs, equation.params
        if primitive is CALL:
            return self._call(params["callee"], inputs)
        if primitive is ALIAS:
            return self.node(inputs[0])
        if primitive is ZERO:
            return self.compose(lambda: core.zeros(params["shape"], params["dtype"]))
        if primitive is NEW_RUN:
            return self.call("staged.new_run", params["draws"].is_seeded)
        if isinstance(primitive, HigherOrder):
            return primitive.save(self, inputs, params)
        return self._with_keywords(f"core.{primitive.name}", inputs, params)

    def _call(self, callee: Any, inputs: Sequence[Tensor]) -> Any:
        if isinstance(callee, Mapped):
            rows = zip(inputs, callee.mapped, strict=True)
            types = [Type(x.dtype, x.shape[is_mapped:]) for x, is_mapped in rows]
            graph, captures = trace(lambda *xs: CALL.apply(xs, {"callee": callee.inner}), types)
            return self.call("staged.map", self.function(graph, captures), inputs, callee.mapped)
        if not isinstance(callee, Application):
            return callee.save(self, inputs)
        op, flags = callee.operator, callee.arguments.slots.values()
        operands = [
            self.call("staged.weak", x) if weak else x
            for x, weak in zip(inputs, flags, strict=True)
        ]
        args = callee.arguments.filled(operands)
        if op.is_random or not _is_constant(tuple(op.attributes.values())):
            keywords = op.attributes | ({"stream": op.stream} if op.is_random else {})
            result = self._with_keywords(f"ops.{op.name}", args, keywords)
        else:
            result = self.op(op.name, *args, **op.attributes)
        leaves = self._leaves(result, callee.result.structure)
        slots = callee.result.slots.items()
        return [
            self.call("F.cast", leaves[k], self.call("F.dtype_of", leaves[k]))
            if weak
            else leaves[k]
            for k, weak in slots
        ]

    def _leaves(self, node: Node, structure: tree.Structure) -> list[Node]:
        if structure is None:
            return [node]
        _, keys, children = structure
        items = [self.call("TupleGetItem", node, key) for key in keys or range(len(children))]
        return [n for pair in zip(items, children, strict=True) for n in self._leaves(*pair)]


def _is_constant(value: Any) -> bool:
    plain = int | float | complex | str | np.dtype | np.generic | np.ndarray | type | None
    if isinstance(value, tuple | list):
        return all(map(_is_constant, value))
    return isinstance(value, plain)


def _as_stored(leaf: Any) -> Any:
    return np.dtype(leaf) if isinstance(leaf, type) else leaf


def _declared(x: Tensor) -> tuple[Any, ...]:
    return tuple(n.symbol and n.symbol.name if isinstance(n, Dim) else n for n in x.shape)


def build_module(
    staged: Staged, graph: Graph, translate: Translator | None, trainable: Sequence[str] | None
) -> ir.Module:
    """`graph` is the staged one, or an equivalent."""
    builder = Builder(translate)
    builder.graph.params = [
        ir.Param(name, ArrayType(x.dtype, _declared(x)))
        for name, x in zip(staged.input_names, graph.inputs, strict=False)
    ]
    weights = [ir.Weight(name, value) for name, value in staged.weights.items()]
    builder.define(graph.inputs, [*builder.graph.params, *weights])
    builder.write(graph.equations)
    builder.finish(builder.node(staged.result(list(graph.outputs))))
    # MindIR has no fields for these.
    interface = {
        "shapes": [param.type.shape for param in builder.graph.params],
        "outputs": list(staged.output_names),
        "trainable": None if trainable is None else list(trainable),
    }
    return ir.Module(builder.graph, weights, metadata={"interface": json.dumps(interface)})
