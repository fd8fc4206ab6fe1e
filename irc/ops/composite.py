"""MindSpore's operators on functions: Map, HyperMap, MultitypeFuncGraph and GradOperation.

Each is a function in the language of rules. A call runs it as Python, and the compiler finds the
same function under `ir_source`, so the two agree.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from irc import core
from irc.core.primitives.convert import public
from irc.errors import ArgumentError, did_you_mean
from irc.ir.nodes import Builtin

Function = Callable[..., Any]


def _builtin(name: str, function: Function) -> Function:
    """A function that a rule's file calls by name."""
    wrapper = public(function)
    vars(wrapper)["ir_constant"] = Builtin(name)
    return wrapper


_asarray = _builtin("F.asarray", core.asarray)
_pullback = _builtin("core.vjp", core.pullback)


def _rows(sequences: Sequence[Any]) -> list[tuple[Any, ...]]:
    for sequence in sequences:
        if not isinstance(sequence, (tuple, list)) or len(sequence) != len(sequences[0]):
            raise ArgumentError("Map and HyperMap take tuples or lists of the same lengths")
    return list(zip(*sequences))  # noqa: B905


def _mapped(function: Function, sequences: Sequence[Any], reverse: bool, deep: bool) -> Any:
    if deep and not isinstance(sequences[0], (tuple, list)):
        return function(*sequences)
    step = -1 if reverse else 1
    results = [
        _mapped(function, row, reverse, deep) if deep else function(*row)
        for row in _rows(sequences)[::step]
    ]
    return tuple(results[::step])


def _mapper(ops: Function | None, reverse: bool, deep: bool) -> Function:
    def apply(*args: Any) -> Any:
        sequences = args[1:] if ops is None else args
        if not sequences:
            raise ArgumentError("Map and HyperMap take a function, and something to map it over")
        return _mapped(args[0] if ops is None else ops, sequences, reverse, deep)

    return apply


def _map(ops: Function | None = None, reverse: bool = False) -> Function:
    return _mapper(ops, reverse, False)


def _hyper_map(ops: Function | None = None, reverse: bool = False) -> Function:
    return _mapper(ops, reverse, True)


class Map:
    """`Map(ops)(*sequences)` is the tuple of `ops(*items)`. Without `ops`, it comes first.

    `reverse` changes only the order of evaluation.
    """

    ir_source: Function = staticmethod(_map)  # on the class, it makes an instance

    def __init__(self, ops: Function | None = None, reverse: bool = False) -> None:
        self.ir_source = type(self).ir_source(ops, reverse)

    def __call__(self, *args: Any) -> Any:
        return self.ir_source(*args)


class HyperMap(Map):
    """A `Map` that descends through nested tuples and lists, following its first sequence."""

    ir_source = staticmethod(_hyper_map)


# The first of these members that a value has says what it is.
_MEMBERS = (
    ("indptr", "CSRTensor"),
    ("dense_shape", "RowTensor"),
    ("indices", "COOTensor"),
    ("key_dtype", "MapTensor"),
    ("shape", "Tensor"),
)
_CLASSES = (
    (bool, "Bool"),
    (int, "Int"),
    (float, "Float"),
    (complex, "Complex"),
    (str, "String"),
    (tuple, "Tuple"),
    (list, "List"),
    (dict, "Dictionary"),
    (slice, "Slice"),
)
_NUMBERS = ("Bool", "Int", "Float", "Complex")
_TYPE_NAMES = ("Number", "None", "Function", "TypeType", *(name for _, name in _MEMBERS + _CLASSES))
_NAME_OF: dict[Any, str] = {**dict(_CLASSES), None: "None", np.ndarray: "Tensor"}


def _type_name(value: Any) -> str:
    if value is None:
        return "None"
    for kind, name in _CLASSES:
        if isinstance(value, kind):
            return name
    if hasattr(value, "kind"):  # a dtype has a shape too
        return "TypeType"
    for member, name in _MEMBERS:
        if hasattr(value, member):
            return name
    return "Function"


def _matches(wanted: Sequence[str], actual: Sequence[str]) -> bool:
    pairs = zip(wanted, actual)  # noqa: B905
    return len(wanted) == len(actual) and all(
        a == b or (a == "Number" and b in _NUMBERS) for a, b in pairs
    )


class MultitypeFuncGraph:
    """An overloaded function: a call takes the first entry that fits its arguments' types.

    A lone entry takes any arguments. irc has no Parameter objects, so `read_value` changes nothing.
    """

    def __init__(self, name: str, read_value: bool = False) -> None:
        entries: list[tuple[tuple[str, ...], Function]] = []

        def dispatch(*args: Any) -> Any:
            actual = tuple([_type_name(arg) for arg in args])
            for wanted, function in entries:
                if len(entries) == 1 or _matches(wanted, actual):
                    return function(*args)
            raise ArgumentError(f"{name} has no entry for the types ({', '.join(actual)})")

        self.name, self.entries, self.ir_source = name, entries, dispatch

    def register(self, *types: Any) -> Callable[[Function], Function]:
        """Decorate the entry for arguments of these types: names, or Python's own types."""
        names = tuple(_NAME_OF.get(kind, kind) for kind in types)
        for name in names:
            if name not in _TYPE_NAMES:
                hint = did_you_mean(str(name), _TYPE_NAMES)
                raise ArgumentError(f"{self.name}: {name!r} is not a type's name{hint}")

        def decorate(function: Function) -> Function:
            self.entries.append((names, function))
            return function

        return decorate

    def __call__(self, *args: Any) -> Any:
        return self.ir_source(*args)


def _total(outputs: Any) -> Any:
    """The sum of all elements, whose gradient is that for a cotangent of ones."""
    if isinstance(outputs, dict):
        return _total(tuple(outputs.values()))
    if isinstance(outputs, (tuple, list)):
        return sum([_total(output) for output in outputs])
    return 0 if outputs is None else _asarray(outputs).sum().real


def _varied(value: Any) -> Any:
    """Python floats as arrays, so that none is taken for a setting that has no gradient."""
    if isinstance(value, dict):
        return {key: _varied(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_varied(item) for item in value]
    if isinstance(value, tuple) and not hasattr(value, "_fields"):
        return tuple([_varied(item) for item in value])
    return _asarray(value) if isinstance(value, float) else value


def _grad_operation(
    get_all: bool = False, get_by_list: bool = False, sens_param: bool = False
) -> Function:
    def differentiate(*given: Any) -> Function:
        fn, weights = given[0], given[1] if len(given) > 1 else None
        if get_by_list and not isinstance(weights, dict):
            raise ArgumentError("get_by_list needs weights: a dict of fn's keyword arguments")

        def gradient(*args: Any) -> Any:
            inputs = args[:-1] if sens_param else args
            count = len(inputs) if get_all else 0 if get_by_list else 1

            def function(chosen: Any, keywords: Any) -> Any:
                outputs = fn(*chosen, *inputs[count:], **keywords)
                return outputs if sens_param else _total(outputs)

            primals = _varied((inputs[:count], weights if get_by_list else {}))
            of_inputs, by_name = _pullback(function, primals, args[-1] if sens_param else 1.0)
            if not get_by_list:
                return of_inputs if get_all else of_inputs[0]
            return (of_inputs, tuple(by_name.values())) if get_all else tuple(by_name.values())

        return gradient

    return differentiate


class GradOperation:
    """`GradOperation(...)(fn, weights)` is a function that gives gradients for fn's arguments.

    It gives the first input's, or with `get_all` a tuple for all inputs. With `get_by_list` it
    gives a tuple for the weights, and with both flags the two tuples. The cotangent is ones, or
    with `sens_param` a last extra argument.
    """

    ir_source: Function = staticmethod(_grad_operation)

    def __init__(
        self, get_all: bool = False, get_by_list: bool = False, sens_param: bool = False
    ) -> None:
        self.ir_source = _grad_operation(get_all, get_by_list, sens_param)

    def __call__(self, fn: Any, weights: Mapping[str, Any] | Sequence[str] | None = None) -> Any:
        """`weights` are keyword arguments of fn, or the names of a loaded model's weights."""
        if hasattr(fn, "weights") and not isinstance(weights, Mapping):
            names = fn.trainable if weights is None else weights
            for name in names:
                if not isinstance(name, str) or name not in fn.weights:
                    hint = did_you_mean(str(name), fn.weights)
                    raise ArgumentError(f"the model has no weight {name!r:.60}{hint}")
            weights = {name: fn.weights[name] for name in names}
        return public(self.ir_source(fn, weights))
