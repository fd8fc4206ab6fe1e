"""Taylor mode against closed forms, Cauchy's integral, and nested jvp."""

import math

import numpy as np
import pytest
import scipy.special

import irc
from irc import core
from irc import functional as F
from irc import ops as P
from irc.ops import base
from irc.runtime.staging import stage

X = np.array([0.3, 0.7])


def test_mindspores_examples():
    x = np.float32([2])
    out, series = irc.jet(lambda x: x * x * x, x, np.float32([[1], [3], [0]]))
    np.testing.assert_array_equal(series, np.float32([[12], [48], [114]]), strict=True)
    assert out == 8
    out, last = irc.derivative(lambda x: x * x * x, np.array([2, 3]), 2)
    np.testing.assert_array_equal(last, np.float32([12, 18]), strict=True)
    assert irc.derivative(lambda x, y: x * y, (x, x + 3), 1) == (10, 7)
    outs, series = irc.jet(lambda x, y: (x * y, x), (x, x + 3), (x, x))
    np.testing.assert_equal((outs, series), ([[10], [2]], [[[14]], [[2]]]))
    assert type(outs) is type(series) is list


def by_cauchy(f, x, direction, order, radius=0.1):
    """The derivatives of an analytic function, from its values on a circle."""
    circle = radius * np.exp(2j * np.pi * np.arange(64) / 64)
    terms = np.fft.fft([f(x + t * direction) for t in circle], axis=0) / 64
    return np.array([terms[k].real * math.factorial(k) / radius**k for k in range(1, order + 1)])


def along(f, x, direction, order):
    return irc.jet(f, x, np.stack([direction, *[0 * direction] * (order - 1)]))[1]


ANALYTIC = "exp expm1 log log1p sqrt sin cos tan sinh cosh tanh"
INVERSES = "arcsin arccos arctan arcsinh arctanh"


@pytest.mark.parametrize("name", [*ANALYTIC.split(), *INVERSES.split()])
def test_elementary_functions(name):
    def f(x):
        return getattr(np, name)(x * x / 2 + 0.3)

    want = by_cauchy(f, X, np.ones(2), 7, 0.25)
    np.testing.assert_allclose(along(f, X, np.ones(2), 7), want, rtol=1e-6, atol=1e-6)


def network(weights):
    def f(x):
        for w in weights:
            x = np.tanh(x @ w) / (2 + np.sin(x))
        return x**2.0 * np.exp(x.sum())

    return f


def test_order_twelve_of_a_network(normal):
    f, x, direction = network(normal(3, 4, 4) / 2), normal(4), normal(4)
    want = by_cauchy(f, x, direction, 12, 0.3)
    np.testing.assert_allclose(along(f, x, direction, 12), want, rtol=1e-5)


def test_the_graph_grows_as_the_square_of_the_order(normal):
    f = network(normal(2, 2, 2))
    graphs = [stage(lambda x, k=k: irc.derivative(f, x, k), [X]).graph for k in (6, 12)]
    assert len(graphs[1].equations) < 5 * len(graphs[0].equations)  # a cube would give 8


def test_powers_are_exact_at_zero():
    assert [irc.derivative(lambda x: x**3, 0.0, k)[1] for k in range(1, 6)] == [0, 0, 6, 0, 0]
    assert irc.derivative(P.Softplus(), 0.0, 4)[1] == pytest.approx(-1 / 8)


def test_special_functions():
    np.testing.assert_allclose(irc.derivative(P.Lgamma(), X, 9)[1], scipy.special.polygamma(8, X))
    np.testing.assert_allclose(
        irc.derivative(P.BesselJ0(), X + 2, 6)[1], scipy.special.jvp(0, X + 2, 6)
    )


@pytest.mark.parametrize("size", [3, 6])
def test_matrices(normal, size):
    a, direction = normal(size, size) + 4 * np.eye(size), normal(size, size)
    for f in np.linalg.det, np.linalg.inv:
        want = by_cauchy(f, a, direction, 8, 0.3)
        np.testing.assert_allclose(along(f, a, direction, 8), want, rtol=1e-5, atol=1e-2)


def nested_jvp(f, x, direction, order):
    def slope(g):
        return lambda x: irc.jvp(g, [x], [direction])[1]

    found = []
    for _ in range(order):
        f = slope(f)
        found.append(f(x))
    return np.stack(found)


@irc.function
def branching(x):
    while x.sum() < 3:
        x = F.cosh(x) if F.sum(x) > 1.5 else F.exp(x) * x
    return x


doubled = irc.custom_vjp(lambda x: np.exp(x))
doubled.defvjp(lambda x: (doubled(x),) * 2, lambda y, g: (2 * g * y,))
PROGRAMS = {
    "branches in a loop": branching,
    "scan": lambda x: irc.scan(lambda c, row: (np.sin(c * row), c * x[0]), x[1], x)[1],
    "checkpoint": irc.checkpoint(lambda x: np.sin(x) * x[::-1]),
    "custom_vjp": lambda x: irc.vmap(doubled)(x * x),
    "stop_gradient": lambda x: np.sin(x * irc.stop_gradient(x)),
    "kinks": lambda x: np.maximum(abs(x - 0.5), x * x) ** x + x.max() * x.prod(),
    "layers": lambda x: F.softmax(x) * F.gelu(x) + F.log_softmax(x * x),
    "complex": lambda x: abs(np.exp(x * 1j + x[::-1]) + 2),
    "a size from data": lambda x: np.sin(core.take(x, core.flatnonzero(x > 0.5))).sum() * x,
    "a gradient": irc.grad(lambda x: P.Tanh()(x * x[::-1]).sum()),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_agree_with_nested_jvp(name):
    f, direction = PROGRAMS[name], np.array([1.0, -0.5])
    np.testing.assert_allclose(along(f, X, direction, 3), nested_jvp(f, X, direction, 3), 1e-9)


def test_it_is_differentiable_and_lowers(run):
    def f(x):
        return irc.derivative(lambda x: np.sin(2 * x), x, 5)[1]

    np.testing.assert_allclose(run(irc.grad(lambda x: f(x).sum()), X), -64 * np.sin(2 * X))
    np.testing.assert_allclose(run(irc.vmap(f), X), 32 * np.cos(2 * X))


def test_a_weight_from_around_it_has_its_gradient(agrees):
    def residual(w, x):
        return irc.derivative(lambda x: np.exp(w * x), x, 3)[1].sum()

    want = ((3 * 4 + 8 * X) * np.exp(2 * X)).sum()
    np.testing.assert_allclose(irc.grad(residual)(2.0, X), want)
    agrees(irc.grad(residual), [np.float64(2), irc.Spec("float64", ["n"])], [np.float64(2), X])


def test_a_rule_that_branches_without_end_is_refused(monkeypatch):
    monkeypatch.setattr("irc.frontend.registry.REGISTERED", {})
    monkeypatch.setattr("irc.transforms.taylor.propagation._RULES_PER_SQUARED_ORDER", 0.5)
    monkeypatch.setitem(base._CLASSES, "TaylorProbe", None)
    probe = irc.operator("TaylorProbe")(lambda x, *, path="": core.exp(x))

    @irc.bprop_getters.register(probe)
    def get_bprop(self):
        def bprop(x, out, dout):
            parts = [probe(x, path=self.path + side) for side in ("a", "b", "c", "d")]
            return (dout * sum(parts) / 4,)

        return bprop

    assert irc.derivative(probe, 0.0, 3)[1] == 1
    with pytest.raises(irc.Error, match="no recurrence of polynomial cost for TaylorProbe"):
        irc.derivative(probe, 0.0, 4)


def test_a_registered_rule_applies(monkeypatch):
    monkeypatch.setattr("irc.frontend.registry.REGISTERED", {})

    @irc.bprops.register("Neg")
    def bprop(x, out, dout):
        return (dout * x,)

    assert irc.jet(lambda x: -x, 3.0, np.array([1.0, 0, 0]))[1].tolist() == [3, 1, 0]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: irc.derivative(np.sin, X, 0), "at least 1"),
        (lambda: irc.derivative(np.sin, X, 2.0), "at least 1"),
        (lambda: irc.derivative(np.sin, {"x": X}, 1), "a tuple of arrays"),
        (lambda: irc.derivative(lambda x: "x", X, 1), "must return arrays"),
        (lambda: irc.jet(np.sin, X, np.ones((2, 3))), "after an axis of orders"),
        (lambda: irc.jet(np.sin, X, np.ones((0, 2))), "after an axis of orders"),
        (lambda: irc.jet(np.sin, X, X * 1j), "cannot have a complex128 series"),
        (lambda: irc.jet(np.add, (X, X), (X,)), "one for each primal"),
        (lambda: irc.jet(np.add, (X, X), (X, np.ones((2, 2)))), r"orders \[1, 2\]"),
        (lambda: irc.derivative(P.AllReduce(), X, 2), "collectives"),
    ],
)
def test_refusals(action, message):
    with pytest.raises(irc.Error, match=message):
        action()
