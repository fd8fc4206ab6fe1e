"""Map, HyperMap, MultitypeFuncGraph and GradOperation: as Python, compiled, and in a rule."""

import numpy as np
import pytest
from click.testing import CliRunner

import irc
from irc import functional as F
from irc import ops as P
from irc.cli import cli
from irc.support.tree import leaves
from tests.paths import DATA

X, Y = np.float32([1, 2]), np.float32([3, 5])
describe = P.MultitypeFuncGraph("describe")
describe.register("Tensor", "Number")(lambda x, n: x * n)
describe.register("Tensor", "Tensor")(lambda x, y: x + y)
describe.register(int, "String")(lambda n, text: text * n)
describe.register("None", "Tuple")(lambda _, items: len(items))
hyper_map, all_gradients = P.HyperMap(), P.GradOperation(get_all=True, sens_param=True)


def maps(x, y):
    nested = hyper_map(describe, (x, [y, (x,)]), (2, [x, (0.5,)]))
    return nested, P.Map(lambda a, b: a * b, reverse=True)((x, y), [y, 2]), P.HyperMap(F.neg)(x)


@pytest.fixture(params=[lambda f: f, irc.function], ids=["python", "compiled"])
def form(request):
    return request.param


def test_maps(form, run):
    want = (2 * X, (X + Y, (X / 2,))), (X * Y, 2 * Y), -X
    np.testing.assert_equal(run(form(maps), X, Y), want)


def test_dispatch_on_values_that_are_no_arrays(form):
    assert form(lambda: (describe(2, "ab"), describe(None, (1, 2, 3))))() == ("abab", 3)
    with pytest.raises(irc.Error, match=r"describe has no entry for the types \(Int, Int\)"):
        form(lambda: describe(1, 2))()


def test_sequences_of_other_lengths_are_refused(form):
    with pytest.raises(irc.Error, match="same lengths"):
        form(lambda: hyper_map(lambda a, b: a, (1, (2, 3)), (1, (2,))))()


def test_an_unknown_type_name_is_refused():
    with pytest.raises(irc.Error, match="did you mean 'Tensor'"):
        describe.register("Tenser")


def test_grad_operation(form, run):
    def f(x, y):
        first = P.GradOperation()(lambda a, b: (a * b, a * a))(x, y)
        return first, all_gradients(lambda a, b: a * b)(x, y, x)

    np.testing.assert_equal(run(form(f), X, Y), (Y + 2 * X, (X * Y, X * X)))


def test_grad_operation_nests_and_takes_python_floats():
    second = P.GradOperation()(P.GradOperation()(lambda x: x**3))
    assert second(2.0) == 12
    with pytest.raises(irc.Error, match="no value until run time"):
        P.GradOperation()(lambda x: x if x > 0 else -x)(2.0)


def test_the_gradients_of_weights():
    both = P.GradOperation(get_all=True, get_by_list=True)(lambda x, w: x * w, {"w": Y})
    np.testing.assert_equal(both(X), ((Y,), (X,)))
    model = irc.load(DATA / "onnx" / "mlp-dynamo.onnx")
    specs, name = model.inputs.values(), model.trainable[0]
    xs = [np.ones([n if isinstance(n, int) else 2 for n in s.shape], s.dtype) for s in specs]
    (got,) = P.GradOperation(get_by_list=True)(model, [name])(*xs)
    want = irc.grad(lambda w: sum(y.sum() for y in leaves(model(*xs, **{name: w}))))(
        model.weights[name]
    )
    np.testing.assert_allclose(got, want, rtol=1e-6)


RULE = """
from irc import bprop_getters
from irc import ops as P

scale = P.MultitypeFuncGraph("scale")

@scale.register("Tensor", "Tensor")
def by_array(x, dout):
    return P.GradOperation(sens_param=True)(lambda x: x * x)(x, dout)

@scale.register("Number", "Tensor")
def by_number(x, dout):
    return 0

@bprop_getters.register("Squares")
def get_bprop(self):
    hyper_map = P.HyperMap()
    return lambda xs, out, dout: (hyper_map(scale, xs, dout),)
"""


def test_in_an_exported_rule(tmp_path):
    (tmp_path / "defs").mkdir()
    (tmp_path / "defs" / "rules.py").write_text(RULE)
    options = ["--defs", str(tmp_path / "defs"), "--out", str(tmp_path / "out")]
    assert CliRunner().invoke(cli, ["export", *options]).exit_code == 0
    rule = irc.load(tmp_path / "out" / "Squares_bprop.mindir")
    np.testing.assert_equal(rule((X, 3), (X, X), (Y, Y)), ((2 * X * Y, 0),))
