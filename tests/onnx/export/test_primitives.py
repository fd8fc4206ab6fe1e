"""Every core primitive, in every dtype, gives on onnxruntime what its NumPy kernel gives."""

import itertools

import numpy as np
import pytest

import irc
from irc import Spec, core, dtypes
from irc.compiled import runner
from irc.core.primitives.convert import at_boundary
from irc.runtime.staging import stage

DTYPES = sorted(dtypes.NATIVE | {dtypes.BFLOAT16}, key=lambda dtype: (dtype.kind, dtype.itemsize))
UNARY = (
    "negative absolute sign floor ceil round_even exp expm1 log log1p sqrt sin cos tan asin acos "
    "atan sinh cosh tanh asinh acosh atanh erf erfc sigmoid isnan isinf logical_not invert real "
    "imag conj trunc"
).split()
BINARY = (
    "add subtract multiply divide power atan2 maximum minimum fmod floor_mod floor_divide "
    "trunc_divide equal less less_equal logical_and logical_or bitwise_and bitwise_or bitwise_xor"
).split()
BITWISE = "bitwise_and bitwise_or bitwise_xor"
# The functions that reject each kind of dtype. Any other rejection fails the test.
REFUSED = {
    "b": "negative absolute sign subtract power fmod floor_mod floor_divide trunc_divide",
    "i": "logical_and logical_or",
    "u": "logical_and logical_or",
    "f": f"logical_not invert logical_and logical_or {BITWISE}",
    "c": "sign floor ceil round_even erf erfc logical_not invert trunc atan2 maximum minimum fmod "
    f"floor_mod floor_divide trunc_divide less less_equal logical_and logical_or {BITWISE} "
    "max reduce_max reduce_min",
}


def refusals(functions, dtype):
    return [name for name in functions if name.split()[0] in REFUSED[dtypes.kind(dtype)].split()]


def values(dtype):
    """Ordinary numbers, and those at the edges of the dtype."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        low, high = dtypes.lowest(dtype), dtypes.highest(dtype)
        picks = [0, 1, 2, 3, 7, 100, high // 2 + 2, high // 3, high, low, low + 1, -1, -2, -7]
        picks += [2**31, 2**32 - 5, 2**32 + 5]
        return np.array([n for n in picks if low <= n <= high], dtype)
    if dtype.kind == "c":
        parts = [0, 0.3, -0.6, 1.25, -2, 5]
        return np.array([complex(a, b) for a in parts for b in parts], dtype)
    sizes = [0, 1e-20, 1e-7, 1e-3, 0.1, 0.4999, 0.5, 0.9, 0.9999, 1, 1.001, 1.5, 2, 2.5, 3, 4.2, 6]
    sizes += [9, 17, 26, 80, 300, 700, 1e4, 1e20, 1e200, np.inf]
    with np.errstate(over="ignore"):
        return np.array([*sizes, *(-float(n) for n in sizes), np.nan]).astype(dtype)


def assert_close(got, want, name):
    assert (got.dtype, got.shape) == (want.dtype, want.shape), name
    if not dtypes.is_inexact(want.dtype):
        return np.testing.assert_array_equal(got, want, err_msg=name)
    eps, tiny = float(dtypes.finfo(want.dtype).eps), float(dtypes.finfo(want.dtype).tiny)
    steps = 1 if dtypes.is_half(want.dtype) else 64 if want.dtype.kind == "c" else 12
    floor = 8 * eps if want.dtype.kind == "c" else tiny
    got, want = (x.astype(dtypes.carrier(x.dtype)) for x in (got, want))
    return np.testing.assert_allclose(got, want, rtol=steps * eps, atol=floor, err_msg=name)


def check(functions, examples, *calls):
    """Lower the functions together, and compare on each call."""
    calls = calls or [examples]
    refused = refusals(functions, calls[0][0].dtype)
    for name in refused:
        with pytest.raises(irc.Error):
            at_boundary(functions[name], calls[0], {})
    accepted = {name: f for name, f in functions.items() if name not in refused}
    run = runner(stage(lambda *xs: [f(*xs) for f in accepted.values()], examples), threads=1)
    failures = []
    for args in calls:
        for (name, f), got in zip(accepted.items(), run(args), strict=True):
            try:
                assert_close(got, at_boundary(f, args, {}), f"{name} at {args[0].shape}")
            except AssertionError as error:
                failures.append(str(error))
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_unary(dtype):
    x = values(dtype)
    names = UNARY if dtypes.is_inexact(dtype) else [*UNARY[:3], "invert", "real", "imag"]
    check({name: getattr(core, name) for name in names}, [Spec(dtype, ["n"])], [x], [x[:0]])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_binary(dtype):
    x = values(dtype)
    functions = {name: getattr(core, name) for name in BINARY}
    if dtype.kind in "iu":
        for name in ("fmod", "floor_mod", "floor_divide", "trunc_divide"):
            functions[name] = lambda a, b, f=functions[name]: f(a, core.where(b == 0, 5, b))
        functions["power"] = lambda a, b: core.power(a, core.maximum(b, 0))
        functions["cube"] = lambda a, b: core.power(a, 3)
    functions["where"] = lambda a, b: core.where(a == b * b, a, b)
    specs = [Spec(dtype, ["n", 1]), Spec(dtype, ["m"])]
    check(
        functions, specs, [x[:, None], x], [x[:0, None], x], [x[:1, None], x], [x[:, None], x[:1]]
    )


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_casts(dtype):
    x = values(dtype)
    small = x[(x.real >= 0) & (x.real < 127)]  # a float outside an integer's range has no result
    for wanted, given in ((DTYPES, small), ([t for t in DTYPES if t.kind not in "iu"], x)):
        if dtype.kind in "iu":
            wanted, given = DTYPES, x
        check({str(to): lambda x, to=to: core.cast(x, to) for to in wanted}, [given])


def along(axis):
    def indices(x):
        return core.iota(x.shape, axis) // 2 - core.ones(x.shape, "int64")

    def first(x):
        return core.arange(x.shape[axis]) // 2 - 1

    functions = {
        name: lambda x, name=name: getattr(core, name)(x, axis)
        for name in "reduce_sum reduce_prod reduce_max reduce_min cumsum argsort flip".split()
    }
    functions |= {
        f"scatter {mode}": lambda x, mode=mode: core.scatter_along(
            x, indices(x), core.flip(x), axis, mode
        )
        for mode in ("add", "set", "max", "min")
    }
    return functions | {
        "descending": lambda x: core.argsort(x, axis, descending=True),
        "take": lambda x: core.take(x, first(x), axis),
        "take_along": lambda x: core.take_along(x, indices(x), axis),
        "index_add": lambda x: core.index_add(first(x), x, x.shape[axis] + 1, axis),
        "concat": lambda x: core.concat([x, x], axis),
    }


MOVES = {
    "reshape": lambda x: core.reshape(x, (x.shape[1], 1, x.shape[0])),
    "flatten": lambda x: core.reshape(core.reshape(x, -1), x.shape[::-1]),
    "transpose": core.transpose,
    "broadcast": lambda x: core.broadcast_to(x, (2, *x.shape)),
    "slice": lambda x: x[1::2, :-1],
    "pad": lambda x: core.pad(x, [(1, 2), (0, 1)]),
    "nonzero": core.flatnonzero,
    "sum": core.reduce_sum,
    "max": core.reduce_max,
    "matmul": lambda x: x @ x.T,
    "batched": lambda x: core.stack([x, x])[:, None] @ core.stack([x.T] * 3),
    "from the left": lambda x: x.T @ core.broadcast_to(x, (x.shape[1], *x.shape)),
}
SHAPES = [(5, 4), (1, 3), (0, 3), (3, 0), (0, 0), (2, 37)]


def matrices(dtype):
    rng = np.random.default_rng(0)
    pool = values(dtype)
    if dtypes.is_inexact(dtype):  # sums and products of these are exact in any order
        pool = np.array([0.5, 1, -1, 2, 1, -0.5], dtype) * (1j if dtype.kind == "c" else 1)
    found = [rng.choice(pool, shape).astype(dtype) for shape in SHAPES]
    if dtype.kind == "f":
        for special, shape in itertools.product([np.nan, np.inf, -np.inf], [(5, 4), (2, 37)]):
            found.append(np.where(rng.random(shape) < 0.2, special, rng.choice(pool, shape)))
        found.append(np.array([[np.nan, np.inf, np.nan, 1], [-np.inf] * 4, [np.inf] * 4]))
    return [[x.astype(dtype)] for x in found]


def rearranging(dtype):
    functions = MOVES | {f"{name} {k}": f for k in (0, 1) for name, f in along(k).items()}
    unordered = ("argsort", "descending", "scatter max", "scatter min") * (dtype.kind == "c")
    return {name: f for name, f in functions.items() if not name.startswith(unordered)}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_axes_of_unknown_size(dtype):
    check(rearranging(dtype), [Spec(dtype, ["n", "m"])], *matrices(dtype))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("dtype", [dtypes.FLOAT32, dtypes.INT64], ids=str)
def test_axes_of_fixed_size(dtype, shape):
    calls = [args for args in matrices(dtype) if args[0].shape == shape]
    check(rearranging(dtype), calls[0], *calls)


@pytest.mark.parametrize("dtype", [t for t in DTYPES if not dtypes.is_complex(t)], ids=str)
def test_positions_of_extremes(dtype):
    functions = {
        f"{f.__name__} {k} {axis}": lambda x, f=f, axis=axis: f(x, axis)
        for k, f in enumerate([core.argmax, core.argmin])
        for axis in (0, 1)
    }
    check(functions, [Spec(dtype, ["n", "m"])], *[c for c in matrices(dtype) if c[0].size])


@pytest.mark.parametrize("dtype", ["float16", "float64", "uint8", "complex64"])
def test_sum_to_unknown_sizes(dtype):
    shapes = [
        ((3, 2), (1, 2)),
        ((3, 2), (3, 2)),
        ((3, 2), (1, 1)),
        ((0, 2), (1, 2)),
        ((0, 2), (0, 1)),
    ]
    calls = [[np.ones(shape, dtype) for shape in pair] for pair in shapes]
    specs = [Spec(dtype, [None, None])] * 2
    check({"sum_to": lambda x, y: core.sum_to(x, y.shape)}, specs, *calls)
