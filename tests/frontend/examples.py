"""Functions that must mean, when compiled, what they mean in Python. Each lists its inputs."""

import functools
import math
from collections import namedtuple
from functools import lru_cache

import numpy as np

from irc import constexpr

EXAMPLES = []
NUMBERS = [(-3,), (0,), (1,), (4,)]
PAIRS = [(0, 0), (0, 2), (3, 0), (3, 2), (-1, 5)]
SHAPES = [((),), ((2,),), ((3, 1, 2),)]
MATRIX = np.arange(12, dtype=np.float32).reshape(3, 4)
Config = namedtuple("Config", "scale offset")
CONFIG = Config(2, 0.1)
NAMES = frozenset(["same", "valid"])
TABLE = {"double": lambda v: 2 * v, "square": lambda v: v * v, "root": math.sqrt}


def example(*inputs):
    def add(function):
        EXAMPLES.append((function, inputs))
        return function

    return add


def flexible(a, /, b=10, *rest, c, d=(1, 2), **more):
    return a, b, rest, c, d, len(more)


def optional(a, b=10, c=20):
    return a, b, c


@constexpr
def checked(n):
    if n < 0:
        raise ValueError(f"{n} is negative")
    return n


def small(n):
    assert n < 3, "too large"


def logged(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args) + 100

    return wrapper


@logged
def decorated(n):
    return n * 2


@lru_cache
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


def adder(k):
    return lambda v: v + k


add_five, add_six = adder(5), adder(6)


@example(*PAIRS)
def arithmetic(a, b):
    return a + b, a - b, a * b, a / 2, a // 2, a % 3, a**2, -a, +a, ~a, a & b, a | b, a ^ b, a << b


@example(*PAIRS)
def short_circuits(a, b):
    return a and b, a or b, not a, (a and b) or 7, b and a // b, 1 if a or not b else 2


@example(*PAIRS)
def comparisons(a, b):
    return 0 <= a < 3, 0 < b <= 10 // b, a is None, b is not None, a in (0, 1), b not in {2, 9}


@example(*NUMBERS)
def branches(n):
    if n < 0:
        kind, size = "negative", -n
    elif n == 0:
        return None
    else:
        kind, size = "positive", n
        if n > 2:
            return size
        size += 10
    return kind, size


@example(*NUMBERS)
def set_on_one_path(n):
    if n > 0:
        value = n
    return value if n > 0 else "none"


@example(*NUMBERS)
def loops_with_exits(n):
    total = 0
    for i in range(n + 3):
        if i == 1:
            continue
        j = 0
        while True:
            j += 1
            if j > i:
                break
            if total > 12:
                return "early", i, j
            total += j
        if i == 5:
            break
    else:
        total = -total
    return total


@example(*NUMBERS)
def endless_loop(n):
    while True:
        n += 2
        if n > 5:
            return n


@example(*SHAPES)
def loop_variable_outlives_the_loop(shape):
    size = None
    for size in shape:  # noqa: B007
        pass
    return size


@example(*SHAPES)
def iteration(shape):
    pairs = [(i, a, b) for i, (a, b) in enumerate(zip(shape, reversed(shape), strict=True), 1)]
    grid = [[i * j for j in range(i)] for i in shape if i > 1]
    flat = tuple(j for i in shape for j in range(i) if j if i)
    return pairs, grid, flat, sum(s * s for s in shape), any(s == 1 for s in shape)


@example(*SHAPES)
def comprehension_has_its_own_scope(shape):
    i = 7
    shape = [shape for shape in shape]  # noqa: C416
    return [i for i in shape], i  # noqa: C416


@example(*SHAPES)
def builtins_with_keywords(shape):
    return (
        sorted(shape, reverse=True),
        sorted(shape, key=lambda s: s % 2, reverse=True),
        max(shape, default=-1),
        min((5, *shape), key=lambda s: abs(s - 2)),
        list(enumerate(shape, start=2)),
        sum(shape, start=1),
        list(map(add_five, shape)),
        list(filter(lambda s: s > 1, shape)),
    )


@example(*SHAPES)
def sequences(shape):
    first, *middle, last = (0, *shape, 9)
    (a, b), c = (first, last), middle
    a, b = b, a
    return a, b, c, shape[::-1] + (1,) * 2, [*shape, 4][1:], list(shape), shape[slice(1)]


@example(*SHAPES)
def lists_changed_in_place(shape):
    items = list(shape)
    items.append(5)
    items.extend(shape)
    items.insert(1, 8)
    items += (6, 7)
    items[0], items[-1] = items[-1], items[0]
    items[1] *= 2
    last = items.pop()
    items.pop(0)
    items.reverse()
    del items[-1]
    return items, last


@example(*SHAPES)
def fresh_list_on_each_trip(shape):
    rows = []
    for size in shape:
        row = [0] * size
        row[-1] = size
        row.append(len(rows))
        rows.append(row)
    return rows


@example(*NUMBERS)
def copies_are_independent(n):
    first = [n]
    second, third, fourth = list(first), first[:], first + []
    head = first[0]
    first.append(1)
    third.append(2)
    return first, second, third, fourth, head


@example(*NUMBERS)
def dicts(n):
    table = {"a": n, "b": 2}
    table["c"] = table["a"] + 1
    table.update({"b": 5})
    gone = table.pop("a")
    merged = {"z": 0, **table, "y": gone}
    squares = {k: v * v for k, v in merged.items()}
    return list(squares.items()), table.get("a", 9), "c" in table, optional(1, **{"c": n})


@example(*SHAPES)
def argument_binding(shape):
    return (
        flexible(1, c=3),
        flexible(1, 2, 3, 4, d=5, c=6, a=7),
        flexible(0, *shape, c=1),
        optional(c=1, a=2),
        optional(*shape[:2], 4),
        optional(0, *shape[:1], c=5),
    )


@example(*NUMBERS)
def closures_see_the_present_value(n):
    def shifted(v):
        return v + k

    def twice(v):
        return shifted(shifted(v))

    k = 1
    results = [twice(n)]
    for k in range(n):  # noqa: B007
        results.append(twice(0))
    if n > 0:
        k = 50
    return results, shifted(n)


@example(*NUMBERS)
def functions_as_values(n):
    bound = [lambda v, i=i: v * i for i in range(3)]
    if n > 0:

        def pick(v):
            return v + n
    else:
        pick = add_six
    return [f(2) for f in bound], pick(1), adder(n)(1), TABLE["square" if n else "double"](n)


@example(*NUMBERS)
def recursion(n):
    def even(k):
        return True if k <= 0 else odd(k - 1)

    def odd(k):
        return False if k <= 0 else even(k - 1)

    return even(n), factorial(n)


@example(*NUMBERS)
def objects_from_outside(n):
    return decorated(n), CONFIG.scale * n + CONFIG.offset, math.pi * math.floor(n / 2), n * 2j


@example(("SAME",), ("pad",))
def strings(mode):
    return mode.lower() in NAMES, mode == "pad", f"{mode!r} {len(mode):03d}" + "!", "A".lower()


@example((1,), (1.5,), ((1,),), ([1],), (None,), ("a",), (MATRIX,))
def types(v):
    return isinstance(v, int | float), isinstance(v, (tuple, list)), isinstance(v, np.ndarray)


@example(*NUMBERS)
def unused_checks_still_run(n):
    checked(n)
    _ = small(n)
    return 1


@example(*NUMBERS)
def a_check_speaks_before_the_failure_that_it_foresees(n):
    if n == 0:
        raise ZeroDivisionError("n must not be 0")
    small(n)
    return 1 / n, (1, 2, 3, 4)[n]


@example((-1, 5), (1, 5), (1, 1))
def checks_run_in_order(a, b):
    first, second = checked(a), small(b)
    return second, first


@example((1, 1), (1, -1))
def a_check_in_an_unused_item_runs(a, b):
    def both():
        return a, checked(b)

    for check in (small, checked):
        check(a)
    return both()[0]


@example(*NUMBERS)
def what_would_fail_stays_in_its_branch(n):
    return (1 // 0 if n > 9 else 0), (12 // n if n else 0), (12 // n + 1 if n else 1)


@example((MATRIX,))
def arrays(x):
    y = x @ x.T
    y += 1
    z = x.copy()
    z[0] = -1
    views = x[1], x[:, None, 1:3], x[..., ::-1], x[-1, 0]
    return y, z, views, x.shape, x.ndim, x.dtype == np.float32, x.astype(np.int32), MATRIX * 2


@example((MATRIX,))
def a_shape_is_changed_after_use(x):
    shape = list(x.shape)
    shape.reverse()
    y = x.reshape(shape)
    shape[0] = -1
    shape.append(1)
    return y, x.reshape(shape)


@example((MATRIX,))
def rows_of_an_array(x):
    total = x[0] * 0
    for row in x:
        total = total * 2 + row
    return total
