"""Nested tuples, lists, dicts and registered classes as a structure and a flat list of leaves."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from irc.errors import ArgumentError

# None for a leaf, else (container type, keys, the children's structures). The keys are a dict's,
# the values of a registered class's static attributes, or None.
Structure = tuple[type, tuple[Any, ...] | None, tuple[Any, ...]] | None


class _Layout(NamedTuple):
    pattern: tuple[str, ...]
    children: tuple[str, ...]
    static: tuple[str, ...]


_REGISTERED: dict[type, _Layout] = {}


def register(
    kind: type, *, values: tuple[str, ...], pattern: tuple[str, ...], static: tuple[str, ...] = ()
) -> None:
    """Make a class a container, by the names of its attributes. Rebuilding one skips `__init__`.

    `values` and `pattern` hold one leaf each. The pattern says where the values are, as a sparse
    array's indices do, so a derivative shares it. `static` attributes are part of the structure.
    """
    _REGISTERED[kind] = _Layout(pattern, pattern + values, static)


def _read(node: Any, names: tuple[str, ...]) -> tuple[Any, ...]:
    return tuple(getattr(node, name) for name in names)


def is_registered(node: Any) -> bool:
    return type(node) in _REGISTERED


def value_names(kind: type) -> tuple[str, ...]:
    """The attributes of a registered class that hold values, and not its pattern."""
    layout = _REGISTERED[kind]
    return layout.children[len(layout.pattern) :]


def attributes_of(node: Any) -> dict[str, Any]:
    """The leaves of a registered class's instance, by name."""
    return {name: getattr(node, name) for name in _REGISTERED[type(node)].children}


def map_values(function: Callable[[Any], Any], node: Any) -> Any:
    """A registered class's instance with the function applied to its values, not its pattern."""
    found, structure = flatten(node)
    pairs = zip(found, pattern_mask(structure), strict=True)
    return unflatten(structure, (x if is_pattern else function(x) for x, is_pattern in pairs))


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    found: list[Any] = []
    return found, _collect(tree, found)


# Not nested in `flatten`: a closure that calls itself is a cycle, and would keep the leaves alive.
def _collect(node: Any, found: list[Any]) -> Structure:
    kind = type(node)  # `isinstance` would ask each traced array for its `__class__`
    if issubclass(kind, (tuple, list)):
        return (kind, None, tuple([_collect(child, found) for child in node]))
    if issubclass(kind, dict):
        return (dict, tuple(node), tuple([_collect(child, found) for child in node.values()]))
    if layout := _REGISTERED.get(type(node)):
        found += _read(node, layout.children)
        return (type(node), _read(node, layout.static), (None,) * len(layout.children))
    found.append(node)
    return None


def leaves(tree: Any) -> list[Any]:
    return flatten(tree)[0]


def unflatten(structure: Structure, values: Iterable[Any]) -> Any:
    return _build(structure, iter(values))


def _build(structure: Structure, values: Iterator[Any]) -> Any:
    if structure is None:
        return next(values)
    kind, keys, children = structure
    items = [_build(child, values) for child in children]
    if keys is None:
        return kind(*items) if hasattr(kind, "_fields") else kind(items)
    if kind is dict:
        return dict(zip(keys, items, strict=True))
    node: object = object.__new__(kind)
    names = _REGISTERED[kind].children + _REGISTERED[kind].static
    vars(node).update(zip(names, (*items, *keys), strict=True))
    return node


def pattern_mask(structure: Structure) -> list[bool]:
    """For each leaf, whether it is part of a registered class's pattern."""
    if structure is None:
        return [False]
    if layout := _REGISTERED.get(structure[0]):
        return [name in layout.pattern for name in layout.children]
    return [is_pattern for child in structure[2] for is_pattern in pattern_mask(child)]


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    found, structure = flatten(tree)
    return unflatten(structure, map(function, found))


def filled(template: Any, values: Iterable[Any]) -> Any:
    """The template with the values in place of its leaves. A None stays, and takes no value."""
    remaining = iter(values)
    return map_leaves(lambda leaf: None if leaf is None else next(remaining), template)


def count(structure: Structure) -> int:
    return 1 if structure is None else sum(map(count, structure[2]))


def describe(structure: Structure) -> str:
    """The structure as Python would print it, with `*` for each leaf."""
    return repr(unflatten(structure, ["*"] * count(structure))).replace("'*'", "*")


def flatten_as(structure: Structure, tree: Any, what: str, *, spread: bool = False) -> list[Any]:
    """The leaves of `tree` in the order of `structure`; a tuple and a list are interchangeable.

    With `spread`, a leaf in the place of a container stands for every leaf of that container.
    """
    found: list[Any] = []
    pending = [(structure, tree)]
    while pending:
        part, node = pending.pop()
        is_leaf = not isinstance(node, tuple | list | dict) and type(node) not in _REGISTERED
        if is_leaf and (part is None or spread):
            found += [node] * count(part)
        elif part is not None and (items := _items_as(*part, node)) is not None:
            pending += reversed(list(zip(part[2], items, strict=True)))
        else:
            raise ArgumentError(
                f"{what} has the structure {describe(flatten(tree)[1])}, "
                f"but {describe(structure)} is needed"
            )
    return found


def _items_as(
    kind: type, keys: tuple[Any, ...] | None, children: tuple[Any, ...], node: Any
) -> Any:
    """The items of a container that has these keys, or none, and as many children; else None."""
    if layout := _REGISTERED.get(kind):
        fits = type(node) is kind and _read(node, layout.static) == keys
        return _read(node, layout.children) if fits else None
    if not isinstance(node, tuple | list if keys is None else dict) or len(node) != len(children):
        return None
    if keys is None:
        return node
    return [node[key] for key in keys] if all(key in node for key in keys) else None
