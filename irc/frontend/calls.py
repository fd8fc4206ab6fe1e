"""Calls. Python's argument binding is done here, at compile time, wherever the callee is known."""

import ast
from dataclasses import dataclass, field
from itertools import groupby

from irc.errors import did_you_mean
from irc.frontend import prelude
from irc.frontend.constants import as_function, to_node
from irc.frontend.frames import Frame, Function, Static, Value
from irc.ir.builtins import ARITY
from irc.ir.nodes import Apply, Builtin, Class, Const, Node
from irc.ir.scopes import builtin_of


@dataclass
class Spread:
    """`*items`."""

    items: Node


@dataclass
class Arguments:
    positional: list[Node | Spread]
    keywords: dict[str, Node] = field(default_factory=dict)
    mappings: list[Node] = field(default_factory=list)  # `**mapping`, with keys not known yet

    @property
    def plain(self) -> list[Node] | None:
        """The positional arguments, if their number is known."""
        nodes = [item for item in self.positional if not isinstance(item, Spread)]
        return nodes if len(nodes) == len(self.positional) else None


def sequence(frame: Frame, kind: str, items: list[Node | Spread]) -> Node:
    """A "tuple" or "list" of the items."""
    maker = "MakeTuple" if kind == "tuple" else "make_list"
    parts: list[Node] = []
    for spread, group in groupby(items, key=lambda item: isinstance(item, Spread)):
        if spread:
            parts += [
                frame.graph.apply(Class(kind), s.items) for s in group if isinstance(s, Spread)
            ]
        else:
            parts.append(frame.emit(maker, *group))
    result = parts[0] if parts else frame.emit(maker)
    for part in parts[1:]:
        result = frame.emit("add", result, part)
    return result


def dictionary(frame: Frame, entries: dict[str, Node]) -> Node:
    keys, values = frame.emit("MakeTuple", *entries), frame.emit("MakeTuple", *entries.values())
    return frame.emit("make_dict", keys, values)


def known_entries(mapping: Node) -> dict[str, Node] | None:
    """The entries of a dict that is written out with strings for keys."""
    if isinstance(mapping, Apply) and builtin_of(mapping) == "make_dict":
        keys, values = mapping.args
        if isinstance(keys, Apply) and isinstance(values, Apply):
            names = [key.value for key in keys.args if isinstance(key, Const)]
            if len(names) == len(values.args) and all(isinstance(name, str) for name in names):
                return dict(zip(names, values.args, strict=True))
    return None


def call(frame: Frame, callee: Value, arguments: Arguments, at: ast.AST) -> Node:
    library = frame.unit.library
    if isinstance(callee, Static):
        value = library.resolve(callee.value) if library else callee.value
        callee = as_function(frame.unit, value) or callee
    if isinstance(callee, Function) and not (library and arguments.mappings):
        bound = _bind(frame, callee, arguments, at)
        return frame.graph.apply(frame.unit.instance(callee, frame), *bound)
    node = to_node(frame, callee, at)
    plain, named = arguments.plain, arguments.keywords or arguments.mappings
    constant = node.value if isinstance(node, Const) else None
    if isinstance(constant, Builtin) and constant.name in ARITY:
        if named and constant.name in prelude.WITH_KEYWORDS:
            return call(frame, Static(prelude.WITH_KEYWORDS[constant.name]), arguments, at)
        least, most = ARITY[constant.name]
        if named:
            raise frame.error(at, f"pass the arguments of `{constant.name}` by position")
        if plain is not None and not least <= len(plain) <= (len(plain) if most is None else most):
            raise frame.error(at, f"`{constant.name}` cannot take {len(plain)} arguments")
    if plain is not None and not named:
        if constant is not None and type(constant) is Class and constant.name == "slice":
            bounds = [None, *plain] if len(plain) == 1 else plain
            if len(bounds) in (2, 3):
                return frame.emit("make_slice", *[*bounds, None][:3])
        return frame.graph.apply(node, *plain)
    parts = [sequence(frame, "tuple", arguments.positional)] if arguments.positional else []
    if arguments.keywords:
        parts.append(dictionary(frame, arguments.keywords))
    return frame.emit("unpack_call", node, *parts, *arguments.mappings)


def _bind(frame: Frame, function: Function, arguments: Arguments, at: ast.AST) -> list[Node]:
    """One node for each parameter of the function."""
    definition, name = function.definition, function.definition.name
    if arguments.mappings:
        raise frame.error(at, f"`**` needs a dict that is written out; pass `{name}` each keyword")
    bound: dict[str, Node] = {}
    extra: dict[str, Node] = {}
    by_name = definition.positional[definition.positional_only :] + definition.keyword_only
    for keyword, node in arguments.keywords.items():
        if keyword not in by_name and not definition.kwarg:
            hint = did_you_mean(keyword, by_name)
            raise frame.error(at, f"`{name}` has no parameter `{keyword}`{hint}")
        (bound if keyword in by_name else extra)[keyword] = node
    given = arguments.plain
    if given is None:
        given, rest = _spread(frame, function, arguments, at)
    else:
        surplus = given[len(definition.positional) :]
        if surplus and not definition.vararg:
            raise frame.error(
                at,
                f"`{name}` takes at most {len(definition.positional)} positional arguments, "
                f"not {len(given)}",
            )
        rest = frame.emit("MakeTuple", *surplus) if definition.vararg else Const(())
    for parameter, node in zip(definition.positional, given, strict=False):
        if bound.setdefault(parameter, node) is not node or (
            parameter in arguments.keywords and parameter not in extra
        ):
            raise frame.error(at, f"`{name}` is given `{parameter}` twice")
    if definition.vararg:
        bound[definition.vararg] = rest
    if definition.kwarg:
        bound[definition.kwarg] = dictionary(frame, extra)
    for parameter in definition.parameters:
        if parameter not in bound:
            if parameter not in function.defaults:
                raise frame.error(at, f"`{name}` needs a value for `{parameter}`")
            bound[parameter] = to_node(frame, function.defaults[parameter], at)
    return [bound[parameter] for parameter in definition.parameters]


def _spread(
    frame: Frame, function: Function, arguments: Arguments, at: ast.AST
) -> tuple[list[Node], Node]:
    """The positional parameters and the surplus, where their number is known only at run time."""
    definition = function.definition
    names = definition.positional
    count = next((i for i, name in enumerate(names) if name in arguments.keywords), len(names))
    given = sequence(frame, "tuple", arguments.positional)
    optional = [function.defaults[name] for name in names[:count] if name in function.defaults]
    if optional:
        defaults = frame.emit("MakeTuple", *(to_node(frame, value, at) for value in optional))
        supplied = frame.emit("sub", frame.emit("len", given), count - len(optional))
        lacking = frame.emit("getitem", defaults, frame.emit("make_slice", supplied, None, None))
        given = frame.emit("add", given, lacking)
    rest: Node = Const(())
    if definition.vararg and count == len(names):
        given = frame.emit("unpack", given, count + 1, count)
        rest = frame.graph.apply(Class("tuple"), frame.emit("TupleGetItem", given, count))
    else:
        given = frame.emit("unpack", given, count)
    return [frame.emit("TupleGetItem", given, index) for index in range(count)], rest
