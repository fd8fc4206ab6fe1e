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


def test_comparisons_are_three_valued():
    assert (N + 1 > 0, N == -1, (N * M * 6) // (M * 2) == 3 * N) == (True, False, True)
    for question in (lambda: N == 1, lambda: N < M, lambda: (N, 2) == (M, 2), lambda: range(N)):
        with pytest.raises(UndecidedError):
            question()
