"""The names of irc's functions in definitions, and the value that each name stands for."""

import dataclasses
import functools
import linecache
import re
import sys
from collections.abc import Hashable
from types import FunctionType, MethodType, UnionType
from typing import Any

from irc import core, functional
from irc.core.effects import Effect
from irc.core.primitive import PRIMITIVES, Primitive
from irc.definitions.substitutes import eager, language, members
from irc.errors import CompileError
from irc.frontend.constants import ir_constant
from irc.frontend.library import Body, Call, Maker
from irc.frontend.source import Source
from irc.ir.nodes import Builtin, Class
from irc.support import providers

_SUBSTITUTES = eager.SUBSTITUTES | language.SUBSTITUTES | members.SUBSTITUTES
_NOT_IN_A_RECORD = ("__post_init__", "__getattr__", "__bool__", "__array__")
_STANDARD = sys.stdlib_module_names
_AS_THEY_ARE = frozenset([Body, Call, Maker, Builtin, Class, tuple, list, dict])
_SCALARS = (type(None), bool, int, float, str)


def module_of(function: FunctionType) -> str:
    """Where the function's code is, whatever a decorator has called it."""
    return str(function.__globals__.get("__name__"))


def _is_ours(module: str) -> bool:
    return module.startswith("irc.")


def _has_fields(kind: Any) -> bool:
    return dataclasses.is_dataclass(kind) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))


def _is_record_type(kind: Any) -> bool:
    """Whether a class only holds values. Nothing that changes an attribute compiles."""
    if not isinstance(kind, type) or any(hasattr(kind, name) for name in _NOT_IN_A_RECORD):
        return False
    if _has_fields(kind):
        return True
    return not issubclass(kind, BaseException) and isinstance(kind.__init__, FunctionType)


@functools.lru_cache(maxsize=256)
def _members_of(kind: type) -> dict[str, Any]:
    return {name: own for base in reversed(kind.__mro__) for name, own in vars(base).items()}


def _field_names(kind: Any) -> tuple[str, ...]:
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return tuple(kind._fields)


def _constructor(name: str, fields: tuple[str, ...], defaults: dict[str, Any]) -> Any:
    def construct(*args: Any, **keywords: Any) -> Any:
        values = defaults | dict(zip(fields, args)) | keywords  # noqa: B905
        return members.RECORD(name, fields, [values[field] for field in fields])

    return construct


def _initializing(name: str, initializer: Any) -> Any:
    return lambda *args, **keywords: members.RECORD(name, *initializer(None, *args, **keywords))


class Library:
    """Names are given as functions are met, and depend on nothing but the function itself."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}
        self._resolved: dict[Hashable, Any] = {}
        self._bound: dict[str, dict[int, str]] = {}
        self._sources: dict[str, Source] = {}
        self.records: dict[str, type] = {}
        bodies = {name: vars(f)["__wrapped__"] for name, f in functional.FUNCTIONS.items()}
        by_preference = sorted(bodies, key=lambda name: hasattr(core, name))
        self._published = {bodies[name]: f"F.{name}" for name in by_preference}

    def source(self, function: FunctionType) -> Source | None:
        path = function.__code__.co_filename
        if path not in self._sources and _is_ours(module_of(function)):
            text = "".join(linecache.getlines(path, function.__globals__))
            self._sources[path] = Source(path, text, drops_checks=True)
        return self._sources.get(path)

    def resolve(self, value: Any) -> Any:
        if type(value) in _AS_THEY_ARE:
            return value
        if callable(value) and type(value).__hash__ is not None:
            if value not in self._resolved:
                self._resolved[value] = self._callable(value)
            return self._resolved[value]
        if isinstance(value, UnionType):
            return value.__args__
        if _has_fields(type(value)) and _is_record_type(type(value)) and not ir_constant(value):
            fields = _field_names(type(value))
            values = tuple(getattr(value, field) for field in fields)
            return Call(members.RECORD, (self._record_name(type(value)), fields, values))
        return value

    def _callable(self, value: Any) -> Any:
        if isinstance(primitive := getattr(value, "primitive", None), Primitive):
            return primitive.ir_constant
        substitute = _SUBSTITUTES.get(value, value)
        if substitute is value and ir_constant(value):
            return value
        if isinstance(substitute, FunctionType):
            if name := self._published.get(value) or self._name(value, substitute):
                return self._named(name, Body(substitute))
            return self._closure(substitute) or substitute
        if isinstance(value, functools.partial):
            return Call(functools.partial, (value.func, *value.args), value.keywords)
        if isinstance(value, MethodType):
            return Call(Builtin("Partial"), (value.__func__, value.__self__))
        if substitute is value and _is_record_type(value) and value.__module__ not in _STANDARD:
            return self._record_type(value)
        if hasattr(value, "cache_info") or hasattr(value, "ir_source"):
            return self.resolve(getattr(value, "ir_source", None) or value.__wrapped__)
        return substitute

    def _named(self, name: str, value: Any) -> Builtin:
        self._values.setdefault(name, value)
        return Builtin(name)

    def _name(self, original: Any, substitute: FunctionType) -> str | None:
        """The name under which a module of irc holds the function, or else its substitute."""
        for function in (original, substitute):
            module = getattr(function, "__module__", None) or ""
            if not _is_ours(module):
                continue
            if module not in self._bound:
                bindings = reversed(vars(sys.modules[module]).items())
                self._bound[module] = {id(value): name for name, value in bindings}
            if name := self._bound[module].get(id(function)):
                return f"{module}.{name}"
            qualified = function.__code__.co_qualname
            if "." in qualified and "<" not in qualified:  # a method
                return f"{module}.{qualified}.function"
        return None

    def _closure(self, function: FunctionType) -> Call | None:
        """One definition makes all the closures of a `def`, if they capture only simple values."""
        code = function.__code__
        if not (_is_ours(module_of(function)) and function.__closure__) or "<" in code.co_name:
            return None
        captured = tuple(cell.cell_contents for cell in function.__closure__ or ())
        if function.__defaults__ or function.__kwdefaults__ or not all(map(_is_simple, captured)):
            return None
        name = f"{module_of(function)}.{code.co_qualname.replace('<locals>.', '')}"
        maker = self._values.setdefault(name, Maker(function))
        is_same = isinstance(maker, Maker) and maker.closure.__code__ is code
        return Call(Builtin(name), captured) if is_same else None

    def _record_name(self, kind: type) -> str:
        module = kind.__module__
        if not _is_ours(module):
            module = "user." + re.sub(r"\W", "_", module.rpartition(".")[2])
        name = f"{module}.{kind.__name__}"
        if self.records.setdefault(name, kind) is not kind:
            raise CompileError(f"two classes are both called {name}; rename one")
        return name

    def _record_type(self, kind: Any) -> Builtin:
        name = self._record_name(kind)
        if not _has_fields(kind):
            return self._named(f"{name}.__new__", Body(_initializing(name, Body(kind.__init__))))
        fields = _field_names(kind)
        if dataclasses.is_dataclass(kind):
            given = {field.name: field.default for field in dataclasses.fields(kind)}
            defaults = {k: v for k, v in given.items() if v is not dataclasses.MISSING}
        else:
            defaults = kind._field_defaults
        return self._named(f"{name}.__new__", Body(_constructor(name, fields, defaults)))

    def members_named(self, member: str) -> list[str]:
        """The definitions that `getattr(x, member)` may need, among the types met so far."""
        found = {kind: table[member] for kind, table in members.MEMBERS.items() if member in table}
        for name, kind in self.records.items():
            own = _members_of(kind).get(member)
            if isinstance(own, property | functools.cached_property):
                found[name] = own.fget if isinstance(own, property) else own.func
            elif isinstance(own, FunctionType) and own.__module__ not in _STANDARD:
                found[name] = members.method(own)
        return [self._named(f"{kind}.{member}", value).name for kind, value in found.items()]

    def value_of(self, name: str) -> Any:
        """What the definition of a function's name gives. A `Primitive` has only its kernel."""
        if name in self._values:
            return self._values[name]
        match name.partition("."):
            case ("F", ".", rest):
                body = vars(functional.FUNCTIONS[rest])["__wrapped__"]
                resolved = self.resolve(body)
                return self._values[name] if resolved == Builtin(name) else body
            case ("core", ".", rest):
                return eager.PRIMITIVES.get(rest) or _composition(PRIMITIVES[rest])
            case ("math", ".", rest):
                return language.MATH.get(rest)
        return language.BUILTINS.get(name) or providers.foreign_function(name)


def _is_simple(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_simple, value))
    return type(value) in _SCALARS or (isinstance(value, FunctionType) and not value.__closure__)


def _composition(primitive: Primitive) -> Any:
    """A primitive that is lowered by way of others is defined by them too."""
    composition = getattr(primitive.lower, "composition", None)
    if composition is None:
        return primitive
    if primitive.effect is Effect.COLLECTIVE:
        return eager.alone(composition)
    if primitive.elementwise:
        return eager.promoting(composition)
    return composition
