"""`getattr` through closed tables, so that a file reaches no part of Python that is not listed."""

import math
import string
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from irc import core, dtypes
from irc.core.methods import METHODS, PROPERTIES
from irc.dims import Dim
from irc.errors import ArgumentError, UnsupportedError, did_you_mean
from irc.eval import scalars, sequences
from irc.eval.branches import describe
from irc.eval.values import check_length, decide, is_symbolic, items_of
from irc.nn.sparse_values import COOTensor, CSRTensor, MapTensor
from irc.ops.base import Attributes, Operator

Table = dict[str, Callable[[Any], Any]]


def _methods(functions: dict[str, Callable[..., Any]]) -> Table:
    return {name: partial(partial, function) for name, function in functions.items()}


def _own(names: str) -> Table:
    return {name: partial(_read, name) for name in names.split()}


def _read(name: str, value: Any) -> Any:
    return getattr(value, name)


class _Formatter(string.Formatter):
    def get_field(self, field_name: str, args: Any, kwargs: Any) -> Any:
        if "." in field_name:
            raise UnsupportedError("a format field cannot read an attribute; write an f-string")
        return super().get_field(field_name, args, kwargs)

    def format_field(self, value: Any, format_spec: str) -> str:
        return str(scalars.text(value, format_spec))


def _format(template: str, /, *args: Any, **kwargs: Any) -> Any:
    return scalars.as_known_as(_Formatter().format(template, *args, **kwargs), (args, kwargs))


def _join(separator: str, items: Any) -> Any:
    given = items_of(items)
    items = [str(item) if isinstance(item, scalars.UnknownText) else item for item in given]
    check_length(len(separator) * len(items) + sum(map(len, items)))
    return scalars.as_known_as(separator.join(items), given)


def _replace(text: str, old: str, new: str, count: int = -1) -> str:
    check_length(text.count(old) * len(new))
    return text.replace(old, new, count)


def _item(x: Any) -> Any:
    if not is_symbolic(x):
        return core.asarray(x).item()
    kind = {"b": "bool", "f": "float", "c": "complex"}.get(dtypes.kind(core.dtype_of(x)), "int")
    return scalars.TYPES[kind](x)


_ANY = _methods({"__bool__": decide})
_SIZED = _ANY | _methods({"__len__": sequences.length, "__ms_iter__": sequences.iterable})
_NUMBER: Table = {
    **_ANY,
    **_methods({**METHODS, "item": _item}),
    **PROPERTIES,
    "shape": core.shape,
    "ndim": core.rank,
    "dtype": core.dtype_of,
    "size": lambda x: math.prod(core.shape(x)),
}
_SPARSE = "indices values shape dtype ndim T to_dense with_values"
_TABLES: list[tuple[Any, Table]] = [
    (core.RowTensor, _NUMBER | _own("indices values dense_shape shape dtype ndim")),
    (COOTensor, _ANY | _own(f"{_SPARSE} to_csr")),
    (CSRTensor, _ANY | _own(f"{_SPARSE} indptr to_coo")),
    (MapTensor, _ANY | _own("keys values default_value key_dtype value_shape get put")),
    (core.Tensor, _NUMBER | _SIZED),
    (int | float | complex, _NUMBER | _own("real imag conjugate")),
    (Dim, _NUMBER),
    (tuple | list | range, _SIZED | _own("index count") | _methods({"copy": lambda x: x})),
    (
        dict,
        _SIZED
        | _own("copy")
        | _methods({"keys": tuple, "get": sequences.lookup})
        | _methods({"values": lambda d: tuple(d.values()), "items": lambda d: tuple(d.items())}),
    ),
    (
        str,
        _SIZED
        | _own("lower upper strip split startswith endswith index count find")
        | _methods({"format": _format, "join": _join, "replace": _replace}),
    ),
    (np.dtype, _ANY | _own("itemsize name") | {"kind": dtypes.kind}),
    (slice, _ANY | _own("start stop step")),
]
_NO_DEFAULT = object()


def get_member(value: Any, name: str, default: Any = _NO_DEFAULT) -> Any:
    if isinstance(value, Operator):
        value = Attributes(value, ())
    if isinstance(value, Attributes) and name != "__bool__":
        if name == "get_attr_dict":
            return value.as_dict
        if default is _NO_DEFAULT:
            return value.get(name)
        return value.as_dict().get(name, default)
    if isinstance(value, tuple) and name in getattr(value, "_fields", ()):
        return getattr(value, name)
    table = next((table for kind, table in _TABLES if isinstance(value, kind)), _ANY)
    if name in table:
        return table[name](value)
    if default is _NO_DEFAULT:
        hint = did_you_mean(name, table)
        raise ArgumentError(f"{describe(value)} has no attribute {name!r} in compiled code{hint}")
    return default


def has_member(value: Any, name: str) -> bool:
    missing = object()
    return get_member(value, name, missing) is not missing


def is_closed(value: Any) -> bool:
    """Whether the tables here cover the value's type."""
    return isinstance(value, Attributes) or any(isinstance(value, kind) for kind, _ in _TABLES)
