"""Evaluates graphs, and finds what a name stands for: a core function, or a definition's value."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from minimal_runtime.gradient import vjp
from minimal_runtime.language import FUNCTIONS, TYPES, Record, bind
from minimal_runtime.tensor import NUMBERS, Tensor, asarray
from minimal_runtime.wire import File, Graph

_ALIASES = ("FastGelu", "PsROIPooling", "PsROIPoolingGrad", "identity", "reshape", "shape")
_NO_DEFAULT = object()
_streams = itertools.count()


class Scope(dict[str, Any]):
    """The values of one call of a graph. Any other name belongs to the scope around it."""

    def __init__(self, outer: dict[str, Any]) -> None:
        self.outer = outer

    def __missing__(self, name: str) -> Any:
        return self.outer[name]

    def value(self, name: str) -> Any:
        found = self[name]
        return partial(run, found, self) if type(found) is Graph else found


def run(graph: Graph, outer: dict[str, Any], *args: Any) -> Any:
    scope = Scope(outer)
    scope.update(zip(graph.parameters, args, strict=True))
    for name, callee, inputs in graph.nodes:
        function = scope.value(callee)
        if isinstance(function, np.dtype):
            scope[name] = TYPES["Tensor"](scope.value(inputs[0]), function)
        else:
            scope[name] = function(*map(scope.value, inputs))
    return scope.value(graph.output)


@dataclass
class Operator:
    """An operator with its attributes. `definition` is empty for one that the folder lacks."""

    name: str
    attributes: dict[str, Any]
    definition: dict[str, Any]

    def __call__(self, *inputs: Any, **keywords: Any) -> Any:
        if "forward" not in self.definition:
            raise NotImplementedError(f"the operator {self.name} has no definition")
        if self.definition.get("random"):
            keywords.setdefault("stream", next(_streams))
        return self.definition["forward"](*inputs, **keywords, **self.attributes)

    def members(self) -> dict[str, Any]:
        values = dict(self.attributes)
        if "data_format" in values:
            values.setdefault("format", values["data_format"])
        return {"name": self.name, "attributes": values, "get_attr_dict": values.copy} | values


class Runtime:
    """The files of one exported folder, each read when it is first needed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.rule = cache(self._rule)
        self.definition = cache(self._definition)
        self.function = cache(self._function)
        self.core = FUNCTIONS | {
            "getattr": self.getattr,
            "core.vjp": partial(vjp, self._primitive_gradients),
        }

    def _file(self, path: Path) -> File:
        return File(path, self.function, self._table_entry)

    def _rule(self, name: str) -> File:
        path = self.folder / f"{_stem(name)}_bprop.mindir"
        supplied = self.folder / "operators" / path.name
        return self._file(supplied if supplied.exists() and not path.exists() else path)

    def _definition(self, stem: str) -> Any:
        """The value of operators/STEM.mindir, or None if there is no such file."""
        path = self.folder / "operators" / f"{stem}.mindir"
        if not path.exists():
            return None
        file = self._file(path)
        return run(file.entry, file)

    def _function(self, kind: str, name: str) -> Any:
        if kind == "ClassType":
            return TYPES.get(name) or partial(self.operator, name)
        if name.startswith("ops."):
            return partial(self._apply_operator, name.removeprefix("ops."))
        return self.core.get(name) or partial(self._call_definition, name)

    def _call_definition(self, name: str, /, *args: Any, **keywords: Any) -> Any:
        function = self.definition(f"functions/{name}")
        if function is None:
            raise NotImplementedError(f"{name} is not in the core, and has no definition")
        return function(*args, **keywords)

    def _table_entry(self, name: str, attributes: dict[str, Any]) -> Any:
        return self.core.get(name) or self.operator(name, **attributes)

    def operator(self, name: str, /, *args: Any, **keywords: Any) -> Operator:
        definition = self.definition(_stem(name))
        if definition is None:
            return Operator(name, keywords, {})
        names, converters = definition["attributes"], definition.get("converters", {})
        if "format" in keywords and "format" not in names:
            keywords.setdefault("data_format", keywords.pop("format"))
        attributes = {}
        values = bind(names, definition.get("defaults", {}), args, keywords)
        for key, value in zip(names, values, strict=True):
            if isinstance(value, Tensor) and not value.ndim:
                value = value.array.item()
            attributes[key] = converters[key](value) if key in converters else value
        return Operator(name, attributes, definition)

    def _apply_operator(self, name: str, /, *inputs: Any, **keywords: Any) -> Any:
        names = (self.definition(_stem(name)) or {}).get("attributes", ())
        attributes = {key: keywords.pop(key) for key in names if key in keywords}
        return self.operator(name, **attributes)(*inputs, **keywords)

    def gradients(self, operator: Operator, inputs: Sequence[Any], out: Any, dout: Any) -> Any:
        file = self.rule(operator.name)
        takes_self = file.entry.parameters[0] == "bprop:self"
        count = len(file.entry.parameters) - takes_self - 2
        defaults = operator.definition.get("input_defaults", {})
        args = [*inputs, *(defaults[k] for k in range(len(inputs), count))]
        own = [_as_seen_by_its_rule(operator, args)] if takes_self else []
        result = run(file.entry, file, *own, *args, out, dout)
        return tuple(result[: len(inputs)]) if isinstance(result, tuple | list) else (result,)

    def _primitive_gradients(self, name: str, parameters: dict[str, Any], *args: Any) -> Any:
        return self.gradients(Operator(name, parameters, {}), *args)

    def getattr(self, value: Any, name: str, default: Any = _NO_DEFAULT) -> Any:
        if isinstance(value, Operator) and name in (members := value.members()):
            return members[name]
        if isinstance(value, Record) and name in value._fields:
            return value[value._fields.index(name)]
        for kinds, names in _OWN_MEMBERS:
            if isinstance(value, kinds) and name in names:
                return getattr(asarray(value) if isinstance(value, NUMBERS) else value, name)
        types = [value._type] if isinstance(value, Record) else []
        types += [type_name for kinds, type_name in _TYPE_NAMES if isinstance(value, kinds)]
        for type_name in types:
            if member := self.definition(f"functions/{type_name}.{name}"):
                return member(value)
        if default is _NO_DEFAULT:
            raise AttributeError(f"{value!r:.60} has no member {name!r}")
        return default


_OWN_MEMBERS: list[tuple[Any, tuple[str, ...]]] = [
    ((Tensor, *NUMBERS), ("shape", "ndim", "dtype", "weak")),
    (np.dtype, ("kind", "itemsize", "name")),
    ((slice, range), ("start", "stop", "step")),
    (Record, ("_type", "_fields")),
]
_TYPE_NAMES: list[tuple[Any, str]] = [
    ((Tensor, *NUMBERS), "Tensor"),
    ((tuple, list, range), "tuple"),
    (np.dtype, "dtype"),
    (dict, "dict"),
    (str, "str"),
]


def _stem(operator: str) -> str:
    return f"{operator}-alias" if operator in _ALIASES else operator


def _as_seen_by_its_rule(operator: Operator, inputs: Sequence[Any]) -> Operator:
    """The operator with its derived attributes, which reading shows and applying ignores."""
    derived: Callable[..., Any] | None = operator.definition.get("derived")
    if derived is None:
        return operator
    forward = {"forward": lambda *args, **_: operator(*args)}
    attributes = operator.attributes | derived(operator, *inputs)
    return replace(operator, attributes=attributes, definition=forward)
