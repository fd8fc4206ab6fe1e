"""Operators: a Python function's signature is the schema, and its body is the mathematics."""

import functools
import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

from irc import core
from irc.core import user_code
from irc.core.primitives.convert import at_boundary, wrap
from irc.core.reverse import pullback
from irc.errors import ArgumentError, Error, UnsupportedError, advice, did_you_mean
from irc.ir.nodes import Builtin, Class, Prim
from irc.nn.random import Draws, Seed
from irc.ops.application import apply_whole
from irc.ops.attributes import BY_ANNOTATION, Converter
from irc.ops.index import FAMILY_OF

_CLASSES: dict[str, type["Operator"]] = {}
_FOLDER = Path(__file__).parent
_REQUIRED = inspect.Parameter.empty


class UnknownOperatorError(UnsupportedError, AttributeError):
    """No operator has this name."""


class _Constant:
    """`ir_constant`: what stands for an operator class or an instance in a compiled graph."""

    def __get__(self, op: Any, cls: Any) -> Class | Prim:
        return Class(cls.name) if op is None else Prim(op.name, dict(op.attributes))


class Operator:
    """An operator with its attributes. `operator` makes one subclass for each name."""

    name: ClassVar[str]
    rule_name: ClassVar[str]
    function: ClassVar[Any]
    as_function: ClassVar[Any]
    inputs: ClassVar[inspect.Signature]
    input_defaults: ClassVar[dict[int, Any]]
    defaults: ClassVar[dict[str, Any]]
    parameters: ClassVar[tuple[str, ...]]
    converters: ClassVar[dict[str, Converter]]
    derived: ClassVar[Any]
    is_built_in: ClassVar[bool]
    is_inline: ClassVar[bool]
    is_random: ClassVar[bool]
    draws_for_batch: ClassVar[bool] = False  # then the examples of a vmap share its numbers
    takes_step: ClassVar[bool]
    seeds: ClassVar[tuple[str, ...]]
    ir_constant = _Constant()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if len(args) > len(self.parameters):
            raise ArgumentError(
                f"{self.name} has {len(self.parameters)} attributes, but was given {len(args)}; "
                f"inputs go to the instance, as in {self.name}()(x)"
            )
        given = dict(zip(self.parameters, args, strict=False))
        for key in kwargs:
            if key not in self.defaults:
                hint = did_you_mean(key, self.defaults)
                raise ArgumentError(f"{self.name} has no attribute {key!r}{hint}")
            if key in given:
                raise ArgumentError(f"{self.name} was given {key} twice")
        values = self.defaults | given | kwargs
        self.attributes = {key: self.checked(key, value) for key, value in values.items()}
        self.stream = 0
        if self.is_random:
            is_seeded = any(self.attributes[k] != self.defaults[k] for k in self.seeds)
            self.draws = Draws(is_seeded, self.draws_for_batch)

    @classmethod
    def required(cls) -> set[str]:
        return {key for key, default in cls.defaults.items() if default is _REQUIRED}

    @classmethod
    def checked(cls, key: str, value: Any) -> Any:
        if value is _REQUIRED:
            raise ArgumentError(f"{cls.name} needs the attribute {key}")
        if isinstance(value, core.Tensor) and value.value is not None and not value.ndim:
            value = value.item()
        try:
            return cls.converters[key](value) if key in cls.converters else value
        except (ValueError, TypeError) as error:
            raise ArgumentError(f"{cls.name}: {key} {error}, got {value!r:.60}") from error

    @classmethod
    def from_file(cls, attributes: Mapping[str, Any]) -> "Operator":
        """An instance from a file's table entry, which may hold redundant attributes."""
        spelled = {"data_format" if key == "format" else key: v for key, v in attributes.items()}
        return cls(**{k: v for k, v in {**attributes, **spelled}.items() if k in cls.defaults})

    def with_attributes(self, attributes: dict[str, Any]) -> "Operator":
        """A copy with attributes that are already in normal form, fixed at the present stream."""
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__, attributes=attributes)
        return copy

    def __getattr__(self, key: str) -> Any:
        attributes = self.__dict__.get("attributes", {})
        if key not in attributes:
            hint = did_you_mean(key, attributes) if not key.startswith("_") else ""
            raise AttributeError(f"{self.name} has no attribute {key!r}{hint}")
        return attributes[key]

    def get_attr_dict(self) -> dict[str, Any]:
        return dict(self.attributes)

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{k}={v!r}' for k, v in self.attributes.items())})"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs or len(args) != len(self.inputs.parameters):
            try:
                bound = self.inputs.bind(*args, **kwargs)
            except TypeError as error:
                names = ", ".join(self.inputs.parameters)
                raise ArgumentError(f"{self.name} takes the inputs ({names}): {error}") from None
            bound.apply_defaults()
            args = bound.args
        return at_boundary(self._draw if self.is_random else self.apply, args, {})

    def _draw(self, *args: Any) -> Any:
        """Apply a copy that is fixed at a new stream, so that expanding it again draws the same."""
        op = self.with_attributes(self.attributes)
        if not self.takes_step:
            op.stream, _ = self.draws.next()
            return op.apply(*args)
        op.stream, step = self.draws.next(args[-1])
        return op.apply(*args[:-1], step)

    def apply(self, *args: Any) -> Any:
        """The operator on tensors. Where a derivative may be asked for, it stays one equation."""
        return self.expand(*args) if self.is_inline else apply_whole(self, args)

    def expand(self, *args: Any) -> Any:
        """The operator's composition on tensors."""
        stream = {"stream": self.stream} if self.is_random else {}
        function = type(self).function
        if user_code.current.get() and not self.is_built_in:  # its `+=` is not its caller's
            function = functools.partial(user_code.call, function)
        try:
            return wrap(function(*args, **self.attributes, **stream))
        except ArgumentError as error:
            if str(error).startswith(self.name):
                raise
            raise type(error)(f"{self.name}: {error}") from error


def operator(
    name: str,
    /,
    *,
    derived: Callable[..., dict[str, Any]] | None = None,
    inline: bool = False,
    **converters: Converter,
) -> Callable[[Callable[..., Any]], Any]:
    """Define the operator `irc.ops.<name>` as a composition of other operators.

    The function's positional parameters are the inputs and its keyword-only ones the attributes,
    which `converters` may check. The result is a function of both that applies the operator.
    `derived(op, *inputs)` gives further attributes for rules to read. An `inline` operator is
    differentiated through its body even if it has a rule.
    """

    def define(function: Callable[..., Any]) -> Any:
        is_ours = function.__module__.startswith("irc.")
        if not is_ours and name in FAMILY_OF:
            raise ArgumentError(f"irc already has an operator named {name}")
        parameters = inspect.signature(function).parameters.values()
        keywords = {p.name: p for p in parameters if p.kind is p.KEYWORD_ONLY}
        inputs = [p for p in parameters if p.kind is not p.KEYWORD_ONLY]
        is_random = keywords.pop("stream", None) is not None
        annotated = {k: BY_ANNOTATION.get(p.annotation) for k, p in keywords.items()}

        @functools.wraps(function)
        def as_function(*args: Any, **kwargs: Any) -> Any:
            attributes = {key: kwargs.pop(key) for key in keywords if key in kwargs}
            if "stream" not in kwargs:
                return cls(**attributes)(*args, **kwargs)
            op = cls(**attributes)
            op.stream = kwargs["stream"]
            return at_boundary(op.apply, args, {})

        members = {
            "__doc__": function.__doc__,
            "__module__": "irc.ops",
            "name": name,
            "rule_name": name,
            "rule_arity": len(inputs) + 2,
            "function": staticmethod(function),
            "as_function": staticmethod(as_function),
            "inputs": inspect.Signature(inputs),
            "input_defaults": {
                k: p.default for k, p in enumerate(inputs) if p.default is not p.empty
            },
            "defaults": {key: p.default for key, p in keywords.items()},
            "parameters": tuple(keywords),
            "converters": {k: c for k, c in annotated.items() if c} | converters,
            "derived": derived and staticmethod(derived),
            "is_built_in": is_ours,
            "is_inline": inline,
            "is_random": is_random,
            "takes_step": is_random and [p.name for p in inputs[-1:]] == ["step"],
            "seeds": tuple(key for key, p in keywords.items() if p.annotation == Seed),
        }
        cls = _CLASSES[name] = type(name, (Operator,), members)
        vars(as_function).update(
            rule_name=name, rule_arity=len(inputs) + 2, ir_constant=Builtin(f"ops.{name}")
        )
        return as_function

    return define


@functools.cache
def families() -> tuple[str, ...]:
    """The packages beside this module. Each holds modules of operators, and their `samples`."""
    return tuple(module.name for module in pkgutil.iter_modules([str(_FOLDER)]) if module.ispkg)


@functools.cache
def _load_family(family: str) -> None:
    for module in pkgutil.iter_modules([str(_FOLDER / family)]):
        if module.name != "samples":
            import_module(f"irc.ops.{family}.{module.name}")


def operators() -> dict[str, type[Operator]]:
    """Every operator. This imports all the families, which `find_operator` avoids."""
    for family in families():
        _load_family(family)
    return _CLASSES


def find_operator(name: str) -> type[Operator] | None:
    if name not in _CLASSES and name in FAMILY_OF:
        _load_family(FAMILY_OF[name])
    return _CLASSES.get(name) or operators().get(name)


def operator_class(name: str) -> type[Operator]:
    if (cls := find_operator(name)) is None:
        raise UnknownOperatorError(f"there is no operator {name!r}{did_you_mean(name, _CLASSES)}")
    return cls


class Attributes:
    """A rule's `self`: an operator's attributes, or any mapping, as seen on the given inputs."""

    def __init__(
        self,
        source: Operator | Mapping[str, Any],
        inputs: Sequence[Any] = (),
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        self.operator = source if isinstance(source, Operator) else None
        self._source, self._inputs, self._overrides = source, inputs, overrides or {}

    @functools.cached_property
    def _values(self) -> dict[str, Any]:
        if isinstance(self._source, Operator):
            op = self._source
            values = op.attributes | (op.derived(op, *self._inputs) if op.derived else {})
        else:
            values = dict(self._source)
        if "data_format" in values:
            values.setdefault("format", values["data_format"])
        return values | dict(self._overrides)

    def as_dict(self) -> dict[str, Any]:
        return dict(self._values)

    def get(self, name: str) -> Any:
        if name in self._values:
            return self._values[name]
        if name == "name" and self.operator:
            return self.operator.name
        owner = self.operator.name if self.operator else "the bound operator"
        hint = did_you_mean(name, self._values) or advice("give it with", "--attr", "bind()")
        raise ArgumentError(f"the rule reads {name!r}, which {owner} does not have{hint}")


def operator_vjp(op: Attributes | Operator, inputs: Sequence[Any], dout: Any) -> tuple[Any, ...]:
    """The gradients of an operator's own composition, for a rule that has nothing to add."""
    bound = op.operator if isinstance(op, Attributes) else op
    if bound is None:
        raise Error("this rule differentiates its operator: bind it to one, as in rule.bind(op)")
    return pullback(bound.expand, wrap(tuple(inputs)), dout)
