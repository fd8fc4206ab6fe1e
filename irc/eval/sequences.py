"""Python's sequence functions, where a length or an index may be unknown until run time."""

from typing import Any

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.primitive import with_weakness
from irc.core.subscripts import At
from irc.dims import Dim
from irc.errors import ArgumentError, UndecidedError, UnsupportedError
from irc.eval.branches import is_same
from irc.eval.values import View, as_scalar, is_symbolic, items_of
from irc.support import tree


def length(value: Any) -> Any:
    if isinstance(value, View):
        return value.length
    return value.shape[0] if core.is_array(value) and value.shape else len(value)


def _bound(value: Any) -> Any:
    if not is_symbolic(value):
        return core.as_int(value, "a bound of a range")
    if isinstance(value, Tensor) and not dtypes.is_integer(value.dtype):
        raise ArgumentError(f"a bound of a range must be an integer, got {value.describe()}")
    return value if isinstance(value, Dim) else as_scalar(value, "int64")


def make_range(*given: Any) -> Any:
    bounds = list(map(_bound, given))
    if not any(map(is_symbolic, bounds)):
        return range(*bounds)
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if type(step) is int and step == 0:
        raise ArgumentError("the step of a range may not be zero")
    count = -((start - stop) // step)
    count = core.maximum(count, 0) if isinstance(count, Tensor) else dims.maximum(count, 0)
    return View(count, lambda index: start + index * step)


def _key(key: Any) -> Any:
    """Arrays do not hash by value, so one that serves as a dict's key becomes a number."""
    if type(key) is tuple:
        return tuple(map(_key, key))
    if is_symbolic(key):
        raise UndecidedError(
            "a dict's key must be known before run time; put the values in a list, and index that"
        )
    return key.item() if isinstance(key, Tensor) else key


def lookup(table: dict[Any, Any], key: Any, default: Any = None) -> Any:
    return table.get(_key(key), default)


def make_dict(keys: Any, values: Any) -> dict[Any, Any]:
    return dict(zip(map(_key, keys), values, strict=True))


def _from_start(index: Any, size: Any) -> Any:
    if isinstance(index, int):
        return index + size if index < 0 else index
    index = as_scalar(index, "int64")
    return with_weakness(core.where(index < 0, index + size, index), True)


def getitem(container: Any, key: Any) -> Any:
    if core.is_array(container):
        return core.getitem(container, key)
    if isinstance(container, dict):
        return container[_key(key)]
    if isinstance(container, View):
        if isinstance(key, slice):
            raise UnsupportedError("a sequence whose length depends on data cannot be sliced")
        return container.item(_from_start(key, container.length))
    if isinstance(container, At) or not is_symbolic(key):
        return container[key]
    if isinstance(container, range):
        return container.start + _from_start(key, len(container)) * container.step
    return _pick(container, as_scalar(key, "int64"))


def _pick(items: Any, index: Tensor) -> Any:
    """`items[index]` for a symbolic index, by stacking the items leaf by leaf."""
    unlike = UnsupportedError(
        "an index that depends on data needs items that are alike: numbers, or arrays of one "
        "dtype and shape"
    )
    flat = [tree.flatten(item) for item in items]
    if not flat or any(structure != flat[0][1] for _, structure in flat):
        raise unlike

    def column(*leaves: Any) -> Any:
        if not all(map(core.is_numeric, leaves)):
            if all(is_same(leaf, leaves[0]) for leaf in leaves):
                return leaves[0]
            raise unlike
        tensors = list(map(core.asarray, leaves))
        strong = {x.dtype for x in tensors if not x.weak}
        if len(strong) > 1 or any(dims.shapes_differ(x.shape, tensors[0].shape) for x in tensors):
            raise unlike
        return with_weakness(core.getitem(core.stack(core.promote(*tensors)), index), not strong)

    return tree.unflatten(flat[0][1], map(column, *(leaves for leaves, _ in flat)))


def setitem(container: Any, key: Any, value: Any) -> Any:
    if core.is_array(container):
        return core.setitem(container, key, value)
    if isinstance(container, dict):
        return {**container, _key(key): value}
    if not isinstance(container, list):
        raise ArgumentError(f"the items of a {type(container).__name__} cannot be assigned")
    changed = list(container)
    changed[key] = value
    return changed


def iterable(value: Any) -> Any:
    if isinstance(value, dict):
        return tuple(value)
    length(value)
    return value


def zipped(*sequences: Any) -> Any:
    walked = list(map(iterable, sequences))
    count: Any = None
    for size in map(length, walked):
        traced = isinstance(size, Tensor) or isinstance(count, Tensor)
        count = size if count is None else (core.minimum if traced else dims.minimum)(count, size)

    def row(index: Any) -> tuple[Any, ...]:
        return tuple(getitem(sequence, index) for sequence in walked)

    return View(count, row) if is_symbolic(count) else tuple(map(row, items_of(range(count or 0))))


def enumerated(sequence: Any, start: Any = 0) -> Any:
    return zipped(make_range(start, start + length(sequence)), sequence)


def backwards(sequence: Any) -> Any:
    size = length(sequence)
    if is_symbolic(size):
        return View(size, lambda index: getitem(sequence, size - 1 - index))
    return sequence[::-1] if isinstance(sequence, range) else items_of(sequence)[::-1]


def unpack(sequence: Any, count: int, starred: int | None = None) -> tuple[Any, ...]:
    items = items_of(sequence)
    if starred is None:
        if len(items) != count:
            raise ArgumentError(f"cannot unpack {len(items)} values into {count} names")
        return items
    if len(items) < count - 1:
        raise ArgumentError(f"cannot unpack {len(items)} values into at least {count - 1} names")
    end = len(items) - (count - starred - 1)
    return (*items[:starred], list(items[starred:end]), *items[end:])
