"""How one application is written: as an operator, an attribute, an index or a call.

A form is a list of text and holes for operands. Each short spelling is used only where parsing it
builds exactly the same nodes.
"""

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from irc.ir.nodes import Apply, Builtin, Const, Graph, Node, Param
from irc.ir.text.syntax import ATOM, COMPARISON, IDENTIFIER, INFIX, LOOSEST, POWER, PREFIX, UNARY

CALLEE = ATOM + 1  # asks for an atom, and says that it is called


class Hole(NamedTuple):
    node: Node
    precedence: int = LOOSEST  # anything that binds less tightly needs brackets


class Form(NamedTuple):
    pieces: list[str | Hole]
    precedence: int = ATOM
    absorbed: Sequence[Apply] = ()  # operands that the spelling itself stands for


def builtin_name(node: Node) -> str | None:
    """The name of the built-in that a node applies, if it applies one."""
    if type(node) is Apply and type(node.callee) is Const and type(node.callee.value) is Builtin:
        return node.callee.value.name
    return None


def is_literal(node: Node) -> bool:
    return type(node) is Const and type(node.value) is not Graph


def form_of(node: Apply, shared: Container[Node]) -> Form:
    """`shared` holds the nodes that are used twice, or from another graph: those need a name."""
    name, args = builtin_name(node), node.args
    if name in INFIX and len(args) == 2:
        symbol, level = INFIX[name]
        left = ATOM if level == POWER else level + (level == COMPARISON)
        right = UNARY if level == POWER else level + 1
        return Form([Hole(args[0], left), f" {symbol} ", Hole(args[1], right)], level)
    if name in PREFIX and len(args) == 1:
        symbol, level = PREFIX[name]
        if level == UNARY and is_literal(args[0]):  # -1 would be a constant
            return Form([f"{symbol}(", Hole(args[0]), ")"], level)
        return Form([symbol, Hole(args[0], ATOM if level == UNARY else level)], level)
    match name, args:
        case "getattr", (Apply() | Param() as owner, Const(str(key))) if IDENTIFIER.fullmatch(key):
            return Form([Hole(owner, ATOM), f".{key}"])
        case "getitem", (Apply() | Param() as owner, Apply() as key) if (
            builtin_name(key) == "make_slice" and len(key.args) == 3 and key not in shared
        ):
            return Form([Hole(owner, ATOM), "[", *_slice(key), "]"], absorbed=[key])
        case "getitem", (Apply() | Param() as owner, key):
            return Form([Hole(owner, ATOM), "[", Hole(key), "]"])
        case "MakeTuple", _ if not all(map(is_literal, args)):
            return Form(["(", *_commas([Hole(a)] for a in args), ",)" if len(args) == 1 else ")"])
        case "make_list", _ if not all(map(is_literal, args)):
            return Form(["[", *_commas([Hole(a)] for a in args), "]"])
        case "unpack_call", _ if (form := _keyword_call(node, shared)) is not None:
            return form
    return Form([Hole(node.callee, CALLEE), "(", *_commas([Hole(a)] for a in args), ")"])


def _commas(items: Iterable[list[str | Hole]]) -> list[str | Hole]:
    return [piece for item in items for piece in (", ", *item)][1:]


def _slice(node: Apply) -> list[str | Hole]:
    start, stop, step = (
        [] if type(a) is Const and a.value is None else [Hole(a)] for a in node.args
    )
    return [*start, ":", *stop, ":", *step] if step else [*start, ":", *stop]


def _keyword_call(node: Apply, shared: Container[Node]) -> Form | None:
    """`f(a, k=v)`, where tuples of constants are constants; `f(a, "k"=v)`, where none is."""
    if len(node.args) not in (2, 3):
        return None
    function, *positional, keywords = node.args
    if not isinstance(keywords, Apply) or builtin_name(keywords) != "make_dict":
        return None
    if len(keywords.args) != 2 or keywords in shared:
        return None
    folded = is_literal(keywords.args[0])
    absorbed, tuples = [keywords], []
    for part in (*keywords.args, *positional):
        items: list[Node]
        if folded and isinstance(part, Const) and type(part.value) is tuple:
            items = [Const(item) for item in part.value]
        elif isinstance(part, Apply) and builtin_name(part) == "MakeTuple":
            items = list(part.args)
            if part in shared or (folded and all(map(is_literal, items))):
                return None
            absorbed.append(part)
        else:
            return None
        if not items:
            return None
        tuples.append(items)
    keys = [key.value if isinstance(key, Const) else None for key in tuples[0]]
    if len(keys) != len(tuples[1]):
        return None
    if not all(isinstance(key, str) and IDENTIFIER.fullmatch(key) for key in keys):
        return None
    arguments: list[list[str | Hole]] = [[Hole(item)] for part in tuples[2:] for item in part]
    for key, value in zip(keys, tuples[1], strict=True):
        arguments.append([f"{key}=" if folded else f'"{key}"=', Hole(value)])
    return Form([Hole(function, CALLEE), "(", *_commas(arguments), ")"], absorbed=absorbed)
