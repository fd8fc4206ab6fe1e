"""Lay a module out as lines of text.

A node used once, in its own graph, is written in place while the line stays short; the others are
statements. Statements are named after what they compute, with a counter for each stem, so that an
edit renames little else. Only the entry's parameters keep their labels.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from irc.ir.nodes import Apply, Builtin, Class, Const, Graph, Module, Node, Param, Prim, Weight
from irc.ir.order import Order
from irc.ir.spelling import rule_parameter_names
from irc.ir.text import syntax
from irc.ir.text.forms import CALLEE, Form, builtin_name, form_of

_NAME_WIDTH = 8  # assumed, so that the layout does not depend on names
_INLINE_DEPTH = 8
_DEEPEST_INDENT = 24
_STEMS = {"MakeTuple": "tuple", "make_list": "list", "TupleGetItem": "item", "getitem": "item"}
_ROLES = {"Switch": ("f", "then", "else"), "while_loop": ("test", "step")}


class Line(NamedTuple):
    kind: str  # "header", "fn", "statement", "return" or "end"
    item: Any  # a header's key, a statement's node, or else the graph
    depth: int
    text: str

    @property
    def key(self) -> Hashable:
        return self.kind, self.item

    @property
    def indented(self) -> str:
        return "  " * min(self.depth, _DEEPEST_INDENT) + self.text


class Listing:
    """Before `assign_names`, a caller may add to `statements` and `names`, as the diff does."""

    def __init__(self, module: Module, abbreviate: bool = False, width: int = 76) -> None:
        self.module = module
        self.width = width  # of an expression
        self.abbreviate = abbreviate
        self.order = Order(module.entry)
        self.parents = self.order.parents()
        self.names: dict[Node | Graph, str] = {}
        self.statements: set[Apply] = set()
        self.forms: dict[Apply, Form] = {}  # of every node that no other form absorbs
        self._literals: dict[tuple[Const, bool], str] = {}
        self._plan()

    def _plan(self) -> None:
        order = self.order
        shared: set[Node] = set()
        seen: set[Node] = set()
        for graph in order.graphs:
            for node in order.uses(graph):
                if type(node) is Apply:
                    if node in seen or order.owner[node] is not graph:
                        shared.add(node)
                    seen.add(node)
        sizes: dict[Node, tuple[int, int]] = {}  # the width and depth of what may go in place
        for graph in order.graphs:
            absorbed: set[Apply] = set()
            for node in reversed(order.nodes[graph]):
                if node not in absorbed:
                    self.forms[node] = form_of(node, shared)
                    absorbed.update(self.forms[node].absorbed)
            for node in order.nodes[graph]:
                if node not in absorbed:
                    size = self._fit(self.forms[node], sizes)
                    if node in shared or size[1] >= _INLINE_DEPTH:
                        self.statements.add(node)
                    else:
                        sizes[node] = size

    def _fit(self, form: Form, sizes: dict[Node, tuple[int, int]]) -> tuple[int, int]:
        """Make statements of the widest operands until the form fits on a line."""
        width, inline = 0, []
        for piece in form.pieces:
            if isinstance(piece, str):
                width += len(piece)
            elif isinstance(piece.node, Apply) and piece.node in sizes:
                width += sizes[piece.node][0]
                inline.append(piece.node)
            elif isinstance(piece.node, Const) and type(piece.node.value) is not Graph:
                width += len(self._literal(piece.node, piece.precedence == CALLEE))
            else:
                width += _NAME_WIDTH
        inline.sort(key=lambda node: sizes[node][0])
        while inline and width > self.width and sizes[inline[-1]][0] > 2 * _NAME_WIDTH:
            self.statements.add(inline[-1])
            width -= sizes[inline.pop()][0] - _NAME_WIDTH
        return width, 1 + max((sizes[node][1] for node in inline), default=0)

    def _literal(self, node: Const, called: bool) -> str:
        if (node, called) not in self._literals:
            self._literals[node, called] = syntax.literal(node.value, self.abbreviate, called)
        return self._literals[node, called]

    def global_names(self) -> set[str]:
        """The words of the module's constants, which a local name would hide."""
        words = {word for text in set(self._literals.values()) for word in _words(text)}
        return words | syntax.RESERVED | {"self"}

    def assign_names(self, avoid: frozenset[str] = frozenset()) -> None:
        hidden = self.global_names() | avoid
        self._name_inputs(hidden)
        taken = hidden | set(self.names.values())
        if "main" not in taken:
            self.names.setdefault(self.module.entry, "main")
        counters: Counter[str] = Counter()

        def name(item: Node | Graph, stem: str) -> None:
            while item not in self.names:
                counters[stem] += 1
                candidate = f"{stem}{'_' * stem[-1].isdigit()}{counters[stem]}"
                if candidate not in taken:
                    taken.add(candidate)
                    self.names[item] = candidate

        roles = self._roles()
        for _, _, item in self._walk():
            if isinstance(item, Apply):
                name(item, _stem(item))
            elif item not in self.names:
                name(item, roles.get(item, "f"))
        for graph in self.order.graphs:
            for param in graph.params:
                name(param, "a")

    def _name_inputs(self, hidden: set[str]) -> None:
        module, params = self.module, self.module.entry.params
        labels = [param.name for param in params]
        if module.is_rule:
            labels = [label.lstrip("ф") for label in labels]
            plain = all(syntax.IDENTIFIER.fullmatch(label) for label in labels)
            if not plain or len(set(labels)) < len(labels):
                labels = rule_parameter_names(len(params), module.takes_self)
        used = set(self.names.values())
        for position, (param, label) in enumerate(zip(params, labels, strict=True)):
            text = syntax.quoted(label, "`") if label in hidden else syntax.spelled(label)
            if position == 0 and module.takes_self:
                text = "self"
            if param not in self.names and text != "``" and text not in used:
                used.add(text)
                self.names[param] = text

    def _roles(self) -> dict[Graph, str]:
        roles = {self.module.entry: "main"}
        for node in self.forms:
            for role, arg in zip(_ROLES.get(builtin_name(node) or "", ()), node.args, strict=False):
                if isinstance(arg, Apply) and builtin_name(arg) == "Partial" and arg.args:
                    arg = arg.args[0]
                if isinstance(arg, Const) and isinstance(arg.value, Graph):
                    roles.setdefault(arg.value, role)
        return roles

    def _walk(self) -> Iterator[tuple[str, int, Apply | Graph]]:
        """The kind, depth and item of each line. A graph follows the statements that it uses."""
        entry = self.module.entry
        members: dict[Graph | None, list[Apply | Graph]] = {g: [] for g in self.order.graphs}
        members[None] = [entry]
        for item in self.order.finished:
            if isinstance(item, Graph):
                if item is not entry:
                    members[self.parents[item]].append(item)
            elif item in self.statements:
                members[self.order.owner[item]].append(item)
        stack: list[tuple[Graph | None, Iterator[Apply | Graph]]] = [(None, iter(members[None]))]
        while stack:
            graph, remaining = stack[-1]
            for item in remaining:
                yield "statement" if isinstance(item, Apply) else "fn", len(stack) - 1, item
                if isinstance(item, Graph):
                    stack.append((item, iter(members[item])))
                    break
            else:
                stack.pop()
                if graph is not None:
                    yield "return", len(stack), graph
                    yield "end", len(stack) - 1, graph

    def header(self) -> list[Line]:
        module = self.module
        rows: dict[Hashable, str] = {}
        if module.is_rule:
            rows["rule"] = "rule" if module.operator is None else f"rule {_word(module.operator)}"
        if module.producer != "irc" or module.producer_version:
            producer = (syntax.quoted(text) for text in (module.producer, module.producer_version))
            rows["producer"] = f"producer {' '.join(producer)}"
        for key, value in sorted(module.metadata.items()):
            rows["metadata", key] = f"metadata {syntax.quoted(key)} = {syntax.quoted(value)}"
        for weight in module.weights:
            value = syntax.literal(weight.value, self.abbreviate)
            rows[weight] = f"weight {self.expression(weight)} = {value}"
        return [Line("header", key, 0, text) for key, text in rows.items()]

    def lines(self) -> list[Line]:
        is_recursive = bool(self.order.users()[self.module.entry])
        lines = []
        for kind, depth, item in self._walk():
            if isinstance(item, Apply):
                text = f"{self.names[item]} = {self.definition(item)}"
            elif kind == "fn":
                is_named = is_recursive or item is not self.module.entry
                text = f"fn{f' {self.names[item]}' if is_named else ''}({self._params(item)}) {{"
            else:
                text = f"return {self.expression(item.output)}" if kind == "return" else "}"
            lines.append(Line(kind, item, depth, text))
        return lines

    def _params(self, graph: Graph) -> str:
        return ", ".join(map(self.declaration, graph.params))

    def declaration(self, param: Param) -> str:
        is_input = self.order.owner[param] is self.module.entry  # other types are only hints
        if param.type is None or (self.abbreviate and not is_input):
            return self.names[param]
        return f"{self.names[param]}: {syntax.type_text(param.type)}"

    def definition(self, node: Apply) -> str:
        pieces = self.forms[node].pieces
        return "".join([p if isinstance(p, str) else self.expression(*p) for p in pieces])

    def expression(self, node: Node, precedence: int = syntax.LOOSEST) -> str:
        if isinstance(node, Apply) and node not in self.statements:
            text = self.definition(node)
            return (
                f"({text})" if self.forms[node].precedence < min(precedence, syntax.ATOM) else text
            )
        if isinstance(node, Weight):
            return f"${syntax.spelled(node.name, syntax.WEIGHT_NAME)}"
        if not isinstance(node, Const):
            return self.names[node]
        if isinstance(node.value, Graph):
            return self.names[node.value]
        text = self._literal(node, precedence == CALLEE)
        return f"({text})" if text[0] == "-" and precedence > syntax.UNARY else text

    def hosts(self) -> dict[Node, Apply | Graph]:
        """For each node, the statement that it is written in, or the graph that returns it."""
        hosts: dict[Node, Apply | Graph] = {node: node for node in self.statements}
        for graph in self.order.graphs:
            if isinstance(graph.output, Apply):
                hosts.setdefault(graph.output, graph)
            for node in reversed(self.order.nodes[graph]):
                for operand in node.operands:
                    if isinstance(operand, Apply):
                        hosts.setdefault(operand, hosts[node])
        return hosts


def _word(name: str) -> str:
    return syntax.quoted(name, "`") if name == "fn" else syntax.spelled(name)


def _words(text: str) -> list[str]:
    if text[0] == '"':
        return []
    # The first word of a dotted name is the one that is looked up; a setting's key is not.
    return re.findall(r'(?<![\w."`])[A-Za-z_]\w*(?![\w=])', text)


def _stem(node: Apply) -> str:
    callee, args, is_instance = node.callee, node.args, True
    for _ in range(2):  # an operator is made by one node and applied by the next
        match callee, args:
            case Const(Builtin("unpack_call")), (function, *_):
                callee = function
            case Const(Builtin("resolve")), (_, Const(symbol)):
                return _identifier(getattr(symbol, "name", "")).lower()
        if not isinstance(callee, Apply) or not is_instance:
            break
        args, is_instance = callee.args, False
        callee = callee.callee
    match callee, args:
        case Const(Builtin("getattr")), (_, Const(str(name)), *_):
            return _identifier(name)
        case Const(Class(name)), _ if is_instance:
            return _identifier(name)
        case Const(Builtin("Switch")), _ if not is_instance:
            return "result"
        case Const(Builtin(name) | Prim(name) | Class(name)), _:
            return _identifier(_STEMS.get(name, name).rpartition(".")[2]).lower()
    return "result"


def _identifier(name: str) -> str:
    name = name.strip("_")
    if len(name) > 24:
        name = "".join(filter(str.isupper, name))[:24] or name[:24]
    return name if syntax.IDENTIFIER.fullmatch(name) else "v"
