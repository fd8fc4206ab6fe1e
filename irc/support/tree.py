"""Nested tuples, lists and dicts as a structure and a flat list of leaves."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from irc.errors import ArgumentError

# None for a leaf, else (container type, dict keys or None, the children's structures).
Structure = tuple[type, tuple[Any, ...] | None, tuple[Any, ...]] | None


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    found: list[Any] = []
    return found, _collect(tree, found)


# Not nested in `flatten`: a closure that calls itself is a cycle, and would keep the leaves alive.
def _collect(node: Any, found: list[Any]) -> Structure:
    if isinstance(node, tuple | list):
        return (type(node), None, tuple([_collect(child, found) for child in node]))
    if isinstance(node, dict):
        return (dict, tuple(node), tuple([_collect(child, found) for child in node.values()]))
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
    if keys is not None:
        return dict(zip(keys, items, strict=True))
    return kind(*items) if hasattr(kind, "_fields") else kind(items)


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
        if not isinstance(node, tuple | list | dict) and (part is None or spread):
            found += [node] * count(part)
        elif part is not None and (items := _items_as(part[1], len(part[2]), node)) is not None:
            pending += reversed(list(zip(part[2], items, strict=True)))
        else:
            raise ArgumentError(
                f"{what} has the structure {describe(flatten(tree)[1])}, "
                f"but {describe(structure)} is needed"
            )
    return found


def _items_as(keys: tuple[Any, ...] | None, length: int, node: Any) -> Any:
    """The items of a container that has these keys, or none, and this length; else None."""
    if not isinstance(node, tuple | list if keys is None else dict) or len(node) != length:
        return None
    if keys is None:
        return node
    return [node[key] for key in keys] if all(key in node for key in keys) else None
