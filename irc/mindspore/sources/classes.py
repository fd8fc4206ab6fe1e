"""Stand-ins for MindSpore's classes. They only describe a value; the compiled rule computes."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from irc.errors import ArgumentError, UnsupportedError
from irc.frontend import registry
from irc.ir.builtins import STRUCTURAL
from irc.ir.nodes import Builtin, Class, Prim
from irc.mindspore.rule_helpers import HELPERS
from irc.ops.base import find_operator

Rule = Callable[..., object]


class _Constant:
    """`ir_constant`: what stands for an operator class or an instance in a compiled graph."""

    def __get__(self, op: "Primitive | None", cls: type) -> Class | Prim | Builtin:
        if op is None:
            return Class(cls.__name__)
        if op.name in STRUCTURAL or op.name in HELPERS:
            return Builtin(op.name)
        return Prim(op.name, dict(op.attrs))


class Primitive:
    """An operator instance that module-level code makes, and the base of a team's own classes."""

    ir_constant = _Constant()

    def __init__(self, name: str = "") -> None:
        self.name = name or type(self).__name__
        self.attrs: dict[str, object] = {}

    def add_prim_attr(self, key: str, value: object) -> Self:
        self.attrs[key] = value
        return self

    def set_prim_instance_name(self, name: str) -> Self:
        return self

    def init_prim_io_names(self, inputs: object, outputs: object) -> None:
        """The names only label MindSpore's dumps."""

    def __call__(self, *args: object) -> object:
        cls = find_operator(self.name)
        if cls is None:
            raise UnsupportedError(f"irc has no operator {self.name}, so only a rule can call it")
        return cls.from_file(self.attrs)(*args)


def prim_attr_register(initializer: Callable[..., None]) -> Callable[..., None]:
    """Record the arguments of a team's own operator class as its attributes."""

    def initialize(self: Primitive, *args: object, **keywords: object) -> None:
        bound = inspect.signature(initializer).bind(self, *args, **keywords)
        bound.apply_defaults()
        Primitive.__init__(self)
        self.attrs = dict(list(bound.arguments.items())[1:])
        vars(self).update(self.attrs)
        initializer(self, *args, **keywords)

    return initialize


class _Operator(Primitive):
    """One of MindSpore's own operators. It keeps just the attributes that were given."""

    def __init__(self, *args: object, **keywords: object) -> None:
        super().__init__()
        cls = find_operator(self.name)
        if cls is not None:
            cls(*args, **keywords)  # checks them
        elif args:
            raise ArgumentError(f"irc has no operator {self.name}; give its attributes by keyword")
        self.attrs = dict(zip(cls.parameters if cls else (), args, strict=False)) | keywords


@functools.cache
def operator_class(name: str) -> type[_Operator]:
    return type(name, (_Operator,), {})


class Tensor:
    ir_constant = Class("Tensor")

    def __new__(cls, input_data: object, dtype: np.dtype[np.generic] | None = None) -> Any:
        is_python_float = np.asarray(input_data).dtype == float and not hasattr(input_data, "dtype")
        return np.asarray(input_data, dtype or (np.float32 if is_python_float else None))


class ReduceOp:
    SUM: ClassVar[str] = "sum"
    MAX: ClassVar[str] = "max"
    MIN: ClassVar[str] = "min"
    PROD: ClassVar[str] = "prod"


class Registry(dict[object, Rule]):
    """A table that irc does not export, such as that of the Taylor rules."""

    def register(self, key: object) -> Callable[[Rule], Rule]:
        return lambda function: function


class RuleRegistry:
    """`bprops` or `bprop_getters`, where a later rule takes the place of an earlier one."""

    def __init__(self, own: registry.Registry) -> None:
        self._own = own

    def register(self, operator: type | str) -> Callable[[Rule], Rule]:
        name = operator if isinstance(operator, str) else operator.__name__
        return self._own.register_foreign(name)
