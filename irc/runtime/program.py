"""Programs: what `irc.load` gives. A program holds no state, so threads may share one."""

import copy
import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self, SupportsIndex

import numpy as np

from irc import core, dims
from irc.core.primitives.convert import at_boundary
from irc.errors import ArgumentError, GradientError, did_you_mean, prefixed
from irc.eval.interpreter import Interpreter
from irc.ir.nodes import Const, Host, Module
from irc.ir.scopes import Scopes, uses
from irc.ops.base import Attributes, Operator, find_operator
from irc.runtime.origin import Origin
from irc.support import tree

_SET_AFTER_LOADING = ("weights", "trainable", "output_names", "_source", "_overrides")


class Program:
    """A loaded file as a function. Arrays give arrays; inside a transform it is traced."""

    name: str  # the file, as errors name it
    origin: Origin | None = None  # of a MindIR file

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if self.origin is None:
            return super().__reduce_ex__(protocol)
        origin = self.origin.with_contents()
        state = {key: value for key, value in vars(self).items() if key in _SET_AFTER_LOADING}
        return origin.restore, (origin, self.name, origin.kept), state

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return at_boundary(self._call, args, kwargs)

    def _call(self, /, *args: Any, **kwargs: Any) -> Any:
        """The program on tensors."""
        raise NotImplementedError

    def bind(self, op: Any = None, /, **attributes: Any) -> "Program":
        """The rule for one operator, or for the given attributes. Others have nothing to bind."""
        return self

    @property
    def ir_constant(self) -> Host:
        return Host(self)

    def __repr__(self) -> str:
        return f"<irc.Program {self.name}>"


class Untyped(Program):
    """A graph that declares no types, and so takes whatever its operations take."""

    def __init__(self, module: Module, name: str) -> None:
        self.module, self.name = module, name
        self._interpreter = Interpreter(module, name)
        self.parameters = [param.name for param in module.entry.params[module.takes_self :]]

    def _call(self, /, *args: Any) -> Any:
        return self._interpreter.call(*args)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs:
            raise ArgumentError(
                f"{self.name}: it takes its arguments by position; attributes go to bind()"
            )
        with prefixed(self.name):
            self._check(args)
        return super().__call__(*args)

    def _check(self, args: tuple[Any, ...]) -> None:
        if len(args) != len(self.parameters):
            raise ArgumentError(
                f"it takes {len(self.parameters)} arguments ({', '.join(self.parameters)}), "
                f"but was given {len(args)}"
            )
        for name, arg in zip(self.parameters, args, strict=True):
            for leaf in tree.leaves(arg):
                if core.is_array(leaf):
                    with prefixed(name):
                        core.dtype_of(leaf)
                elif not (core.is_numeric(leaf) or _is_setting(leaf)):
                    raise ArgumentError(
                        f"{name} must be an array, a number, a dtype, None or a sequence of "
                        f"these, got a {type(leaf).__name__}"
                    )


def _is_setting(value: Any) -> bool:
    is_scalar_type = isinstance(value, type) and issubclass(value, np.generic)
    return is_scalar_type or isinstance(value, str | np.dtype | slice | None)


class Rule(Untyped):
    """A gradient rule: `rule.bind(op)(*inputs, out, dout)` gives one gradient for each input."""

    def __init__(self, module: Module, name: str) -> None:
        super().__init__(module, name)
        self._source: Operator | Mapping[str, Any] | None = None
        self._overrides: dict[str, Any] = {}

    @property
    def operator_class(self) -> type[Operator] | None:
        return find_operator(self.module.operator) if self.module.operator else None

    @property
    def operator(self) -> Operator | None:
        """The forward operator, if irc has it and it has all of its attributes."""
        source = self._described({})[0] if self._source is None else self._source
        return source if isinstance(source, Operator) else None

    @functools.cached_property
    def _mentioned(self) -> set[str]:
        """The strings in the file, among which are the attributes that it reads."""
        nodes = (node for graph in Scopes(self.module.entry).graphs for node in uses(graph))
        constants = [node.value for node in nodes if isinstance(node, Const)]
        return {leaf for leaf in tree.leaves(constants) if isinstance(leaf, str)}

    def bind(self, op: Any = None, /, **attributes: Any) -> "Rule":
        bound = copy.copy(self)
        with prefixed(self.name):
            if op is None or isinstance(op, Mapping):
                bound._source, bound._overrides = self._described({**(op or {}), **attributes})
            elif attributes:
                raise ArgumentError("bind takes an operator or attributes, not both")
            else:
                bound._source, bound._overrides = self._given(op), {}
        return bound

    def _given(self, op: Any) -> Operator | Mapping[str, Any]:
        if isinstance(op, type) or not hasattr(op, "__dict__"):
            raise ArgumentError(
                f"bind takes an operator instance, as in bind(P.ReLU()), got {op!r}"
            )
        if not isinstance(op, Operator):
            return dict(vars(op))
        if self.module.takes_self and self.operator_class and op.name != self.module.operator:
            raise ArgumentError(f"it is the rule of {self.module.operator}, not of {op.name}")
        return op

    def _described(
        self, attributes: dict[str, Any]
    ) -> tuple[Operator | Mapping[str, Any], dict[str, Any]]:
        """What the attributes describe, and those of them that only the file knows."""
        cls = self.operator_class
        own = cls.parameters if cls else ()
        if "format" in attributes and "data_format" in own:
            attributes.setdefault("data_format", attributes.pop("format"))
        if not self.module.takes_self:
            attributes = {key: value for key, value in attributes.items() if key in own}
        extra = {key: value for key, value in attributes.items() if key not in own}
        for key in extra:
            if key not in self._mentioned:
                hint = did_you_mean(key, [*own, *self._mentioned])
                if cls or hint:  # an unknown operator may have attributes that its rule ignores
                    raise ArgumentError(f"{self.module.operator} has no attribute {key!r}{hint}")
        if cls is None:
            return attributes, {}
        given = {key: value for key, value in attributes.items() if key in own}
        if cls.required() <= given.keys():
            return cls(**given), extra
        optional = {key: cls.defaults[key] for key in own if key not in cls.required()}
        return {key: cls.checked(key, value) for key, value in (optional | given).items()}, extra

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Optional inputs that the operator was not given may be left out here too."""
        cls, given = self.operator_class, len(args) - 2
        omitted = range(given, len(self.parameters) - 2)
        if cls is None or not omitted or not all(k in cls.input_defaults for k in omitted):
            return super().__call__(*args, **kwargs)
        defaults = [cls.input_defaults[k] for k in omitted]
        result = super().__call__(*args[:given], *defaults, *args[given:], **kwargs)
        return result[:given] if isinstance(result, tuple | list) else result

    def _check(self, args: tuple[Any, ...]) -> None:
        super()._check(args)
        outs, douts = tree.leaves(args[-2:-1]), tree.leaves(args[-1:])
        for out, dout in zip(outs, douts, strict=True) if len(outs) == len(douts) else ():
            are_arrays = core.is_array(out) and core.is_array(dout)
            if are_arrays and dims.shapes_differ(out.shape, dout.shape):
                raise ArgumentError(f"dout has the shape {dout.shape}, but out has {out.shape}")

    def _call(self, /, *args: Any) -> Any:
        if not self.module.takes_self:
            return self._interpreter.call(*args)
        source = self._described({})[0] if self._source is None else self._source
        return self._interpreter.call(Attributes(source, args[:-2], self._overrides), *args)

    def gradients(
        self, owner: Operator | Mapping[str, Any], inputs: Sequence[Any], out: Any, dout: Any
    ) -> Sequence[Any]:
        """One gradient for each input, for the reverse sweep. The rule may lack optional inputs."""
        count, defaults = len(self.parameters) - 2, getattr(owner, "input_defaults", {})
        # A random operator's last input, its step, has no gradient whatever it holds.
        needed = len(inputs) - 1 if getattr(owner, "takes_step", False) else len(inputs)
        if count > len(inputs) or any(
            k not in defaults or inputs[k] is not defaults[k] for k in range(count, needed)
        ):
            raise GradientError(
                f"{self.name}: the rule takes {count} inputs, but its operator has {len(inputs)}"
            )
        own = [Attributes(owner, inputs)] if self.module.takes_self else []
        found = self._interpreter.call(*own, *inputs[:count], out, dout)
        found = found if isinstance(found, tuple | list) else (found,)
        if len(found) != count:
            raise GradientError(
                f"{self.name}: the rule gives {len(found)} gradients for {count} inputs"
            )
        return [*found, *[None] * (len(inputs) - count)]
