"""What a live Python object is in the IR, and how a compile-time value becomes a node."""

import ast
import builtins
import math
import operator
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from irc import dtypes
from irc.frontend import prelude
from irc.frontend.definition import definition_of
from irc.frontend.frames import Frame, Function, Static, Unit, Value
from irc.frontend.library import Body, Call, Maker
from irc.frontend.source import locate
from irc.ir.builtins import TYPE_NAMES
from irc.ir.nodes import Builtin, Class, Const, Host, Node, Prim

_SAME_NAME = (
    "len abs sorted reversed any all min max sum round zip enumerate isinstance getattr hasattr "
    "divmod pow"
)
_MATH = (
    "sqrt exp expm1 log log2 log10 log1p pow floor ceil trunc fabs prod gcd lcm factorial comb "
    "sin cos tan asin acos atan atan2 sinh cosh tanh erf erfc gamma lgamma hypot copysign fmod "
    "isnan isinf isfinite isqrt"
)
_KNOWN: dict[Any, Builtin | Class] = {
    **{getattr(builtins, name): Builtin(name) for name in _SAME_NAME.split()},
    **{getattr(math, name): Builtin(f"math.{name}") for name in _MATH.split()},
    **{getattr(operator, name): Builtin(name) for name in ("add", "sub", "mul", "floordiv")},
    **{getattr(builtins, name): Class(name) for name in TYPE_NAMES - {"Tensor"}},
    range: Builtin("make_range"),
    format: Builtin("format"),
    np.ndarray: Class("Tensor"),
}
_IN_PRELUDE: dict[Any, Any] = {map: prelude.map_, filter: prelude.filter_}
_INSTEAD = {
    "print": "return the value to look at it",
    "type": "use `isinstance`, or `.dtype` for an array",
    "set": "use a tuple",
    "frozenset": "use a tuple",
    "iter": "use a `for` loop",
    "next": "index a list, or use a `for` loop",
    "repr": 'write f"{value!r}"',
    "partial": "write a lambda",
    "reduce": "write a `for` loop",
}
_NUMPY_TO_F = {
    "all": "reduce_all",
    "any": "reduce_any",
    "array": "asarray",
    "concatenate": "concat",
    "conjugate": "conj",
    "dot": "matmul",
    "take_along_axis": "take_along",
}
_FUNCTION = Builtin("core.function")
_TRANSFORMS = (
    "grad value_and_grad vjp jvp vmap jacobian hessian scan checkpoint jet derivative".split()
)


def ir_constant(value: Any) -> Any:
    """The builtin, class, operator or host function that an object stands for, if any."""
    if isinstance(value, Builtin | Class):
        return value
    if isinstance(value, ModuleType):
        return None
    constant = getattr(value, "ir_constant", None)
    if isinstance(constant, Builtin | Class | Prim | Host):
        return constant
    if isinstance(value, type | BuiltinFunctionType):
        return _KNOWN.get(value)
    is_transform = str(getattr(value, "__module__", "")).startswith("irc.transforms.")
    if is_transform and getattr(value, "__name__", None) in _TRANSFORMS:
        return Host(value)
    return None


def as_function(unit: Unit, value: Any) -> Function | None:
    """The function to compile for an object that has Python source."""
    if isinstance(value, ModuleType):
        return None
    if isinstance(value, Body):
        value = value.function
    elif hasattr(value, "ir_source"):
        value = value.ir_source
    elif ir_constant(value):
        return None
    elif isinstance(value, type):
        value = _IN_PRELUDE.get(value)
    elif hasattr(value, "cache_info"):  # functools.cache changes no result
        value = value.__wrapped__
    if not isinstance(value, FunctionType) or _package(value) in ("numpy", "scipy"):
        return None
    if value not in unit.functions:
        source = unit.library.source(value) if unit.library else None
        definition = definition_of(*locate(value, source))
        trailing = zip(definition.positional[::-1], (value.__defaults__ or ())[::-1], strict=False)
        defaults = dict(trailing) | (value.__kwdefaults__ or {})
        statics: dict[str, Value] = {name: Static(default) for name, default in defaults.items()}
        unit.functions[value] = Function(definition, statics, value)
    return unit.functions[value]


def is_data(value: Any) -> bool:
    """Whether the object's attributes are the evaluator's business, not read at compile time."""
    plain = type(value) in (tuple, list, dict, str, int, float, complex, bool, slice, range)
    return plain or isinstance(value, np.ndarray | np.generic | np.dtype) or _is_traced(value)


def to_node(frame: Frame, value: Value, at: ast.AST) -> Node:
    if isinstance(value, Static):
        return _constant(frame, value.value, at)
    if isinstance(value, Function):
        return _function_value(frame, value, at)
    return value


def _constant(frame: Frame, value: Any, at: ast.AST) -> Node:
    if value is None or type(value) in (bool, float, str):
        return Const(value)
    if type(value) is int:
        if frame.unit.for_file and not -(2**63) <= value < 2**63:
            raise frame.error(at, f"{value} does not fit in 64 bits; write it as a float")
        return Const(value)
    if frame.unit.library:
        value = frame.unit.library.resolve(value)
        if isinstance(value, Call):
            return _made(frame, value, at)
        if isinstance(value, Maker):
            return _maker(frame, value.closure, at)
    if function := as_function(frame.unit, value):
        return _function_value(frame, function, at)
    if not frame.unit.for_file and _stays_live(value):
        return Const(Host(value))
    if constant := ir_constant(value):
        if isinstance(constant, Host) and frame.unit.for_file:
            raise frame.error(
                at,
                f"`{ast.unparse(at)}` is a live object, which a rule's file cannot hold; "
                "write the formula with operators and `F.` functions",
            )
        return Const(constant)
    if isinstance(value, np.ndarray | np.generic) and dtypes.kind(value.dtype) in "biufc":
        return Const(value)
    if isinstance(value, np.dtype) or (isinstance(value, type) and value in np.sctypeDict.values()):
        return Const(np.dtype(value))
    if _is_traced(value) and not frame.unit.for_file:
        return Const(value)
    return _built(frame, value, at)


def _stays_live(value: Any) -> bool:
    """A random operator counts its own calls, and NumPy dispatches on traced arrays."""
    if isinstance(value, type) or not callable(value):
        return False
    is_numpy = isinstance(value, np.ufunc) or _package(value) == "numpy"
    is_ufunc_method = isinstance(getattr(value, "__self__", None), np.ufunc)
    draws_once = str(getattr(value, "__module__", "")).startswith("numpy.random")
    is_random = isinstance(ir_constant(value), Prim) and value.is_random
    return is_random or is_ufunc_method or (is_numpy and not draws_once)


def _made(frame: Frame, call: Call, at: ast.AST) -> Node:
    function = _constant(frame, call.function, at)
    if not call.keywords:
        return frame.graph.apply(function, *(_constant(frame, arg, at) for arg in call.args))
    parts = [_constant(frame, part, at) for part in (call.args, call.keywords)]
    return frame.emit("unpack_call", function, *parts)


def _maker(frame: Frame, closure: FunctionType, at: ast.AST) -> Node:
    inner = frame.branch("maker", list(closure.__code__.co_freevars))
    frame.unit.cells[closure] = {param.name: param for param in inner.graph.params}
    inner.graph.output = _constant(inner, Body(closure), at)
    return Const(inner.graph)


def _built(frame: Frame, value: Any, at: ast.AST) -> Node:
    """A value that no constant can hold is built by nodes."""

    def build(builtin: str, items: Any) -> Node:
        return frame.emit(builtin, *(_constant(frame, item, at) for item in items))

    if isinstance(value, tuple | list):
        return build("MakeTuple" if isinstance(value, tuple) else "make_list", value)
    if type(value) is dict:
        return build("make_dict", [tuple(value), tuple(value.values())])
    if isinstance(value, slice | range):
        return build(f"make_{type(value).__name__}", [value.start, value.stop, value.step])
    if isinstance(value, complex):
        return frame.graph.apply(Class("complex"), value.real, value.imag)
    if value is Ellipsis:
        return frame.emit("ellipsis")
    text = ast.unparse(at.func if isinstance(at, ast.Call) else at).partition("\n")[0]
    name = getattr(value, "__name__", type(value).__name__)
    if callable(value) and (isinstance(value, np.ufunc) or _package(value) in ("numpy", "scipy")):
        if isinstance(value, type):
            raise frame.error(at, f"`{text}` cannot be compiled; name a dtype such as np.float32")
        if str(getattr(value, "__module__", "")).startswith("numpy.random"):
            raise frame.error(
                at, f"`{text}` would draw only once; pass the numbers in, or use a random operator"
            )
        name = _NUMPY_TO_F.get(name, name.replace("arc", "a"))
        raise frame.error(
            at,
            f"`{text}` is a NumPy call, which cannot be compiled; use `F.{name}` or its like "
            "from `irc.functional`, or compute a constant outside the function",
        )
    hint = _INSTEAD.get(name, "use numbers, strings, arrays, tuples, lists, dicts and functions")
    raise frame.error(
        at, f"`{text}` cannot be compiled (its type is {type(value).__name__}); {hint}"
    )


def _function_value(frame: Frame, function: Function, at: ast.AST) -> Node:
    """A function that is passed on. It keeps what it captures now, and its defaults are fixed."""
    definition = function.definition
    around = frame.around(function)
    for owner, name in around.captures(function) if around else ():
        if name in owner.later:
            raise frame.error(
                at,
                f"`{definition.name}` captures `{name}`, which changes after the function is "
                f"passed on; bind the present value with a default (`{name}={name}`)",
            )
    only_spreads = definition.vararg and not (definition.keyword_only or definition.kwarg)
    if frame.unit.library or (only_spreads and not function.defaults):
        return _with_signature(frame, function, at)
    required = [name for name in definition.parameters if name not in function.defaults]
    if not set(required) <= set(definition.positional):
        raise frame.error(
            at,
            f"`{definition.name}` has *args beside defaults, **kwargs or keyword-only parameters, "
            "so it can be called but not passed on or returned; wrap it in a lambda",
        )
    graph = frame.unit.instance(function, frame)
    if not function.defaults:
        return Const(graph)
    wrapper = frame.branch(definition.name)
    wrapper.graph = frame.unit.new_graph(definition.name, required)
    defaults = [
        to_node(wrapper, function.defaults[n], at) for n in definition.parameters[len(required) :]
    ]
    wrapper.graph.output = wrapper.graph.apply(graph, *wrapper.graph.params, *defaults)
    return Const(wrapper.graph)


def _with_signature(frame: Frame, function: Function, at: ast.AST) -> Node:
    definition = function.definition
    graph = frame.unit.instance(function, frame)
    optional = tuple(name for name in definition.parameters if name in function.defaults)
    if not optional:
        return frame.graph.apply(_FUNCTION, graph, definition.signature)
    values = [to_node(frame, function.defaults[name], at) for name in optional]
    defaults = frame.emit("make_dict", optional, frame.emit("MakeTuple", *values))
    return frame.graph.apply(_FUNCTION, graph, definition.signature, defaults)


def returned_value(frame: Frame, value: Value, at: ast.AST) -> Node:
    """As `to_node`, but a getter may return a function of `*args` if its operator is known."""
    unit = frame.unit
    if isinstance(value, Static) and frame.function is unit.getter:
        value = as_function(unit, value.value) or value
    if isinstance(value, Function) and frame.function is unit.getter and unit.rule_arity:
        definition = value.definition
        if definition.parameters == [definition.vararg]:
            fixed = unit.new_graph("bprop", [f"input_{k}" for k in range(unit.rule_arity)])
            packed = fixed.apply(Builtin("MakeTuple"), *fixed.params)
            fixed.output = fixed.apply(unit.instance(value, frame), packed)
            return Const(fixed)
    if isinstance(value, Function) and frame.function is unit.getter and value.definition.vararg:
        raise frame.error(
            at, "a bprop has *args only where irc knows its operator; name each parameter"
        )
    return to_node(frame, value, at)


def _package(value: Any) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


def _is_traced(value: Any) -> bool:
    """A symbolic value of an enclosing transform, which `irc.function` may close over."""
    return type(value).__module__.startswith("irc.") and not callable(value)
