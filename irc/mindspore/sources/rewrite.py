"""What a compiled rule of MindSpore's kind means differently from one of irc's."""

from irc.errors import CompileError
from irc.ir.nodes import Apply, Builtin, Class, Const, Graph, Module, Node, Prim
from irc.ir.scopes import builtin_of
from irc.ops.base import find_operator
from irc.passes.sweep import sweep

_LABELLING = ("add_prim_attr", "set_prim_instance_name")
_METHODS = {"view": "reshape"}  # MindSpore's names for the methods of irc's tensors


def _member(node: Node) -> str | None:
    match node:
        case Apply(Const(Builtin("getattr")), (_, Const(str(name)), *_)):
            return name
    return None


def _operator_name(module: Module, node: Node) -> str | None:
    while isinstance(node, Apply):
        node = node.args[0] if builtin_of(node) == "unpack_call" else node.callee
    if isinstance(node, Const) and isinstance(node.value, Class | Prim):
        return node.value.name
    return module.operator


def drop_labels(module: Module) -> None:
    """Remove the hints for MindSpore's compiler, and give methods irc's names."""

    def visit(graph: Graph, node: Apply) -> Node | None:
        member = _member(node)
        if member == "instance_name":
            return Const("")
        if member in _METHODS:
            return graph.apply(node.callee, node.args[0], _METHODS[member])
        if isinstance(node.callee, Apply) and _member(node.callee) in _LABELLING:
            op = node.callee.args[0]
            cls = find_operator(_operator_name(module, op) or "")
            key = node.args[0].value if isinstance(node.args[0], Const) else None
            if cls and _member(node.callee) == "add_prim_attr" and key in cls.defaults:
                raise CompileError(
                    f"add_prim_attr would change {key!r} of {cls.name}; give it to the constructor"
                )
            return op
        return None

    sweep(module, visit)
