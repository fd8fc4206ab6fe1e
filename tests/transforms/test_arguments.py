import shutil

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import irc
from irc import functional as F
from irc import ops as P
from irc.support.files import library_folder

X = np.array([0.5, -1.0, 2.0])


def test_nested_arguments_and_aux(run):
    def loss(params, x):
        return (params["w"] * x).sum() * params["b"][0], {"x": x * 2}

    f = irc.value_and_grad(loss, argnums=(0, 1), has_aux=True)
    (value, aux), (dp, dx) = run(f, {"w": X, "b": [np.array(3.0)]}, X + 1)
    assert_allclose(value, 3 * X @ (X + 1))
    assert_allclose(aux["x"], 2 * X + 2)
    assert_allclose(dp["w"], 3 * X + 3)
    assert_allclose(dp["b"][0], X @ (X + 1))
    assert_allclose(dx, 3 * X)


def test_any_order_and_mix_of_modes(run):
    fourth = irc.grad(irc.grad(irc.grad(irc.grad(lambda x: F.sin(x) * x))))
    assert_allclose(run(fourth, np.array(0.7)), 0.7 * np.sin(0.7) - 4 * np.cos(0.7))
    cube = lambda x: (x**3).sum()  # noqa: E731
    assert_allclose(run(lambda x: irc.jvp(irc.grad(cube), (x,), (x,))[1], X), 6 * X * X)
    assert_allclose(run(irc.grad(lambda x: irc.jvp(cube, (x,), (X,))[1]), X), 6 * X * X)
    assert_allclose(run(irc.hessian(cube), X), np.diag(6 * X))
    assert_allclose(run(irc.jacobian(lambda x: x[:2] * x[2]), X), [[2, 0, 0.5], [0, 2, -1]])


def test_an_inner_derivative_does_not_see_the_outer_one():
    assert irc.grad(lambda x: x * irc.grad(lambda y: x + y)(x))(3.0) == 1


def test_python_scalars_do_not_widen_arrays():
    x = X.astype("float16")
    out, pull = irc.vjp(lambda s, x: s * x, 2.0, x)
    assert out.dtype == pull(out)[1].dtype == np.float16


def test_numpy_functions_are_traced():
    assert_allclose(irc.grad(lambda x: np.sum(np.tanh(X * x)))(X), X / np.cosh(X * X) ** 2)
    with pytest.raises(irc.Error, match=r"numpy\.roots cannot be traced"):
        irc.grad(lambda x: np.roots(x.ravel()).sum())(X)


def test_results_do_not_share_memory_with_arguments():
    x = X.copy()
    out, pull = irc.vjp(lambda x: F.exp(x), x)
    out[:] = 0
    assert_allclose(pull(np.ones(3))[0], np.exp(X))
    assert not np.shares_memory(P.Identity()(x), x)


def test_a_pullback_remembers_the_point_where_it_was_made():
    x = X.copy()
    _, pull = irc.vjp(F.sin, x)
    x[:] = 0
    assert_allclose(pull(np.ones(3))[0], np.cos(X))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: irc.grad(lambda n: n * 1.0)(3), "int64, which has no gradient"),
        (lambda: irc.grad(lambda x: x)(X), "sum it, or use irc.vjp"),
        (lambda: irc.grad(lambda x: (x.sum(), x))(X), "has_aux=True"),
        (lambda: irc.grad(lambda x: x.sum(), argnums=1)(X), "1 positional"),
        (lambda: irc.grad(lambda x: x if x > 0 else -x)(1.0), "@irc.function"),
        (lambda: irc.vjp(F.sin, X)[1](np.ones(2)), r"shape \(2,\), but needs \(3,\)"),
        (lambda: F.sin(X, X.copy()), "takes 1 operands"),
        (lambda: irc.jvp(F.sin, X, X), "as tuples"),
        (lambda: irc.vmap(F.add)(X, np.ones(2)), "one size"),
        (lambda: irc.vmap(F.sin, out_axes=None)(X), "depends on a mapped"),
        (lambda: irc.vmap(lambda x: x[x > 0])(np.eye(2)), "depends on each example"),
        (lambda: irc.grad(F.sin, rules="nowhere")(1.0), "nowhere"),
    ],
)
def test_refusals_say_what_to_do(call, message):
    with pytest.raises(irc.Error, match=message):
        call()


def test_vmap_axes(run):
    a, b = np.arange(6.0).reshape(2, 3), np.arange(2.0)
    f = irc.vmap(
        lambda p, s: {"y": p["a"] * p["b"] + s, "s": s},
        ({"a": 1, "b": None}, None),
        {"y": 1, "s": None},
    )
    out = run(f, {"a": a, "b": b}, np.array(1.0))
    assert_allclose(out["y"], a * b[:, None] + 1)
    assert out["s"].shape == ()
    assert_allclose(run(irc.vmap(irc.vmap(F.multiply, (None, 0)), (0, None)), b, X), np.outer(b, X))


@pytest.fixture(scope="module")
def cube():
    @irc.operator("TestCube")
    def cube(x, *, scale: float = 1.0):
        return scale * x**3, x * x

    return cube


def export(tmp_path, source):
    from click.testing import CliRunner

    from irc.cli import cli

    (tmp_path / "defs").mkdir()
    (tmp_path / "defs" / "rules.py").write_text("from irc import bprops, bprop_getters\n" + source)
    words = ["export", "--defs", str(tmp_path / "defs"), "--out", str(tmp_path / "out")]
    assert CliRunner().invoke(cli, words).exit_code == 0
    return tmp_path / "out"


def test_a_users_operator_without_a_rule(cube, run):
    f = irc.vmap(irc.grad(irc.grad(lambda x: cube(x, scale=2)[0])))
    assert_allclose(run(f, X), 12 * X)


def test_a_users_rule_is_used_under_every_transform(cube, tmp_path):
    rules = export(
        tmp_path,
        '@bprop_getters.register("TestCube")\n'
        "def get(self):\n    return lambda x, out, dout: (self.scale * 7 * dout[0],)\n",
    )
    first = lambda x: P.TestCube(scale=2)(x)[0]  # noqa: E731
    assert_allclose(irc.vmap(irc.grad(first, rules=rules))(X), 14)
    assert_allclose(irc.grad(lambda x: irc.vmap(first)(x).sum(), rules=rules)(X), 14)
    assert_allclose(irc.jvp(first, (X,), (X,), rules=rules)[1], 14 * X)
    # The rule ignores the second output, whose cotangent goes through the composition.
    assert_allclose(irc.grad(lambda x: sum(cube(x)).sum(), rules=rules)(X), 7 + 2 * X)


def test_an_operator_may_close_over_a_traced_value():
    def f(x):
        return irc.operator("TestClosure")(lambda y: y * x)(x).sum()

    assert_allclose(irc.grad(f)(X), 2 * X)


def test_replacing_a_rule_file_changes_the_gradient(tmp_path):
    target = tmp_path / "Sin_bprop.mindir"
    for name, expected in (("Sin", np.cos(1)), ("Cos", -np.sin(1)), ("Neg", -1)):
        shutil.copy(library_folder("generated") / f"{name}_bprop.mindir", target)
        assert_allclose(irc.grad(P.Sin(), rules=tmp_path)(1.0), expected)


def test_a_rule_with_a_wrong_shape_is_refused(tmp_path):
    rules = export(
        tmp_path, '@bprops.register("Sin")\ndef b(x, out, dout):\n    return (dout[:1],)\n'
    )
    with pytest.raises(irc.Error, match=r"Sin_bprop.mindir: the gradient of input 0 has the shape"):
        irc.grad(lambda x: F.sin(x).sum(), rules=rules)(X)


def test_stop_gradient(run):
    f = lambda x: (x * irc.stop_gradient(x)).sum()  # noqa: E731
    assert_allclose(run(irc.grad(f), X), X)
    assert_allclose(run(irc.hessian(f), X), 0)
    assert_allclose(run(irc.grad(lambda x: irc.vmap(f)(x).sum()), X), X)


def test_only_what_is_needed_is_computed():
    x = np.ones(100, "float32")
    model = irc.to_onnx(irc.grad(lambda x, y: (x**y).sum()), x, x)
    assert "Log" not in {node.op_type for node in model.graph.node}
    model = irc.to_onnx(lambda x, t: irc.jvp(lambda x: F.exp(x) + 1, (x,), (t,))[1], x, x)
    assert [node.op_type for node in model.graph.node if node.op_type != "Identity"] == [
        "Exp",
        "Mul",
    ]


def test_unknown_sizes_that_broadcast():
    f = irc.grad(lambda x, y: ((x + y) ** 2).sum(), argnums=(0, 1))
    model = irc.to_onnx(f, irc.Spec("float32", ["N", 2]), irc.Spec("float32", ["M", 2]))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    rng = np.random.default_rng(0)
    for n, m in ((4, 4), (4, 1), (1, 4), (0, 1)):
        x, y = rng.random((n, 2), "float32"), rng.random((m, 2), "float32")
        got = session.run(
            None, dict(zip([i.name for i in session.get_inputs()], (x, y), strict=True))
        )
        for gradient, size in zip(got, (n, m), strict=True):
            expected = 2 * (x + y)
            expected = expected.sum(0, keepdims=True) if size == 1 else expected
            assert_allclose(gradient, expected, rtol=1e-6, strict=True)


def test_a_size_that_depends_on_data(run):
    assert_allclose(run(irc.grad(lambda x: (x[x > 0] ** 2).mean()), X), [0.5, 0, 2])
    assert_allclose(irc.vjp(lambda x: x[x > 0], X)[1](np.array([1.0, 2]))[0], [1, 0, 2])


def test_a_saved_gradient_loads_and_differentiates(tmp_path):
    irc.save(irc.grad(lambda x: (x**3).sum()), tmp_path / "g.mindir", X)
    loaded = irc.load(tmp_path / "g.mindir")
    assert_allclose(irc.grad(lambda x: loaded(x).sum())(X), 6 * X)
