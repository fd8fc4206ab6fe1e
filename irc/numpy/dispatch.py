"""From a call of a NumPy function, ufunc or array method to its implementation, or a refusal."""

import functools
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

import numpy as np

from irc import core
from irc.core import Array, Tensor, methods, protocols, user_code
from irc.core.scope import Scope
from irc.dims import Dim
from irc.errors import Error, UnsupportedError
from irc.numpy.registry import Function, supported, ufunc_methods
from irc.support import tree

Options = Mapping[str, object]

# In NumPy these give views, so that changing the result in place changes the argument too.
_VIEWS = frozenset(
    """
    array_split asanyarray asarray atleast_1d atleast_2d atleast_3d broadcast_arrays broadcast_to
    dsplit expand_dims flip fliplr flipud hsplit imag linalg.matrix_transpose matrix_transpose
    moveaxis ravel real reshape rollaxis rot90 split squeeze swapaxes transpose unstack vsplit
    """.split()
)
# Options that choose an algorithm or a memory layout, and so change no result.
_HINTS = frozenset(
    """
    assume_unique casting copy device kind like optimize order overwrite_input sorted stable subok
    """.split()
)
_USE_AT = "write `x = x.at[key].set(value)`"
_IN_PLACE = {
    "copyto": "use np.where, or F.full_like in place of np.full_like",
    "fill_diagonal": _USE_AT,
    "place": _USE_AT,
    "put": _USE_AT,
    "put_along_axis": _USE_AT,
    "putmask": "use np.where",
}
ADVICE = _IN_PLACE | {
    "roots": "use np.linalg.eigvals of the companion matrix",
    "histogram2d": "use np.bincount of np.digitize",
    "histogramdd": "use np.bincount of np.digitize",
    "real_if_close": "use np.real",
    **{
        f"lib.scimath.{name}": f"make the argument complex, and use np.{name}"
        for name in "arccos arcsin arctanh log log10 log2 power sqrt".split()
    },
    "lib.scimath.logn": "make the arguments complex, and use np.log",
    "frexp": "use np.log2 and np.floor",
}
_SAME_AS_FUNCTION = """
    argpartition argsort choose conjugate cumprod diagonal nonzero repeat round searchsorted std
    take trace var
"""
_INSTEAD_OF_METHODS = {
    "sort": "write `x = np.sort(x)`",
    "partition": "write `x = np.partition(x, kth)`",
    "fill": "write `x = np.full_like(x, value)`",
    "put": _USE_AT,
    "resize": "write `x = np.resize(x, shape)`",
}


def name_of(function: Callable[..., object]) -> str:
    """The name under `numpy`, or the whole name of one of SciPy's ufuncs."""
    name = function.__name__
    if isinstance(function, np.ufunc):
        return name if getattr(np, name, None) is function else f"scipy.special.{name}"
    return f"{function.__module__}.{name}".removeprefix("numpy.")


def _spelled(name: str) -> str:
    return name if name.startswith("scipy.") else f"numpy.{name}"


def _on_values(function: Function, args: Sequence[Array], options: Options, why: str) -> Array:
    """NumPy's own result if no argument is symbolic, and otherwise a refusal."""
    leaves = tree.leaves((args, dict(options)))
    if any(isinstance(x, Dim) or (isinstance(x, Tensor) and x.value is None) for x in leaves):
        raise UnsupportedError(why)
    plain_args, plain_options = tree.map_leaves(
        lambda x: np.asarray(x) if isinstance(x, Tensor) else x, (args, dict(options))
    )
    return function(*plain_args, **plain_options)


def _unknown(name: str) -> str:
    advice = ADVICE.get(name, "write it with the functions that docs/numpy.md lists")
    return f"{_spelled(name)} cannot be traced; {advice}"


def _refuse_out(name: str) -> NoReturn:
    raise UnsupportedError(
        f"{_spelled(name)} cannot store a traced result in an existing array; "
        "leave out `out`, and write `total = total + x` in place of `total += x`"
    )


@functools.cache
def parameters(function: Function) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # before NumPy 2.4, functions written in C have no signature
        return {}


def _arranged(
    function: Function, ours: Function, args: Sequence[Array], options: Options
) -> tuple[Sequence[Array], dict[str, object], list[str]]:
    """The arguments for our implementation, and the names of those that it lacks."""
    theirs, own = parameters(function), parameters(ours)
    names = [p.name for p in theirs.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    kinds = [p.kind for p in own.values()]
    named = dict(options)
    if names and inspect.Parameter.VAR_POSITIONAL not in kinds:
        count = sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)
        named |= zip(names[count:], args[count:], strict=False)
        args = args[:count]
    named = {k: v for k, v in named.items() if k not in theirs or v is not theirs[k].default}
    if inspect.Parameter.VAR_KEYWORD in kinds:
        return args, named, []
    lacking = [k for k in named if k not in own and k not in _HINTS and named[k] is not None]
    return args, {k: v for k, v in named.items() if k in own}, lacking


def _run(name: str, ours: Function, args: Sequence[Array], options: Options) -> Array:
    scope = Scope()
    try:
        result = ours(*args, **options)
    except Error as error:
        error.args = (f"{_spelled(name)}: {error}",)
        raise
    if name in _VIEWS or user_code.current.get() is None:
        return result
    return protocols.unshared(result, (args, dict(options)), scope)


def call_function(function: Function, args: Sequence[Array], options: Options) -> Array:
    name = name_of(function)
    if name in _IN_PLACE:
        raise UnsupportedError(_unknown(name))
    ours = supported().get(name)
    if ours is None:
        return _on_values(function, args, options, _unknown(name))
    positional, named, lacking = _arranged(function, ours, args, options)
    if "out" in lacking:
        _refuse_out(name)
    if lacking:
        why = f"{_spelled(name)} cannot be traced with `{lacking[0]}`; leave that argument out"
        return _on_values(function, args, options, why)
    return _run(name, ours, positional, named)


def _outer(ours: Function, a: Array, b: Array) -> Array:
    return ours(core.expand_dims(a, range(-core.rank(b), 0)), b)


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[Array], options: Options) -> Array:
    name = name_of(ufunc)
    if method == "__call__" and not options and name in protocols.OPERATOR_UFUNCS:
        return protocols.apply_operator(protocols.OPERATOR_UFUNCS[name], *inputs)
    if method == "at":
        raise UnsupportedError(
            f"{_spelled(name)}.at cannot be traced; write `x = F.at(x)[key].add(value)` or its like"
        )
    if "out" in options:
        _refuse_out(name)
    named = {key: value for key, value in options.items() if key not in _HINTS}
    over_axes = method not in ("__call__", "outer")
    ours = ufunc_methods().get((name, method)) if over_axes else supported().get(name)
    if ours is None:
        whole = f"{name}.{method}" if over_axes else name
        return _on_values(getattr(ufunc, method), inputs, options, _unknown(whole))
    if over_axes:
        named = {"axis": 0} | {k: v for k, v in named.items() if k != "dtype" or v is not None}
    elif (dtype := named.pop("dtype", None)) not in (None, bool):
        inputs = [core.cast(x, dtype) for x in inputs]
    if lacking := [key for key in named if key not in parameters(ours)]:
        why = f"{_spelled(name)} cannot be traced with `{lacking[0]}`; leave that argument out"
        return _on_values(getattr(ufunc, method), inputs, options, why)
    return _run(name, functools.partial(_outer, ours) if method == "outer" else ours, inputs, named)


def find(name: str) -> Function | None:
    """The implementation of a name under `numpy`, to be called with NumPy's arguments."""
    if name not in supported() or not hasattr(np, name.partition(".")[0]):
        return None
    function = operator.attrgetter(name)(np)

    def call(*args: Array, **options: object) -> Array:
        if isinstance(function, np.ufunc):
            return call_ufunc(function, "__call__", args, options)
        return call_function(function, args, options)

    call.__doc__ = f"`numpy.{name}`, on NumPy arrays and on traced ones alike."
    return call


def _method(name: str) -> Function:
    return lambda x, *args, **options: getattr(np, name)(x, *args, **options)


def _with_more_options(name: str) -> Function:
    """A method of `irc.core` that leaves `where` and `initial` to the function of its name."""
    basic, whole = methods.METHODS[name], _method(name)

    def method(x: Tensor, *args: Array, **options: Array) -> Array:
        is_basic = not options or options.keys().isdisjoint(("where", "initial"))
        return (basic if is_basic else whole)(x, *args, **options)

    return protocols.copying(method)


class MissingMember(UnsupportedError, AttributeError):
    """A traced array lacks one of the methods or attributes of NumPy's."""


def _absent(name: str) -> property:
    advice = _INSTEAD_OF_METHODS.get(name, "it has no memory until run time")

    def refuse(x: Tensor) -> NoReturn:
        raise MissingMember(f"a traced array has no `{name}`; {advice}")

    return property(refuse)


def install() -> None:
    members: dict[str, object] = {
        **{name: _method(name) for name in _SAME_AS_FUNCTION.split()},
        **{name: _with_more_options(name) for name in "sum prod mean max min any all".split()},
        "compress": lambda x, condition, axis=None: np.compress(condition, x, axis),
        "flat": property(methods.flatten),
        "itemsize": property(lambda x: x.dtype.itemsize),
        "nbytes": property(lambda x: x.size * x.dtype.itemsize),
        "__array_function__": lambda _, f, types, args, options: call_function(f, args, options),
        "__array_ufunc__": lambda _, f, how, *inputs, **options: call_ufunc(
            f, how, inputs, options
        ),
    }
    for name in dir(np.ndarray):
        if not name.startswith("_") and name not in members and not hasattr(Tensor, name):
            members[name] = _absent(name)
    for name, member in members.items():
        setattr(Tensor, name, member)
