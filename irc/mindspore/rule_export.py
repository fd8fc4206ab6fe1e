"""A compiled rule as a file that MindSpore 2.0.0 loads in place of its own.

Its loader knows operator classes by their dotted paths, Python's operators as generic functions,
other functions by their modules, and loops as recursion. What has no such form is refused by name.
"""

import inspect
import struct
from collections.abc import Callable

from irc.dtypes import as_dtype
from irc.errors import UnsupportedError
from irc.frontend.compiler import compile_function
from irc.frontend.registry import Registration
from irc.ir.nodes import (
    Apply,
    Builtin,
    Class,
    Const,
    Graph,
    Module,
    Namespace,
    Node,
    Param,
    Prim,
    Symbol,
)
from irc.ir.scopes import builtin_of
from irc.ir.spelling import DTYPE_NAMES
from irc.mindir.mind_ir_pb2 import ModelProto
from irc.mindir.writer import to_bytes
from irc.mindspore import names, rule_functions
from irc.mindspore.source_hashes import fields_for
from irc.mindspore.sources.package import NATIVE
from irc.ops.base import find_operator
from irc.passes import optimize
from irc.passes.cleanup import dce
from irc.passes.sweep import graphs_of, sweep

_STANDARD_METHODS = "mindspore._extends.parse.standard_method"
_RESOLVED = {
    **{name: f"ms_{name}" for name in ("len", "abs", "min", "max", "sum", "round")},
    **{"enumerate": "enumerate_", "hasattr": "hasattr", "iterable": "ms_iter"},
}
_GENERIC = """
    add sub mul div floordiv mod pow negative equal not_equal less less_equal greater greater_equal
    logical_not in not_in getitem setitem bitwise_and bitwise_or bitwise_xor left_shift right_shift
    unpack_call
""".split()
_PLAIN = ("Switch", "getattr", "resolve", "Depend", "Partial", "raise")
_SIGNED = """
    MakeTuple make_list make_dict make_slice make_range TupleGetItem tuple_setitem isinstance is_
    is_not
""".split()
_PYTHON_TYPES = ("tuple", "list", "str", "int", "float", "bool")
_TYPES = {name: name for name in _PYTHON_TYPES} | {"Tensor": "mindspore.common.tensor.Tensor"}
# The members that irc's values have and MindSpore's lack, or have with another meaning.
_OWN_MEMBERS = ("kind", "add_prim_attr", "set_prim_instance_name")


def to_native_bytes(module: Module, rule: Registration) -> bytes:
    """This changes the module."""
    fields = fields_for(rule)
    if not rule.is_foreign:
        _fill_absent_gradients(module)
    while sweep(module, _with_functions_inlined):
        optimize(module)
    sweep(module, _with_plain_control)
    dce(module)
    for graph in graphs_of(module):
        _Speller(graph).respell()
    message = ModelProto.FromString(to_bytes(module))
    message.graph.bprop_filepath, message.graph.bprop_hash = fields
    data: bytes = message.SerializeToString(deterministic=True)
    return data


def _lacks(what: str) -> UnsupportedError:
    return UnsupportedError(f"the rule needs {what}, which MindSpore 2.0.0 cannot load")


def _fill_absent_gradients(module: Module) -> None:
    """irc's rules give None for an input without a gradient, where MindSpore wants zeros."""
    entry = module.entry
    result, gradients = entry.output, []
    for position, x in enumerate(entry.params[module.takes_self : -2]):
        gradient = entry.apply(Builtin("TupleGetItem"), result, position)
        zeros, given = Graph("zeros"), Graph("given", output=gradient)
        zeros.output = zeros.apply(Builtin("zeros_like"), x)
        is_absent = entry.apply(Builtin("is_"), gradient, None)
        gradients.append(entry.apply(entry.apply(Builtin("Switch"), is_absent, zeros, given)))
    entry.output = entry.apply(Builtin("MakeTuple"), *gradients)
    optimize(module)


def _written_call(node: Apply) -> tuple[Node, list[Node], dict[str, Node]] | None:
    """The callee, arguments and keywords of a call, where it spreads nothing of unknown length."""
    if builtin_of(node) != "unpack_call":
        return node.callee, list(node.args), {}
    args: list[Node] = []
    keywords: dict[str, Node] = {}
    for part in node.args[1:]:
        if isinstance(part, Apply) and builtin_of(part) == "make_dict":
            keys, values = map(_items, part.args)
            if keys is None or values is None or not all(isinstance(k, Const) for k in keys):
                return None
            spelled = [key.value for key in keys if isinstance(key, Const)]
            keywords |= zip(spelled, values, strict=True)
        elif (items := _items(part)) is not None:
            args += items
        else:
            return None
    return node.args[0], args, keywords


def _items(node: Node) -> list[Node] | None:
    if isinstance(node, Const) and isinstance(node.value, tuple):
        return list(map(Const, node.value))
    return list(node.args) if isinstance(node, Apply) and builtin_of(node) == "MakeTuple" else None


def _with_functions_inlined(graph: Graph, node: Apply) -> Node | None:
    """A call of one of irc's functions, in MindSpore's operators."""
    match _written_call(node):
        case Const(Builtin(name)), args, keywords if name.startswith("F."):
            name = name.removeprefix("F.")
        case Const(Builtin(name)), args, keywords if name.startswith("ops."):
            return graph.apply(_construction(graph, name.removeprefix("ops."), keywords), *args)
        case _:
            return None
    if name in rule_functions.OPERATOR_OF and not keywords:
        return graph.apply(Prim(rule_functions.OPERATOR_OF[name]), *args)
    if name in rule_functions.BUILTIN_OF and not keywords:
        return graph.apply(Builtin(rule_functions.BUILTIN_OF[name]), *args)
    if name not in rule_functions.FUNCTIONS:
        raise _lacks(f"F.{name}")
    function = rule_functions.FUNCTIONS[name]
    try:
        bound = inspect.signature(function).bind(*args, **keywords)
    except TypeError:
        raise _lacks(f"F.{name} with these arguments") from None
    bound.apply_defaults()
    return graph.apply(compile_function(function).entry, *bound.args)


def _construction(graph: Graph, name: str, attributes: dict[str, object] | dict[str, Node]) -> Node:
    """An operator instance as a call of its class, which lets MindSpore check the attributes."""
    if not attributes:
        return graph.apply(Class(name))
    values = graph.apply(Builtin("MakeTuple"), *attributes.values())
    keywords = graph.apply(Builtin("make_dict"), tuple(attributes), values)
    return graph.apply(Builtin("unpack_call"), Class(name), keywords)


def _with_plain_control(graph: Graph, node: Apply) -> Node | None:
    match builtin_of(node), node.args:
        case "while_loop", (test, step, state):
            return graph.apply(_recursion(test, step), state)
        case "Switch", (condition, *arms):
            truth = graph.apply(graph.apply(Builtin("getattr"), condition, "__bool__"))
            return graph.apply(node.callee, truth, *arms)
        case "unpack", (items, _):
            return items
        case "TupleGetItem", (items, index):  # which may be a list here
            return graph.apply(Builtin("getitem"), items, index)
        case "unbound" | "unset", _:
            return Const(None)
        case "reversed", (items,):
            backwards = graph.apply(Builtin("make_slice"), None, None, -1)
            return graph.apply(Builtin("getitem"), items, backwards)
        case "raise", (kind, *parts):
            return graph.apply(node.callee, kind, "".join(map(_literal_text, parts)))
        case "getattr", (_, Const(str(member)), *_) if member in _OWN_MEMBERS:
            raise _lacks(f".{member}")
    return None


def _literal_text(part: Node) -> str:
    """A message, without the values that it quotes."""
    if isinstance(part, Apply) and builtin_of(part) == "add":
        return "".join(map(_literal_text, part.args))
    return part.value if isinstance(part, Const) and isinstance(part.value, str) else "..."


def _recursion(test: Node, step: Node) -> Graph:
    """loop(state) is loop(step(*state)) if test(*state), and else the state."""
    loop, again, done = Graph("loop", [Param("state")]), Graph("again"), Graph("done")
    (state,) = loop.params
    count = len(test.value.params) if isinstance(test, Const) else None
    if count is None:
        raise _lacks("a loop whose test is chosen at run time")
    items = [loop.apply(Builtin("TupleGetItem"), state, k) for k in range(count)]
    again.output, done.output = again.apply(loop, again.apply(step, *items)), state
    truth = loop.apply(loop.apply(Builtin("getattr"), loop.apply(test, *items), "__bool__"))
    loop.output = loop.apply(loop.apply(Builtin("Switch"), truth, again, done))
    return loop


class _Speller:
    """Gives each constant of a graph the form that MindSpore's own files have."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def respell(self) -> None:
        graph = self.graph
        nodes, graph.nodes = graph.nodes, []
        for node in nodes:
            self._respell(node)
        graph.output = self._operand(graph.output)

    def _respell(self, node: Apply) -> Apply:
        match node.callee:
            case Const(Class(name)) if name in _PYTHON_TYPES:
                node.callee = self._resolved(_STANDARD_METHODS, f"{name}_func")
            case callee:
                node.callee = self._operand(callee)
        node.args = tuple(map(self._operand, node.args))
        self.graph.nodes.append(node)
        return node

    def _built(self, build: Callable[[Graph], Node]) -> Node:
        scratch = Graph()
        result = build(scratch)
        for node in scratch.nodes:
            self._respell(node)
        return result

    def _operand(self, node: Node) -> Node:
        if not isinstance(node, Const):
            return node
        match value := node.value:
            case str() if value in DTYPE_NAMES:  # irc takes a dtype's name wherever it takes one
                return Const(as_dtype(value))
            case float():
                return Const(_in_float32(value))
            case tuple() | list() if isinstance(value, list) or not _is_plain(value):
                maker = Builtin("MakeTuple" if isinstance(value, tuple) else "make_list")
                return self._built(lambda graph: graph.apply(maker, *value))
            case Class(name):
                return Const(Class(_TYPES.get(name) or _class_path(name)))
            case Prim(name, attributes):
                given = _not_default(name, attributes)
                return self._built(lambda graph: _construction(graph, name, given))
            case Builtin(name):
                return self._function(name)
        return node

    def _function(self, name: str) -> Node:
        if name in _GENERIC or name in _PLAIN:
            return Const(Builtin(name))
        if name == "zeros_like":
            return Const(Builtin("hyper_map[zeros_like_leaf]"))
        if name in _SIGNED:
            return Const(Prim(f"S-Prim-{name}"))
        if name in _RESOLVED:
            return self._resolved(_STANDARD_METHODS, _RESOLVED[name])
        if name.removeprefix("F.") in rule_functions.OPERATOR_OF and name.startswith("F."):
            return self._operand(Const(Prim(rule_functions.OPERATOR_OF[name.removeprefix("F.")])))
        module, _, key = name.removeprefix(NATIVE).rpartition(".")
        if not name.startswith(NATIVE) or not module.startswith("mindspore."):
            raise _lacks(f"`{name.removeprefix(NATIVE)}`")
        function = names.functions(module).get(key)
        if function is None or function.kind == "function":
            return self._resolved(module, key)
        if function.kind == "constexpr":
            return Const(Prim(f"S-Prim-{key}", {"constexpr_module": module, "constexpr_name": key}))
        return Const(Prim(f"S-Prim-{function.instance_of}"))

    def _resolved(self, module: str, name: str) -> Node:
        return self.graph.apply(Builtin("resolve"), Namespace(module), Symbol(name))


def _class_path(name: str) -> str:
    if name not in names.class_paths():
        raise _lacks(f"the operator {name}")
    return names.class_paths()[name]


def _not_default(name: str, attributes: dict[str, object]) -> dict[str, object]:
    """irc's operators have a few attributes that MindSpore's lack, so defaults are left out."""
    cls = find_operator(name)
    if cls is None:
        return attributes
    optional = cls.defaults.keys() - cls.required()
    return {
        key: value
        for key, value in attributes.items()
        if key not in optional or cls.checked(key, value) != cls.checked(key, cls.defaults[key])
    }


def _is_plain(items: tuple[object, ...] | list[object]) -> bool:
    return all(isinstance(item, int | str) and item not in DTYPE_NAMES for item in items)


def _in_float32(value: float) -> float:
    """MindSpore's scalars are float32."""
    try:
        return float(struct.unpack("<f", struct.pack("<f", value))[0])
    except OverflowError:
        raise _lacks(f"the float64 constant {value}") from None
