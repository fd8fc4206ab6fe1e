"""The built-in functions that are not in the core, and the parts of Python's library in use."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from irc import core
from irc.core import Tensor
from irc.ir.nodes import Builtin

Function = Callable[..., Any]
_ABSENT = ...


def _absolute(x: Any) -> Any:
    if isinstance(x, Tensor):
        return core.absolute(x)
    if isinstance(x, complex):
        return float(core.absolute(x))
    return -x if x < 0 else x + 0


def _sorted(items: Sequence[Any]) -> list[Any]:
    result: list[Any] = []
    for item in items:
        place = len(result)
        while place and item < result[place - 1]:
            place -= 1
        result.insert(place, item)
    return result


def _any(items: Sequence[Any]) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def _all(items: Sequence[Any]) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def _extreme(values: Sequence[Any], is_better: Function) -> Any:
    best, *others = values[0] if len(values) == 1 else values
    for value in others:
        if isinstance(value, Tensor) or isinstance(best, Tensor):
            best = core.where(bool(is_better(value, best)), value, best)
        elif is_better(value, best):
            best = value
    return best


def _sum(items: Sequence[Any], start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def _product(items: Sequence[Any], start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


def _round(x: Any, digits: int | None = None) -> Any:
    if digits is None:
        return x if isinstance(x, int) else int(core.round_even(x))
    rounded = core.round_even(x * 10.0**digits) / 10.0**digits
    return rounded if isinstance(x, Tensor) else _type(x)(rounded)


def _type(value: Any) -> Any:
    for kind in (bool, int, float, complex, str, tuple, list, dict, slice, Tensor):
        if isinstance(value, kind):
            return kind
    return None


BUILTINS: dict[str, Function] = {
    "abs": _absolute,
    "all": _all,
    "any": _any,
    "divmod": lambda a, b: (a // b, a % b),
    "enumerate": lambda items, start=0: zip(range(start, start + len(items)), items),  # noqa: B905
    "greater": lambda a, b: b < a,
    "greater_equal": lambda a, b: b <= a,
    "hasattr": lambda value, name: getattr(value, name, _ABSENT) is not _ABSENT,
    "invert": lambda x: core.invert(x) if isinstance(x, Tensor) else -1 - x,
    "left_shift": lambda x, bits: x * 2**bits,
    "matmul": core.matmul,
    "max": lambda *values: _extreme(values, lambda a, b: b < a),
    "min": lambda *values: _extreme(values, lambda a, b: a < b),
    "not_in": lambda item, items: not item in items,  # noqa: E713
    "positive": lambda x: x,
    "reversed": lambda items: tuple(items)[::-1],
    "right_shift": lambda x, bits: x // 2**bits,
    "round": _round,
    "sorted": _sorted,
    "sum": _sum,
    "unset": lambda: None,
}


def _on_floats(function: Function, kind: type = float) -> Function:
    def apply(*numbers: Any) -> Any:
        return kind(function(*[float(number) for number in numbers]))

    return apply


def _gcd(*numbers: int) -> int:
    divisor = 0
    for number in numbers:
        while number:
            divisor, number = number, divisor % number
    return abs(divisor)


def _lcm(*numbers: int) -> int:
    multiple = 1
    for number in numbers:
        multiple = abs(multiple * number) // (math.gcd(multiple, number) or 1)
    return multiple


def _combinations_count(n: int, k: int) -> int:
    return math.prod(range(n - k + 1, n + 1)) // math.factorial(k) if k <= n else 0


def _integer_root(n: int) -> int:
    root = n
    while root * root > n:
        root = (root + n // root) // 2
    return root


def _log(x: float, base: float | None = None) -> float:
    return float(core.log(float(x))) / (1.0 if base is None else math.log(base))


_SAME_NAME = "sqrt exp expm1 log1p sin cos tan asin acos atan atan2 sinh cosh tanh erf erfc fmod"
MATH: dict[str, Function] = {
    **{name: _on_floats(getattr(core, name)) for name in _SAME_NAME.split()},
    **{name: _on_floats(getattr(core, name), bool) for name in ("isnan", "isinf", "isfinite")},
    **{name: _on_floats(getattr(core, name), int) for name in ("floor", "ceil", "trunc")},
    "comb": _combinations_count,
    "copysign": lambda x, y: math.fabs(x) * (-1.0 if math.atan2(y, -1.0) < 0 else 1.0),
    "fabs": _on_floats(core.absolute),
    "factorial": lambda n: math.prod(range(2, n + 1)),
    "gcd": _gcd,
    "hypot": lambda *sides: math.sqrt(sum(side * side for side in sides)),
    "isqrt": _integer_root,
    "lcm": _lcm,
    "log": _log,
    "log10": lambda x: math.log(x, 10),
    "log2": lambda x: math.log(x, 2),
    "pow": _on_floats(core.power),
    "prod": _product,
}


def partial(*first: Any, **fixed: Any) -> Function:
    return lambda *args, **keywords: first[0](*first[1:], *args, **(fixed | keywords))


def reduce(function: Function, items: Sequence[Any], *initial: Any) -> Any:
    total, *others = (*initial, *items)
    for item in others:
        total = function(total, item)
    return total


def accumulate(items: Sequence[Any], func: Function = operator.add, *, initial: Any = None) -> Any:
    totals = [] if initial is None else [initial]
    for item in items:
        totals = [*totals, func(totals[-1], item) if totals else item]
    return totals


def cartesian_product(*sequences: Sequence[Any], repeat: int = 1) -> list[tuple[Any, ...]]:
    rows: list[tuple[Any, ...]] = [()]
    for items in sequences * repeat:
        rows = [(*row, item) for row in rows for item in items]
    return rows


def combinations(items: Sequence[Any], count: int) -> list[tuple[Any, ...]]:
    if not count:
        return [()]
    rests = [combinations(tuple(items)[k + 1 :], count - 1) for k in range(len(items))]
    return [(item, *rest) for item, some in zip(items, rests) for rest in some]  # noqa: B905


def chained(sequences: Sequence[Sequence[Any]]) -> list[Any]:
    return [item for items in sequences for item in items]


def first_item(items: Sequence[Any], *default: Any) -> Any:
    """`next` of a generator that is written in the call. `iter` is refused, so no other exists."""
    return (*items, *default)[0]


_OPERATORS = {
    **{"truediv": "div", "mod": "mod", "pow": "pow", "neg": "negative", "matmul": "matmul"},
    **{"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater"},
    **{"ge": "greater_equal", "and_": "bitwise_and", "or_": "bitwise_or", "xor": "bitwise_xor"},
    **{"not_": "logical_not", "getitem": "getitem", "invert": "invert", "abs": "abs"},
    **{"lshift": "left_shift", "rshift": "right_shift", "pos": "positive"},
}
SUBSTITUTES: dict[Any, Any] = {
    **{getattr(operator, name): Builtin(builtin) for name, builtin in _OPERATORS.items()},
    dict.fromkeys: lambda keys, value=None: {key: value for key in keys},  # noqa: C420
    functools.partial: partial,
    functools.reduce: reduce,
    itertools.accumulate: accumulate,
    itertools.chain: lambda *sequences: chained(sequences),
    itertools.chain.from_iterable: chained,
    itertools.combinations: combinations,
    itertools.pairwise: lambda items: zip(items, tuple(items)[1:]),  # noqa: B905
    itertools.product: cartesian_product,
    next: first_item,
    operator.index: int,
    repr: lambda value: f"{value!r}",
    type: _type,
}
