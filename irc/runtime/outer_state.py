"""What a function reads besides its arrays, so that a cached trace of it can be seen to be stale.

The search starts at the function's code. It follows the globals and outer variables that the code
names, the attributes that any code on the way names, and the items of containers.
"""

import dis
import functools
import operator
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pickle import dumps
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import NamedTuple

import numpy as np

from irc.core.tensor import NDArray
from irc.core.user_code import owner
from irc.errors import UnsupportedError

_LIBRARIES = frozenset(["irc", "numpy", "scipy", *sys.stdlib_module_names])
_NUMBERS = (bool, int, float, complex, str, bytes, np.generic)
_MOST_READINGS = 10_000
_MOST_ITEMS = 1_000  # of one container
_LARGEST_COMPARED = 2**20  # bytes of an array; of a larger one, only some elements are compared
_SAMPLES = 251
_ABSENT = object()


class _Reading(NamedTuple):
    name: str
    read: Callable[[], object]
    value: object

    @classmethod
    def now(cls, name: str, read: Callable[[], object]) -> "_Reading":
        return cls(name, read, read())

    def holds(self) -> bool:
        now = self.read()
        return now is self.value or _is_same(now, self.value)


def _is_same(a: object, b: object) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and (all(map(operator.is_, a, b)) or all(map(_is_same, a, b)))
    return a == b if isinstance(a, bytes) else isinstance(a, _NUMBERS) and repr(a) == repr(b)


def _contents(array: NDArray) -> bytes:
    if array.nbytes <= _LARGEST_COMPARED:
        return array.tobytes()
    return array.flat[:: array.size // _SAMPLES | 1].tobytes()


def _items(container: Iterable[object]) -> tuple[object, ...]:
    return (*container, *container.values()) if isinstance(container, dict) else (*container,)


def _cell_value(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


def _is_library(value: object) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return name != "__main__" and str(name).partition(".")[0] in _LIBRARIES


@functools.lru_cache(maxsize=1024)
def _names(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals that the code reads, and all that may be the name of an attribute."""
    read = {i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_GLOBAL"}
    attributes = {*code.co_names, *(text for text in code.co_consts if isinstance(text, str))}
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            read |= _names(inner)[0]
            attributes |= _names(inner)[1]
    return frozenset(read), frozenset(attributes)


def _attribute_names(value: object) -> Iterator[str]:
    yield from getattr(value, "__dict__", ())
    for cls in () if isinstance(value, type | ModuleType) else type(value).__mro__:
        if "__slots__" in vars(cls):
            yield from (k for k, v in vars(cls).items() if isinstance(v, MemberDescriptorType))


def _attribute(value: object, name: str) -> object:
    """As it is stored: no property runs."""
    stored = getattr(value, "__dict__", {})
    return stored[name] if name in stored else getattr(value, name, _ABSENT)


class _Search:
    def __init__(self) -> None:
        self.readings: list[_Reading] = []
        self.generators: list[_Reading] = []
        self._named = {"__call__", "__getitem__", "__getattr__"}
        self._seen: dict[int, object] = {}
        self._pending: list[tuple[str, object, bool]] = []
        self._unnamed: dict[str, list[tuple[str, object]]] = {}

    def run(self, name: str, value: object, whole: bool) -> None:
        """With `whole`, every attribute counts, and not only those that some code names."""
        self._pending.append((name, value, whole))
        while self._pending and len(self.readings) < _MOST_READINGS:
            name, value, whole = self._pending.pop(0)
            if not isinstance(value, (*_NUMBERS, np.dtype)) and id(value) not in self._seen:
                self._seen[id(value)] = value
                self._visit(name, value, whole)

    def _note(self, name: str, read: Callable[[], object], whole: bool = False) -> None:
        self.readings.append(_Reading(name, read, value := read()))
        self._pending.append((name, value, whole))
        if isinstance(value, type):  # the code may make an instance
            self._follow(name, [vars(value).get("__init__")])

    def _follow(self, name: str, values: Iterable[object], whole: bool = False) -> None:
        self._pending += [(name, value, whole) for value in values]

    def _visit(self, name: str, value: object, whole: bool) -> None:
        match value:
            case np.ndarray() if not owner(value).flags.writeable:
                pass
            case np.ndarray():
                self._note(name, partial(_contents, value))
            case np.random.Generator() | np.random.RandomState() | random.Random():
                self.generators.append(_Reading.now(name, partial(dumps, value)))
            case tuple():
                self._follow(name, value[:_MOST_ITEMS], whole)
            case list() | dict() | set() if len(value) > _MOST_ITEMS:
                self._note(name, value.__len__)
            case list() | dict() | set():
                self._note(name, partial(_items, value), whole)
            case FunctionType():
                self._function(value)
            case MethodType():
                self._follow(name, [value.__func__, value.__self__])
            case partial():
                self._follow(name, [value.func, value.args, value.keywords])
            case property() | functools.cached_property() | staticmethod() | classmethod():
                self._follow(name, [getattr(value, k, None) for k in ("fget", "func", "__func__")])
            case type() | ModuleType() if _is_library(value):
                pass
            case _ if type(value).__module__.startswith("irc."):
                parts = getattr(value, "__dict__", {})
                self._follow(name, [parts.get("__wrapped__")])
                if "weights" in parts:  # they are read-only, and so are not compared
                    read = partial(_items, parts["weights"])
                    self.readings.append(_Reading.now(f"{name}.weights", read))
            case _:
                self._object(name, value, whole)

    def _function(self, function: FunctionType) -> None:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        if _is_library(function) or function.__globals__.get("__name__", "").startswith("irc."):
            held = [_cell_value(cell) for _, cell in cells]
            self._follow(function.__name__, filter(callable, held))
            return
        for name, cell in cells:
            self._note(name, partial(_cell_value, cell))
        read, attributes = _names(function.__code__)
        for name in sorted(read & function.__globals__.keys()):
            self._note(name, partial(function.__globals__.get, name))
        self._follow(function.__name__, [function.__defaults__, function.__kwdefaults__])
        if "random" in attributes and "seed" not in attributes:
            for name, module in ("np.random", np.random), ("random", random):
                self._follow(name, [module.random.__self__])
        self._named |= attributes
        for key in attributes & self._unnamed.keys():
            for name, holder in self._unnamed.pop(key):
                self._note(f"{name}.{key}", partial(_attribute, holder, key))

    def _object(self, name: str, value: object, whole: bool) -> None:
        for key in list(_attribute_names(value)):
            if key in self._named or (whole and not isinstance(value, type | ModuleType)):
                self._note(f"{name}.{key}", partial(_attribute, value, key), whole)
            else:
                self._unnamed.setdefault(key, []).append((name, value))
        self._follow(name, value.__bases__ if isinstance(value, type) else [type(value)])


class OuterState:
    """Make one before the function is traced, and call `settle` after."""

    def __init__(self, function: Callable[..., object], arguments: Iterable[object] = ()) -> None:
        search = _Search()
        for argument in arguments:
            search.run(f"the {type(argument).__name__} argument", argument, whole=True)
        search.run("the function", function, whole=False)
        self._readings, self._generators = search.readings, search.generators

    def settle(self) -> None:
        """What the function changes itself, such as a counter or a log, is not watched."""
        for generator in self._generators:
            if not generator.holds():
                raise UnsupportedError(
                    f"the function draws from {generator.name}, which would give the same numbers "
                    "in every run; draw them outside, and pass them as an argument"
                )
        self._readings = [reading for reading in self._readings if reading.holds()]

    def changed(self) -> str | None:
        """The name of something that has changed."""
        for name, read, value in self._readings:
            if (now := read()) is not value and not _is_same(now, value):
                return name
        return None
