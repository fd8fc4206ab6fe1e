"""What is kept while the user's function is traced, because arrays change and tensors do not.

A NumPy array that enters the graph is copied, so that changing it later has no effect. `y += x`
gives a new tensor, and whatever shared y's memory in NumPy may not be read again.
"""

import sys
import weakref
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import ParamSpec, TypeVar

import numpy as np

from irc import dims
from irc.core.tensor import Equation, NDArray, Tensor
from irc.errors import UnsupportedError
from irc.support import tree

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_LIBRARIES = ("irc.", "numpy.", "scipy.")
_VIEWS = frozenset(["CoreReshape", "CoreTranspose", "CoreSlice", "CoreFlip", "CoreBroadcast"])


@dataclass(eq=False)
class _Call:
    outer: "_Call | None"
    snapshots: weakref.WeakValueDictionary[Hashable, NDArray]
    # By a symbolic tensor's serial: a mask of its changed elements, or None for all of them.
    changed: dict[int, NDArray | None] = field(default_factory=dict)
    changed_constants: weakref.WeakValueDictionary[int, NDArray] = field(
        default_factory=weakref.WeakValueDictionary
    )
    changed_parts: list[NDArray] = field(default_factory=list)
    has_changes: bool = False


current: ContextVar[_Call | None] = ContextVar("user_code", default=None)


def call(
    f: Callable[Parameters, Result], /, *args: Parameters.args, **kwargs: Parameters.kwargs
) -> Result:
    outer = current.get()
    if outer is None:
        this = _Call(None, weakref.WeakValueDictionary())
    else:
        this = _Call(outer, outer.snapshots, has_changes=outer.has_changes)
    token = current.set(this)
    try:
        result = f(*args, **kwargs)
        for leaf in tree.leaves(result) if this.has_changes else ():
            if isinstance(leaf, Tensor):
                check_unchanged(leaf, this)
        return result
    finally:
        current.reset(token)


def is_caller() -> bool:
    """Whether the user's code, and not irc's, called the function that asks."""
    if current.get() is None:
        return False
    return not sys._getframe(2).f_globals.get("__name__", "").startswith("irc.")


def asks_for_type() -> bool:
    """As `is_caller`, for `isinstance`: NumPy's own code must not take a tensor for an array."""
    if current.get() is None:
        return False
    frame = sys._getframe(3)
    while frame.f_back and frame.f_globals.get("__name__") == "abc":
        frame = frame.f_back
    module = frame.f_globals.get("__name__", "")
    return frame.f_code.co_name == "isscalar" or not module.startswith(_LIBRARIES)


def owner(array: NDArray) -> NDArray:
    """The array that holds the memory."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def snapshot(array: NDArray, this: _Call) -> NDArray:
    """The array as it is now. Reading the same contents again gives the same copy."""
    flags = array.flags
    if not flags.writeable and (flags.forc or not owner(array).flags.writeable):
        return array
    distinct = array[(*(slice(None if step else 1) for step in array.strides), ...)]
    key = (array.__array_interface__["data"][0], distinct.shape, distinct.strides, array.dtype)
    copy = this.snapshots.get(key)
    if copy is None or not same_bits(copy, distinct):
        copy = this.snapshots[key] = distinct.copy("K")
        copy.flags.writeable = False
    return copy if copy.shape == array.shape else np.broadcast_to(copy, array.shape)


def same_bits(a: NDArray, b: NDArray) -> bool:
    bits = f"u{a.itemsize}" if a.itemsize <= 8 else f"V{a.itemsize}"
    return np.array_equal(a.view(bits), b.view(bits))


def viewed(x: Tensor) -> tuple[Tensor, list[Equation]]:
    """The symbolic tensor of which x is a view, and the equations that lead from it to x."""
    path: list[Equation] = []
    while (e := x.equation) and e.primitive.name in _VIEWS and e.inputs[0].value is None:
        path.insert(0, e)
        x = e.inputs[0]
    return x, path


def _part(mask: NDArray, path: list[Equation]) -> NDArray:
    for equation in path:
        (mask,) = equation.primitive.run([mask], equation.params)
    return mask


def note_change(x: Tensor, this: _Call) -> None:
    this.has_changes = True
    if x.value is not None:
        whole = owner(x.value)
        if x.value.size >= whole.size:
            this.changed_constants[id(whole)] = whole
        else:
            this.changed_parts.append(x.value)
        return
    base, path = viewed(x)
    if path and dims.is_static(base.shape + x.shape) and x.size < base.size:
        mask = this.changed.setdefault(base.serial, np.zeros(base.shape, bool))
        if mask is not None and (part := _part(mask, path)).flags.writeable:
            part[...] = True
            return
    this.changed[base.serial] = None


def _is_changed(x: Tensor, this: _Call) -> bool:
    if x.value is not None:
        return id(owner(x.value)) in this.changed_constants or any(
            np.shares_memory(x.value, part) for part in this.changed_parts
        )
    base, path = viewed(x)
    if base.serial not in this.changed:
        return False
    mask = this.changed[base.serial]
    return mask is None or any(e.sources for e in path) or bool(_part(mask, path).any())


def check_unchanged(x: Tensor, this: _Call | None) -> None:
    while this is not None and this.has_changes:
        if _is_changed(x, this):
            raise UnsupportedError(
                f"a {x.describe()} array is read after `+=` or its like changed it through "
                "another name, which tracing cannot follow; write `y = y + ...` and use the result"
            )
        this = this.outer
