"""Compiles the definitions that some rules reach.

What does not compile becomes a *kernel*: a function that only raises, which a runtime must replace
with its own. It holds its Python source, so that no change to that leaves the files as they were.
"""

import inspect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from irc.core.primitive import Primitive
from irc.definitions.core_table import CORE
from irc.definitions.library import Library
from irc.definitions.references import References, references
from irc.errors import Error
from irc.frontend.compiler import compile_value
from irc.frontend.constants import ir_constant
from irc.frontend.library import Body, Call, Maker
from irc.ir.nodes import Builtin, Module
from irc.mindir.writer import to_bytes
from irc.ops.base import Operator, find_operator
from irc.ops.devices.missing import MISSING_KERNELS
from irc.passes import tidy
from irc.support import progress
from irc.support.rule_files import function_definition, operator_definition

_depend: Any = Builtin("Depend")


@dataclass
class Definition:
    name: str
    path: str  # inside the exported folder
    data: bytes
    calls: References
    faults: list[str] = field(default_factory=list)  # why it is a kernel, or has a part that is


class Share(NamedTuple):
    """What one builder compiled, for another."""

    operators: dict[str, Definition]
    functions: dict[str, Definition]
    reached: References
    records: dict[str, type]


class Builder:
    """With `helpers_only`, it leaves out the functions that any builder can find by their names."""

    def __init__(self, helpers_only: bool = False) -> None:
        self.library, self.helpers_only = Library(), helpers_only
        self.operators: dict[str, Definition] = {}
        self.functions: dict[str, Definition] = {}
        self.reached = References()

    def reach(self, wanted: References) -> None:
        """Compile what is wanted and all that it calls. An unknown operator is passed over."""
        while wanted := self._new(wanted):
            self.reached.update(wanted)
            found = References()
            names = sorted(wanted.operators)
            for name in progress.tracked(names, len(names), "compiling operators"):
                if cls := find_operator(name):
                    self.operators[name] = self._operator(cls)
                    found.update(self.operators[name].calls)
            for name in sorted(wanted.functions - CORE):
                if name.startswith("irc.") or not self.helpers_only:
                    self.functions[name] = self._function(name)
                    found.update(self.functions[name].calls)
            wanted = found

    def _new(self, wanted: References) -> References:
        """What has not been reached yet, with the members that the types met so far have."""
        new = wanted.without(self.reached)
        for member in self.reached.members | wanted.members:
            new.functions.update(set(self.library.members_named(member)) - self.reached.functions)
        return new

    def share(self) -> Share:
        return Share(self.operators, self.functions, self.reached, self.library.records)

    def absorb(self, share: Share) -> References:
        """Take over another builder's definitions, and give what it left out."""
        self.operators |= share.operators
        self.functions |= share.functions
        self.library.records |= share.records
        self.reached.update(References(set(share.operators), set(share.functions)))
        return share.reached

    def definitions(self) -> list[Definition]:
        return [*self.operators.values(), *self.functions.values()]

    def _operator(self, cls: type[Operator]) -> Definition:
        parts: dict[str, Any] = {"attributes": cls.parameters}
        required = cls.required()
        optional = {
            "defaults": {key: value for key, value in cls.defaults.items() if key not in required},
            "converters": {k: cls.converters[k] for k in cls.parameters if k in cls.converters},
            "input_defaults": cls.input_defaults,
            "derived": cls.derived,
            "random": cls.is_random,
        }
        parts |= {key: value for key, value in optional.items() if value}
        parts["forward"] = Body(cls.function)
        return self._definition(
            cls.name, operator_definition(cls.name), parts, cls.name in MISSING_KERNELS
        )

    def _function(self, name: str) -> Definition:
        return self._definition(name, function_definition(name), self.library.value_of(name))

    def _definition(self, name: str, path: str, value: Any, is_kernel: bool = False) -> Definition:
        faults: list[str] = []
        try:
            module, data = self._compiled(name, value, is_kernel)
        except Exception:  # no fault in one operator may stop an export
            module, data = self._compiled(name, self._with_kernels(name, value, faults), True)
        return Definition(name, path, data, references(module), faults)

    def _compiled(self, name: str, value: Any, is_kernel: bool = False) -> tuple[Module, bytes]:
        if value is None or isinstance(value, Primitive):
            raise Error(f"{name} is not a composition of core functions")
        module = tidy(compile_value(value, self.library, _kernel))
        module.metadata = {"definition": name} | ({"kernel": "required"} if is_kernel else {})
        return module, to_bytes(module)

    def _with_kernels(self, name: str, value: Any, faults: list[str]) -> Any:
        """The value, with a kernel for each part of it that does not compile."""
        if isinstance(value, dict):
            return {
                key: part if part is None else self._with_kernels(name, part, faults)
                for key, part in value.items()
            }
        try:
            self._compiled(name, value)
        except Exception as error:
            faults.append(str(error))
            return Body(_kernel(name, tuple(self._fingerprint(value, set()))))
        return value

    def _fingerprint(self, value: Any, seen: set[int], is_root: bool = True) -> Iterator[Any]:
        """The lines of a function's source, with the names and constants that it reads."""
        resolved = value if is_root else self.library.resolve(value)
        if isinstance(constant := ir_constant(resolved), Builtin) and not is_root:
            yield constant
        elif isinstance(value, FunctionType) and id(value) not in seen:
            seen.add(id(value))
            yield from _source_lines(value)
            for read in _reads(value):
                yield from self._fingerprint(read, seen, False)
        elif isinstance(value, np.ndarray):
            yield sha256(value.tobytes()).hexdigest()
        elif isinstance(value, int | float | complex | str | np.number | np.dtype):
            yield str(value)
        else:
            for part in _parts(value):
                yield from self._fingerprint(part, seen, is_root)


def _kernel(name: str, source: tuple[Any, ...]) -> Any:
    def refuse(_: Any) -> NoReturn:
        raise NotImplementedError(f"{name} has no definition, and needs a kernel")

    return lambda *args, **keywords: _depend(refuse(name), source)


def _source_lines(function: FunctionType) -> list[str]:
    with suppress(OSError):
        lines = map(str.strip, inspect.getsourcelines(function.__code__)[0])
        return [line for line in lines if line and not line.startswith("#")]
    return [function.__code__.co_code.hex(), repr(function.__code__.co_consts)]


def _names_in(code: CodeType) -> list[str]:
    inner = (c for c in code.co_consts if isinstance(c, CodeType))
    return [*code.co_names, *(name for nested in inner for name in _names_in(nested))]


def _reads(function: FunctionType) -> Iterator[Any]:
    names = sorted(set(_names_in(function.__code__)))
    for value in (function.__globals__[name] for name in names if name in function.__globals__):
        if not isinstance(value, ModuleType):
            yield value
        elif value.__name__.partition(".")[0] not in ("numpy", "scipy"):
            yield from (vars(value)[name] for name in names if name in vars(value))
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    yield function.__defaults__
    yield function.__kwdefaults__


def _parts(value: Any) -> Iterable[Any]:
    match value:
        case Body(function) | Maker(function):
            return [function]
        case Call(function, args, keywords) | partial(func=function, args=args, keywords=keywords):
            return [function, args, keywords]
        case Primitive():
            return [value.kernel]
        case tuple() | list():
            return value
        case dict():
            return value.items()
    return ()
