"""NumPy's own lists of what dispatches: each function is traced, or refused under its name."""

import inspect
import re

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal, overrides

import irc
from irc import functional as F
from irc.numpy import dispatch
from irc.numpy.registry import supported
from tools import numpy_docs

X = np.array([[0.2, 0.7, 0.4], [0.9, 0.3, 0.6]])
PUBLIC = [np, np.fft, np.linalg, np.emath, np.lib.stride_tricks]
_LISTED = overrides.get_overridable_numpy_array_functions()
FUNCTIONS = {f for module in PUBLIC for f in vars(module).values() if callable(f) and f in _LISTED}
UFUNCS = {f for f in overrides.get_overridable_numpy_ufuncs() if vars(np).get(f.__name__) is f}
# They give no floats that vary smoothly with a float argument.
NOT_DIFFERENTIABLE = """
array2string array_repr array_str bitwise_count busday_count busday_offset datetime_as_string
einsum_path gcd in1d is_busday isnat lcm may_share_memory min_scalar_type packbits save savetxt
savez savez_compressed shares_memory spacing unpackbits
"""


def traced(f, *args):
    return irc.compile(f, "numpy")(*args)


def takes_only_like(function):
    """A constructor such as np.arange, which no traced array reaches except as `like`."""
    return "like : array_like" in (function.__doc__ or "")


OTHERS = {
    name: function
    for function in FUNCTIONS | UFUNCS
    if (name := dispatch.name_of(function)) not in supported() and not takes_only_like(function)
}


@pytest.mark.parametrize("name", sorted(OTHERS))
def test_what_is_not_supported_is_refused_under_its_name(name):
    function = OTHERS[name]
    assert name in dispatch.ADVICE or name in NOT_DIFFERENTIABLE.split()

    def call(x):
        if isinstance(function, np.ufunc):
            return function(*[x] * function.nin)
        return x.__array_function__(function, (type(x),), (x,), {})

    with pytest.raises(irc.Error, match=rf"^numpy\.{re.escape(name)} cannot be traced; \w"):
        traced(call, X)


def test_implementations_have_numpys_parameters_in_its_order():
    for function in FUNCTIONS:
        ours, theirs = supported().get(dispatch.name_of(function)), dispatch.parameters(function)
        own = list(inspect.signature(ours).parameters.values()) if ours and theirs else []
        for k, p in enumerate(own):
            if p.kind is p.KEYWORD_ONLY:
                assert p.name in theirs or "kwargs" in theirs, (function, p.name)
            elif k and p.kind is p.POSITIONAL_OR_KEYWORD:
                their = list(theirs.values())[k]
                assert their.name == p.name or their.kind is p.POSITIONAL_ONLY, (function, p.name)


def test_the_page_is_current():
    assert numpy_docs.PAGE.read_text() == numpy_docs.page()


@pytest.mark.parametrize("name", [k for k in supported() if k.startswith("scipy.special.")])
def test_ufuncs_of_scipy(name):
    function = getattr(scipy.special, name.rpartition(".")[2])
    assert_allclose(traced(function, X), function(X))
    slopes = (function(X + 1e-6) - function(X - 1e-6)) / 2e-6
    assert_allclose(irc.grad(lambda x: function(x).sum())(X), slopes, rtol=1e-6)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: np.sum(x, 0, None, np.empty(3)), "leave out `out`"),
        (lambda x: np.exp(x, out=np.empty((2, 3))), "leave out `out`"),
        (lambda x: np.exp(x, where=X > 0.5), "numpy.exp cannot be traced with `where`"),
        (lambda x: np.unique(x, axis=0), "numpy.unique cannot be traced with `axis`"),
        (lambda x: np.pad(x, 1, "reflect", reflect_type="odd"), "with `reflect_type`"),
        (lambda x: np.quantile(x, 0.5, method="hazen"), "use one of 'linear'"),
        (lambda x: np.ravel(x, "K"), "no memory layout"),
        (lambda x: np.subtract.reduce(x), "numpy.subtract.reduce cannot be traced"),
        (lambda x: np.add.at(x, 0, 1), r"F\.at"),
        (lambda x: scipy.special.airy(x), "scipy.special.airy cannot be traced"),
        (lambda x: np.array([x[0], x[1]]), "use np.stack"),
        (lambda x: X[x.argmax(0)], "F.take"),
        (lambda x: x.sort(), r"x = np\.sort"),
        (lambda x: x.tobytes(), "has no `tobytes`"),
        (lambda x: np.linalg.inv(x), "numpy.linalg.inv: "),
    ],
)
def test_refusals_say_what_to_write(f, message):
    with pytest.raises(irc.Error, match=message):
        traced(f, X)


def test_numpy_itself_runs_what_has_no_symbolic_argument():
    def loss(x, labels):
        return x.sum() * np.gcd(labels, 4).sum() * len(np.unique(labels[None], axis=0))

    assert_array_equal(irc.grad(loss)(X, np.array([6, 8])), np.full(X.shape, 6))


def test_unknown_sizes(agrees):
    def f(x):
        scaled = x / np.sqrt(x.shape[0]) * np.int64(2) * x.shape[0]
        padded = np.pad(np.roll(np.diff(scaled, axis=0), 1, 0), 1, "edge")
        return np.std(x, 0), np.median(x, 0), np.tril(padded), np.convolve(x[:, 0], [1.0, 2.0])

    agrees(f, [irc.Spec("float64", ["n", 3])], [X], [np.vstack([X, X**2, -X])])


def test_the_gradient_of_a_spread_or_a_norm_of_nothing_is_zero(run):
    for f in np.std, lambda x: x.std(), lambda x: np.linalg.norm(x - 2):
        assert_array_equal(run(irc.grad(f), np.float32([2, 2, 2])), [0, 0, 0])
    assert_allclose(run(irc.grad(np.std), np.float32([1, 3])), [-0.5, 0.5], rtol=1e-5)


def test_logaddexp_at_ties_and_infinities():
    assert irc.grad(irc.grad(lambda x: np.logaddexp(x, 0.0)))(0.0) == 0.25
    x, y = np.array([-np.inf, np.inf, -np.inf, -40]), np.array([-np.inf, np.inf, 1, 0])
    assert_allclose(traced(np.logaddexp, x, y), np.logaddexp(x, y))


@pytest.mark.parametrize("key", [1, (0, slice(1, None)), X > 0.5, (np.array([1, 0, 1]), 2)])
def test_at(run, key):
    def expected(ufunc):
        changed = X.copy()
        ufunc.at(changed, key, 0.5)
        return changed

    def changes(x, value):
        at = F.at(x)[key]
        return at.add(value), at.subtract(value), at.max(value), at.min(value), at.set(value)

    replaced = X.copy()
    replaced[key] = 0.5
    wanted = [*map(expected, (np.add, np.subtract, np.maximum, np.minimum)), replaced]
    assert_allclose(run(changes, X, np.array(0.5)), wanted)


def test_gradients_through_at():
    def f(x, v):
        return (x.at[0].set(v).at[[1, 1], 0].add(v[:2]).at[1, 1:].multiply(v[2]) * X).sum()

    for g in irc.grad(f, (0, 1)), irc.grad(irc.function(f), (0, 1)):
        dx, dv = g(np.ones((2, 3)), np.array([1.0, 2, 3]))
        assert_allclose(dx, [[0, 0, 0], [0.9, 0.9, 1.8]])
        assert_allclose(dv, X[0] + 0.9)
    with pytest.raises(irc.Error, match="may repeat"):
        F.at(X)[[0, 0]].multiply(2)


def test_functional_has_the_functions_of_jax_nn_and_of_numpy(run):
    def f(x):
        return [
            F.softmax(x),
            F.softmax(x, None),
            F.log_softmax(x, 0),
            F.logsumexp(x * 2000, 1, keepdims=True),
            F.relu(x - 0.5),
            F.gelu(x, approximate=False),
            F.gelu(x),
            F.einsum("ij,kj->ik", x, x),
            F.std(x, 1, ddof=1),
            F.linalg.norm(x, axis=0),
            F.fft.rfft(x),
            F.hypot(x, 2),
        ]

    expected = [
        scipy.special.softmax(X, -1),
        scipy.special.softmax(X),
        scipy.special.log_softmax(X, 0),
        scipy.special.logsumexp(X * 2000, 1, keepdims=True),
        np.maximum(X - 0.5, 0),
        X * scipy.special.ndtr(X),
        X * (1 + np.tanh((2 / np.pi) ** 0.5 * (X + 0.044715 * X**3))) / 2,
        X @ X.T,
        X.std(1, ddof=1),
        np.linalg.norm(X, axis=0),
        np.fft.rfft(X),
        np.hypot(X, 2),
    ]
    for results in run(f, X), irc.function(f)(X):
        for got, want in zip(results, expected, strict=True):
            assert_allclose(got, want, atol=1e-12, strict=True)
