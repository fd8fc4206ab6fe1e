"""Nested tuples, lists and dicts as a structure and a flat list of leaves."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from irc.errors import ArgumentError

# None for a leaf, else (container type, dict keys or None, the children's structures).
Structure = tuple[type, tuple[Any, ...] | None, tuple[Any, ...]] | None


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    found: list[Any] = []

    def visit(node: Any) -> Structure:
        if isinstance(node, tuple | list):
            return (type(node), None, tuple(map(visit, node)))
        if isinstance(node, dict):
            return (dict, tuple(node), tuple(map(visit, node.values())))
        found.append(node)
        return None

    return found, visit(tree)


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


def count(structure: Structure) -> int:
    return 1 if structure is None else sum(map(count, structure[2]))


def describe(structure: Structure) -> str:
    """The structure as Python would print it, with `*` for each leaf."""
    return repr(unflatten(structure, ["*"] * count(structure))).replace("'*'", "*")


def flatten_as(structure: Structure, tree: Any, what: str, *, spread: bool = False) -> list[Any]:
    """The leaves of `tree` in the order of `structure`; a tuple and a list are interchangeable.

    With `spread`, a leaf in the place of a container stands for every leaf of that container.
    """

    def visit(part: Structure, node: Any) -> list[Any]:
        if not isinstance(node, tuple | list | dict):
            if part is None or spread:
                return [node] * count(part)
        elif part is not None and len(node) == len(part[2]):
            _, keys, children = part
            if isinstance(node, dict) == (keys is not None) and all(k in node for k in keys or ()):
                items = node if keys is None else [node[key] for key in keys]
                return [leaf for pair in zip(children, items, strict=True) for leaf in visit(*pair)]
        raise ArgumentError(
            f"{what} has the structure {describe(flatten(tree)[1])}, "
            f"but {describe(structure)} is needed"
        )

    return visit(structure, tree)
