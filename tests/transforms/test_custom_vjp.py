"""`irc.custom_vjp`, and rules that the running program registers."""

import functools

import numpy as np
import pytest

import irc
from irc import core
from irc import functional as F
from irc import ops as P
from irc.errors import GradientError
from irc.support import tree
from tests.paths import DATA

X = np.array([0.5, -1.0, 2.0])


@irc.custom_vjp
def fake_sine(x, scale=1.0):
    """Its stated derivative is three times the true one, so that any use of the true one shows."""
    return np.sin(x) * scale


def forward(x, scale):
    return fake_sine(x, scale), {"slope": np.cos(x) * scale, "y": fake_sine(x), "shape": x.shape}


def backward(kept, g):
    return 3 * F.reshape(g * kept["slope"], kept["shape"]), None


fake_sine.defvjp(forward, backward)


def loss(x):
    return fake_sine(x, scale=2.0).sum()


def in_a_loop(x):
    return irc.scan(lambda total, row: (total + loss(row), None), 0.0, x)[0]


checkpointed = irc.checkpoint(irc.function(lambda x: loss(x)))


@irc.function
def compiled(x):
    total, _ = irc.scan(lambda c, row: (c + checkpointed(row), None), 0.0, x, reverse=True)
    return total if total < 100 else irc.derivative(irc.checkpoint(loss), x, 1)[0]


FIRST = {
    "irc.function": irc.grad(compiled),
    "grad": irc.grad(loss),
    "jvp": lambda x: irc.jvp(lambda x: fake_sine(x, 2.0), (x,), (np.ones(3),))[1],
    "vmap of grad": irc.vmap(irc.grad(loss)),
    "grad of vmap": irc.grad(lambda x: irc.vmap(loss)(x).sum()),
    "scan": irc.grad(in_a_loop),
    "checkpoint": irc.grad(irc.checkpoint(loss)),
    "GradOperation": P.GradOperation()(loss),
}


@pytest.mark.parametrize("name", FIRST)
def test_the_backward_function_gives_the_derivative(run, name):
    np.testing.assert_allclose(run(FIRST[name], X), 6 * np.cos(X))


def test_values_are_the_functions_own(run):
    np.testing.assert_allclose(run(irc.vmap(fake_sine), X), np.sin(X))


@irc.custom_vjp
def fake_exp(x):
    return np.exp(x)


fake_exp.defvjp(lambda x: (fake_exp(x),) * 2, lambda y, g: (2 * g * y,))


def derivative(f, order):
    return f if not order else derivative(irc.grad(f), order - 1)


def test_higher_derivatives_use_the_rule_again():
    assert [derivative(fake_exp, k)(0.0) for k in range(5)] == [1, 2, 4, 8, 16]


def test_a_mindir_file_keeps_the_rule(tmp_path):
    irc.save(loss, tmp_path / "loss.mindir", irc.Spec("float64", ["n"]))
    loaded = irc.load(tmp_path / "loss.mindir")
    np.testing.assert_allclose(loaded(X), loss(X))
    np.testing.assert_allclose(irc.vmap(irc.grad(loaded))(X[None])[0], 6 * np.cos(X))
    irc.save(fake_exp, tmp_path / "exp.mindir", np.float64(0))
    loaded = irc.load(tmp_path / "exp.mindir")
    assert [derivative(loaded, k)(0.0) for k in range(4)] == [1, 2, 4, 8]
    with pytest.raises(GradientError, match="up to order 3"):
        derivative(loaded, 4)(0.0)


def test_a_saved_gradient_of_unknown_size(agrees):
    agrees(irc.grad(loss), [irc.Spec("float64", ["n"])], [X], [X[:1]])


def test_arguments_that_have_no_derivative(run):
    @functools.partial(irc.custom_vjp, nondiff_argnums=(0,))
    def clipped(bound, pair):
        return pair

    def clip(bound, _, g):
        return ({key: np.clip(dy, -bound, bound) for key, dy in g.items()},)

    clipped.defvjp(lambda bound, pair: (pair, None), clip)
    gradient = irc.grad(lambda pair: (clipped(1.5, pair)["a"] * X).sum())
    np.testing.assert_equal(run(gradient, {"a": X, "b": X}), {"a": [0.5, -1, 1.5], "b": [0, 0, 0]})


def test_the_forward_function_runs_once_and_gives_the_value():
    masks = iter([np.array([1.0, 0, 1]), np.array([0.0, 1, 0])])
    drop = irc.custom_vjp(lambda x: x * next(masks))
    drop.defvjp(lambda x: (x * (mask := next(masks)), mask), lambda mask, g: (g * mask,))
    value, gradient = irc.value_and_grad(lambda x: drop(x).sum())(X)
    assert (value, gradient.tolist()) == (2.5, [1, 0, 1])


def with_passes(forward, backward, f=lambda x: x):
    g = irc.custom_vjp(f)
    g.defvjp(forward, backward)
    return g


def closing_over(x):
    return with_passes(lambda y: (y * x, None), lambda _, g: (g,), lambda y: y * x)(x)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (irc.custom_vjp(lambda x: x), "call its defvjp"),
        (with_passes(lambda x: x, lambda _, g: (g,)), r"return \(output, residuals\)"),
        (with_passes(lambda x: (x, None), lambda _, g: g), "a tuple of 1"),
        (with_passes(lambda x: (x, None), lambda _, g: (g[:2],)), r"shape \(2,\)"),
        (closing_over, "not among its arguments"),
        (lambda x: with_passes(lambda y: (y, None), lambda _, g: (g * x,))(-x), "as a residual"),
    ],
)
def test_refusals(f, message):
    with pytest.raises(GradientError, match=message):
        irc.grad(lambda x: f(x).sum())(X)


@pytest.mark.parametrize("options", [{}, {"lora": "*", "lora_rank": 1}, {"remat": "auto"}])
def test_in_the_loss_of_a_model(options):
    def gradients(wrap):
        def objective(model, **inputs):
            return wrap(sum(y.sum() for y in tree.leaves(model(**inputs))))

        step = irc.grad_model(DATA / "onnx" / "mlp-dynamo.onnx", loss=objective, **options)
        specs = step.inputs.values()
        xs = [np.ones([n if isinstance(n, int) else 2 for n in s.shape], s.dtype) for s in specs]
        return dict(zip(step.output_names, step(*xs), strict=True))

    tripled = with_passes(lambda x: (x, None), lambda _, g: (3 * g,))
    plain, custom = gradients(lambda x: x), gradients(irc.checkpoint(tripled))
    names = [name for name in plain if "grad" in name and plain[name].any()]
    assert names
    for name in names:
        np.testing.assert_allclose(custom[name], 3 * plain[name], rtol=1e-4, atol=1e-6)


def test_a_registered_rule_applies_without_an_export(monkeypatch, run):
    monkeypatch.setattr("irc.frontend.registry.REGISTERED", {})

    @irc.bprops.register(P.Softsign)
    def bprop(x, out, dout):
        return (42 * dout,)

    assert run(irc.grad(lambda x: P.Softsign()(x).sum()), X).tolist() == [42] * 3


def saved_once(x):
    """The file in tests/data holds this function, saved for float64[n]."""
    return irc.checkpoint(loss)(core.barrier(x)[0]) + in_a_loop(x)


def test_a_file_that_was_saved_earlier():
    loaded = irc.load(DATA / "mindir" / "transforms.mindir")
    np.testing.assert_allclose(loaded(X), saved_once(X))
    np.testing.assert_allclose(irc.grad(loaded)(X), 12 * np.cos(X))


@pytest.mark.parametrize(("name", "portable"), [("f.onnx", False), ("f.mindir", True)])
def test_other_formats_keep_a_gradient_or_the_function_alone(tmp_path, name, portable):
    f = irc.checkpoint(loss)
    irc.save(irc.grad(f), tmp_path / name, X, portable=portable)
    np.testing.assert_allclose(irc.load(tmp_path / name)(X), 6 * np.cos(X))
    irc.save(f, tmp_path / name, X, portable=portable)
    np.testing.assert_allclose(irc.grad(irc.load(tmp_path / name))(X), 2 * np.cos(X))
