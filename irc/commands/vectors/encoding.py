"""Values as strict JSON, in the form that docs/runtimes.md gives for test vectors."""

import math
from typing import Any

import numpy as np

from irc import core, dtypes
from irc.eval.values import Hole
from irc.frontend.library import Call
from irc.ir.nodes import Builtin, Class
from irc.nn.sparse_values import COOTensor, CSRTensor, MapTensor


def encoded(value: Any) -> Any:
    if core.is_array(value):
        x = core.asarray(value)
        array = x.concrete().astype(dtypes.carrier(x.dtype))
        data = [_number(element) for element in array.reshape(-1).tolist()]
        weak = {"weak": True} if x.weak else {}
        return {"dtype": x.dtype.name, "shape": list(x.shape), "data": data, **weak}
    if isinstance(value, COOTensor | CSRTensor | MapTensor):
        kind, fields = type(value), sorted(vars(value))
        values = tuple(getattr(value, field) for field in fields)
        parts = f"{kind.__module__}.{kind.__name__}", tuple(fields), values
        return encoded(Call(Builtin("core.record"), parts))
    match value:
        case None | bool() | int() | str():
            return value
        case float() | complex():
            return {type(value).__name__: _number(value)}
        case tuple() | list():
            return {"tuple" if isinstance(value, tuple) else "list": list(map(encoded, value))}
        case dict():
            return {"dict": [list(map(encoded, entry)) for entry in value.items()]}
        case slice() | range():
            return {type(value).__name__: [value.start, value.stop, value.step]}
        case Builtin(name) | Class(name):
            return {"function": name}
        case Call(function, args, keywords):
            given = {key: encoded(item) for key, item in keywords.items()}
            return {"call": encoded(function), "args": list(map(encoded, args)), "keywords": given}
        case Hole():
            return {"constant": "unbound"}
    return {"constant": "ellipsis"} if value is ... else {"type": np.dtype(value).name}


def _number(value: Any) -> Any:
    if isinstance(value, complex):
        return [_number(value.real), _number(value.imag)]
    return value if math.isfinite(value) else repr(value)
