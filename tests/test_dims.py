import operator

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from irc import dims
from irc.errors import UndecidedError

N, M = dims.fresh("n"), dims.fresh("m")
STEPS = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
STEPS += [dims.minimum, dims.maximum]
FORMULAS = st.recursive(
    st.sampled_from(["n", "m"]) | st.integers(-4, 6),
    lambda inner: st.tuples(st.sampled_from(STEPS), inner, inner),
    max_leaves=7,
)


def evaluate(formula, n, m):
    if isinstance(formula, tuple):
        return formula[0](evaluate(formula[1], n, m), evaluate(formula[2], n, m))
    return {"n": n, "m": m}.get(formula, formula)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(FORMULAS, st.integers(0, 9), st.integers(0, 9))
def test_simplification_and_bounds_agree_with_integers(formula, n, m):
    try:
        expected = evaluate(formula, n, m)
    except ZeroDivisionError:
        assume(False)
    size = evaluate(formula, N, M)
    assert dims.substitute(size, {N.symbol: n, M.symbol: m}) == expected
    low, high = dims.bounds(size)
    assert low <= expected <= high
    assert expected >= 0 or not dims.is_never_negative(size)


@pytest.mark.parametrize("n", range(12))
def test_a_quotient_rounded_toward_zero(n):
    for a, b in [(N - 5, 2), (N - 5, -3), (7 - 2 * N, M), (N * M, M), (-4, M)]:
        values = {N.symbol: n, M.symbol: 3}
        expected = int(dims.substitute(a, values) / dims.substitute(b, values))
        assert dims.substitute(dims.trunc_divide(a, b), values) == expected


def test_a_chain_of_strides_is_one_quotient():
    assert dims.same(((N - 1) // 2 + 1 - 1) // 2 + 1, (N - 1) // 4 + 1)
    assert dims.same((2 * N + 1) // 4, N // 2)
    assert dims.is_never_negative(N // 2 - 2 * (N // 2 // 2))


@pytest.mark.parametrize(
    "step",
    [
        lambda n, m: dims.minimum(n // 2 + n % 3, n - m) + dims.maximum(n % 5, m),
        lambda n, m: (n * n + m + 1) % 11,
        lambda n, m: n * (n - m + 1),
    ],
)
def test_a_size_that_repeats_its_parts_stays_small(step):
    size, expected = N, 2
    for _ in range(200):
        size, expected = step(size, M), step(expected, 2)
    assert len(size.formulas()) <= 5 * 200 and len(size.terms) <= 256 and len(repr(size)) < 20000
    assert dims.substitute(size, {N.symbol: 2, M.symbol: 2}) == expected
    assert size.name is None or "..." not in size.name


def test_comparisons_are_three_valued():
    assert (N + 1 > 0, N == -1, (N * M * 6) // (M * 2) == 3 * N) == (True, False, True)
    for question in (lambda: N == 1, lambda: N < M, lambda: (N, 2) == (M, 2), lambda: range(N)):
        with pytest.raises(UndecidedError):
            question()
