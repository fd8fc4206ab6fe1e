"""Traced code gives what it gives on plain arrays, or an error that says what to write."""

import copy
import numbers
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import irc
from irc import functional as F
from irc import ops as P

X = np.array([1.0, 2.0, 3.0])
LABELS = np.array([1, 2, 3])
TABLE = {0: 1.0, 1: 5.0}


def compiled(f, *args):
    return irc.compile(f, "numpy")(*args)


@pytest.mark.parametrize("copier", [copy.copy, copy.deepcopy, np.copy, lambda x: x.copy()])
def test_a_copy_keeps_the_gradient(copier):
    assert_array_equal(irc.grad(lambda w: (copier(w) ** 2).sum())(X), 2 * X)


def test_a_deep_copy_of_nested_parameters_keeps_the_gradient():
    found = irc.grad(lambda params: (copy.deepcopy(params)["w"][0] ** 2).sum())({"w": [X]})
    assert_array_equal(found["w"][0], 2 * X)


def test_small_integers_do_not_wrap(run):
    pixels = np.array([200, 100, 250], np.uint8)
    assert_allclose(run(lambda x: [F.mean(x), F.sum(x), F.prod(x)], pixels), [550 / 3, 550, 5e6])
    assert run(F.mean, np.full(100, 1000, np.int16)) == 1000
    assert run(F.mean, np.full((28, 28), 200, np.uint8)) == 200


def test_a_sequence_that_meets_an_array_is_an_array():
    def loss(x, labels):
        return (x * (labels == [1, 0, 3]) + x * (labels != (1, 2, 0)) + x * range(3)).sum()

    for gradient in irc.grad(loss), irc.compile(irc.grad(loss), "numpy"):
        assert_array_equal(gradient(X, LABELS), [1, 1, 4])


def test_the_second_argument_of_a_reduction_is_a_dtype_or_keepdims():
    x = np.ones((3, 3), "float32")
    assert_array_equal(
        compiled(lambda x: x.sum(1, np.float64), x), x.sum(1, np.float64), strict=True
    )
    assert compiled(lambda x: x.sum(1, True), x).shape == (3, 1)
    assert compiled(lambda x: x.max(1, None, True), x).shape == (3, 1)


def test_a_known_number_is_a_key_and_a_text():
    def loss(x, labels):
        assert (f"k{labels[0]}", f"{labels[1]:03d}", str(labels)) == ("k1", "002", "[1 2 3]")
        assert 2 in labels and labels[0] in {1, 7} and labels.item(2) == 3
        return x.sum() * TABLE.get(labels[0], 0)

    assert_array_equal(irc.grad(loss)(X, LABELS), [5, 5, 5])


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x, labels: TABLE.get(labels[0], 0), "key of a dict"),
        (lambda x, labels: labels[0] in {1, 2}, "key of a dict"),
        (lambda x, labels: f"k{labels[0]}", "written as text"),
        (lambda x, labels: "k%s" % labels[0], "written as text"),  # noqa: UP031
        (lambda x, labels: f"{x[0]:.2f}", "written as text"),
        (lambda x, labels: 2 in labels, "truth of a condition"),
        (lambda x, labels: pickle.dumps(x), "pickle"),
        (lambda x, labels: TABLE.get(x[x > 1].shape[0]), "key of a dict"),
        (lambda x, labels: f"n{x[x > 1].size}", "written as text"),
        (lambda x, labels: x * np.ma.array(X, mask=[0, 0, 1]), "MaskedArray"),
        (lambda x, labels: x.__setitem__(0, 1), r"x\.at\[key\]\.set"),
        (lambda x, labels: np.zeros(3).__iadd__(x), r"total = total \+ x"),
    ],
)
def test_what_needs_a_value_is_refused(f, message):
    with pytest.raises(irc.Error, match=message):
        compiled(f, X, LABELS)


def test_isinstance_sees_the_value_that_is_stood_for():
    def penalty(node):
        if isinstance(node, np.ndarray):
            return (node**2).sum()
        return sum(map(penalty, node)) if isinstance(node, list) else 0.0

    assert_array_equal(irc.grad(penalty)([X, [X]])[1][0], 2 * X)

    def kinds(x):
        total, count = x.sum(), x[x > 1].shape[0]
        found = np.isscalar(total), isinstance(total, float), isinstance(count, int)
        return str((*found, isinstance(total, numbers.Number), isinstance(x, numbers.Number)))

    assert compiled(kinds, X) == kinds(X)


def test_a_pullback_may_be_mapped_and_differentiated():
    _, pull = irc.vjp(np.sin, X)
    assert_allclose(irc.vmap(pull)(np.eye(3))[0], np.diag(np.cos(X)))
    assert_allclose(irc.grad(lambda dy: pull(dy)[0].sum())(X), np.cos(X))


def test_an_array_can_be_printed_while_it_is_traced():
    assert compiled(lambda x: f"{x} {x[0]} {x.argmax()!r}", X).startswith("Tensor(float64[3]) ")


def test_arrays_with_an_arithmetic_of_their_own_are_refused(tmp_path):
    gradient = irc.grad(lambda w, data: (w * data).mean())
    with pytest.raises(irc.Error, match="mask as an array of its own"):
        gradient(1.0, np.ma.array([1.0, 2.0, 100.0], mask=[0, 0, 1]))
    with pytest.raises(irc.Error, match="matrix"):
        gradient(1.0, X[None].view(np.matrix))
    np.save(tmp_path / "x.npy", X)
    assert gradient(1.0, np.load(tmp_path / "x.npy", mmap_mode="r")) == 2


@pytest.mark.parametrize("view", [lambda a: a, np.flip, lambda a: np.broadcast_to(a[:1], 3)])
def test_a_numpy_array_is_read_at_the_time_of_its_use(run, view):
    def loss(x):
        discount, total = np.ones(3), 0
        for _ in range(3):
            total = total + (x * view(discount)).sum()
            discount *= 0.5
        return total

    value, gradient = run(irc.value_and_grad(loss), X)
    assert (value, list(gradient)) == (loss(X), [1.75] * 3)


def test_an_array_that_escaped_from_its_trace_is_refused():
    state = [0.0]

    def loss(w):
        state[0] = F.tanh(w + state[0])
        return state[0]

    irc.grad(loss)(1.0)
    for again in irc.grad(loss), lambda w: irc.vjp(loss, w), irc.compile(loss, "numpy"):
        with pytest.raises(irc.Error, match=r"earlier call|another transform"):
            again(np.array(1.0))


def through_another_name(x):
    y = z = x * 1
    y += x
    return z


def through_a_view(x):
    y = x * 1
    head = y.reshape(1, 3).T[:2]
    head *= 2
    return y[1] * x


def of_the_viewed_array(x):
    y = x * 1
    tail = y[1:]
    y -= 1
    return tail


def inside_a_list(x):
    params = [x * 1]
    for p in params:
        p -= 1
    return params[0]


def of_a_constant(x):
    total = first = np.ones_like(x)
    total += x
    return first * x


@pytest.mark.parametrize(
    "f", [through_another_name, through_a_view, of_the_viewed_array, inside_a_list, of_a_constant]
)
def test_a_change_in_place_that_another_name_would_show_is_refused(f):
    for transformed in irc.jacobian(f), irc.compile(f, "numpy"):
        with pytest.raises(irc.Error, match="through another name"):
            transformed(X)


def test_changes_in_place_that_no_other_name_shows(run):
    def f(x):
        total, number = np.zeros_like(x), x.sum()
        first = number
        number += 1
        for copied in x.copy(), x.astype(x.dtype), x.flatten(), np.tile(x, 1), F.reshape(x, 3), +x:
            copied *= 2
            total += copied + x
        query, key = np.split(x * x, [1])
        query /= 4
        narrow = x.astype("float32")
        narrow += x
        return total + first * number + query * key.sum(), narrow

    for got, expected in zip(run(f, X), f(X), strict=True):
        assert_array_equal(got, expected, strict=True)
    assert_allclose(irc.grad(lambda x: f(x)[0].sum())(X), [18 + 39 + 19.5, 18 + 39 + 3, 61.5])


def test_an_operators_body_may_change_its_own_input():
    @irc.operator("WaveOfDouble")
    def wave_of_double(x):
        x *= 2
        return np.sin(x) * x

    def f(x):
        return (wave_of_double(x) + x).sum()

    assert_allclose(np.diag(irc.hessian(f)(X)), 8 * np.cos(2 * X) - 8 * X * np.sin(2 * X))


def series(x, n):
    total = x * 0
    for i in range(n):
        total = total + x * 2**-i
    return total


def exponential(x, n):
    total, factorial = x * 0 + 1, 1
    for i in range(1, n):
        factorial *= i
        total = total + x**i / factorial
    return total


def fibonacci(x, n):
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    return x * a


def powers(x, n):
    for i in range(n):
        x = x * 2 ** (3 - i) + (1 << i)
    return x


def looked_up(x, n):
    for i in range(n):
        x = x * TABLE.get(i, 1.0)
    return x


def named(x, n):
    for i in range(n):
        if f"k{i}" in {"k0": 2.0}:
            x = x * 2
    return x


def complaining(x, n):
    for i in range(n):
        if i > 3:
            raise ValueError(f"step {i} of " + "{}".format(n))  # noqa: UP032
    return x


@pytest.mark.parametrize("backend", ["numpy", "onnxruntime"])
@pytest.mark.parametrize(
    ("f", "right", "refused", "message"),
    [
        (series, 4, None, None),
        (exponential, 15, 30, "64 bits"),
        (fibonacci, 80, 100, "64 bits"),
        (powers, 4, 5, "negative power"),
        (looked_up, None, 2, "dict's key"),
        (named, None, 2, "message of an error"),
        (complaining, 2, 5, "step int64"),
    ],
)
def test_pythons_ints_in_a_compiled_loop(backend, f, right, refused, message):
    fast = irc.compile(irc.function(f), backend)
    if right:
        assert fast(np.array(10.0), np.array(right)) == pytest.approx(f(10.0, right))
    if refused:
        with pytest.raises(irc.Error, match=message):
            fast(np.array(10.0), np.array(refused))


def test_an_unknown_size_to_a_negative_power(agrees):
    agrees(lambda x: x * x.shape[0] ** -1 + 2 ** -x.shape[0], [irc.Spec("float64", ["n"])], [X])


def test_softplus_has_its_curvature_in_both_tails(run):
    first = irc.grad(lambda x: P.Softplus()(x).sum())
    second = irc.grad(lambda x: first(x).sum())
    assert_allclose(run(second, np.float64([-40, 40])), [4.248354255e-18] * 2, rtol=1e-6)
    assert_allclose(run(second, np.float32([-20, 20])), [2.0611536e-9] * 2, rtol=1e-4)
