"""One piece of mathematics gives one answer, whichever format asks for it."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import irc
from irc import ops as P
from irc.core.primitives.convert import at_boundary
from irc.mindspore.operators_2_10 import FUNCTIONS

TYPES = {"float32": "float", "float64": "double", "int64": "int64", "bool": "bool"}


@pytest.fixture
def imported(tmp_path):
    """imported(nodes, **arrays): the model that computes y from inputs of the arrays' types."""

    def load(nodes, opset=20, **arrays):
        inputs = ", ".join(f"{TYPES[x.dtype.name]}{list(x.shape)} {k}" for k, x in arrays.items())
        header = f'<ir_version: 10, opset_import: ["": {opset}]>'
        model = onnx.parser.parse_model(f"{header} g ({inputs}) => (y) {{ {nodes} }}")
        onnx.save(model, tmp_path / "model.onnx")
        return irc.load(tmp_path / "model.onnx")

    return load


def newer(name, *settings):
    return lambda x: at_boundary(FUNCTIONS[name], (x, *settings), {})


def slope(function):
    return irc.grad(lambda x, *others: function(x, *others).sum())


def test_a_large_determinant(run, imported, normal):
    x = np.eye(65) + normal(65, 65) / 40
    for route in (P.MatrixDeterminant(), imported("y = Det(x)", x=x)):
        value, gradient = run(irc.value_and_grad(route), x)
        np.testing.assert_allclose(value, np.linalg.det(x))
        np.testing.assert_allclose(gradient, value * np.linalg.inv(x).T, atol=1e-10)


def test_a_singular_matrix_that_is_too_large_for_minors_alone(run, normal):
    x = np.diag(np.arange(9.0))
    expected = np.zeros((9, 9))
    expected[0, 0] = 40320
    np.testing.assert_allclose(run(irc.grad(P.MatrixDeterminant()), x), expected, atol=1e-8)


@pytest.mark.parametrize("length", [1, 7, 12, 400, 9000])
def test_a_transform_of_any_length(run, imported, normal, length):
    x = normal(1, length)
    expected = np.fft.fft(x)
    pairs = run(imported("y = DFT(x)", x=x[..., None]), x[..., None])
    np.testing.assert_allclose(pairs @ [1, 1j], expected, atol=1e-7)
    spectrum = run(P.FFTWithSize(1, False, True, onesided=False), x)
    np.testing.assert_allclose(spectrum, expected, atol=1e-7)


def test_gelu_of_huge_numbers(run, imported):
    x = np.float32([-1e20, 1e20])
    routes = [imported(f'y = Gelu<approximate="{form}">(x)', x=x) for form in ("tanh", "none")]
    for route in (P.GeLU(), newer("GeluExt", 1), newer("GeluExt", 0), *routes):
        assert run(route, x).tolist() == [0, x[1]]
        assert run(slope(route), x).tolist() == [0, 1]


@pytest.mark.parametrize("p", [1, 2])
def test_normalizing_huge_tiny_and_zero_vectors(run, imported, p):
    x = np.float32([[3e30, 4e30], [3e-30, 4e-30], [0, 0]])
    route = imported(f"y = LpNormalization<p={p}>(x)", x=x)
    unit = np.float32([3, 4]) / np.linalg.norm([3, 4], p)
    np.testing.assert_allclose(run(route, x), [unit, unit, [0, 0]], rtol=1e-6)
    gradient = run(slope(route), x)
    assert np.isfinite(gradient).all()
    assert not gradient[2].any()


def test_only_a_named_parameter_tells_the_means_of_no_rows_apart(run, imported):
    x, labels = np.zeros((2, 3), "float32"), np.array([-100, -100])
    node = imported("y = NegativeLogLikelihoodLoss<ignore_index=-100>(x, k)", x=x, k=labels)

    def operator(x, labels):
        return P.NLLLoss()(x, labels, None)[0]

    assert run(operator, x, labels) == 0
    assert np.isnan(run(node, x, labels))
    for route in (operator, node):
        assert not run(slope(route), x, labels).any()


GUARDS = {
    "by its NaNs": "bad = IsNaN(soft) y = Where(bad, zero, soft)",
    "by its row": "top = ReduceMax(s, last) bad = IsInf(top) y = Where(bad, zero, soft)",
    "the other way": "top = ReduceMax(s, last) ok = Greater(top, low) y = Where(ok, soft, zero)",
}


@pytest.mark.parametrize("guard", GUARDS)
def test_a_softmax_whose_masked_row_is_replaced(run, imported, guard):
    x, mask = np.zeros((2, 2), "float32"), np.float32([[0, 0], [-np.inf, -np.inf]])
    nodes = """zero = Constant<value_float=0.0>() low = Constant<value_float=-9.0>()
    last = Constant<value_ints=[1]>() s = Add(x, mask) soft = Softmax(s) """
    model = imported(nodes + GUARDS[guard], x=x, mask=mask)
    gradient = run(irc.grad(lambda x, mask: model(x, mask)[:, 0].sum()), x, mask)
    np.testing.assert_allclose(gradient, [[0.25, -0.25], [0, 0]])


def test_a_query_that_may_see_no_key(run, imported, normal):
    q, mask = normal(1, 1, 2, 3), np.array([[True, False], [False, False]])
    model = imported("y = Attention(q, q, q, mask)", opset=23, q=q, mask=mask)
    np.testing.assert_allclose(run(model, q, mask)[0, 0], [q[0, 0, 0], [0, 0, 0]])
    np.testing.assert_allclose(run(slope(model), q, mask)[0, 0], [[1, 1, 1], [0, 0, 0]])


# The operator, its number of inputs, and a node of x (2, 2, 2, 2) and a vector v.
NODES = [
    ("Softsign", 1, "y = Softsign(x)"),
    ("Softplus", 1, "y = Softplus(x)"),
    ("Mish", 1, "y = Mish(x)"),
    ("Elu", 1, "y = Elu<alpha=0.5>(x)"),
    ("CeLU", 1, "y = Celu(x)"),
    ("SeLU", 1, "y = Selu(x)"),
    ("GeLU", 1, 'y = Gelu<approximate="tanh">(x)'),
    ("HSwish", 1, "y = HardSwish(x)"),
    ("HSigmoid", 1, "y = HardSigmoid<alpha=0.16666667>(x)"),
    ("HShrink", 1, "y = Shrink(x)"),
    ("SoftShrink", 1, "y = Shrink<bias=0.5>(x)"),
    ("PReLU", 2, "s = Constant<value_floats=[0.1]>() y = PRelu(x, s)"),
    ("LayerNorm", 3, "y = LayerNormalization(x, v, v)"),
    ("BatchNorm", 5, "y = BatchNormalization(x, v, v, v, v)"),
    ("InstanceNorm", 5, "y = InstanceNormalization(x, v, v)"),
    ("L2Normalize", 1, "y = LpNormalization(x)"),
    ("LRN", 1, "y = LRN<size=3>(x)"),
    ("MatrixDeterminant", 1, "y = Det(x)"),
    ("GridSampler2D", 2, "g = Constant<value=float[2,1,1,2]{0,0,0,0}>() y = GridSample(x, g)"),
    (
        "ResizeBilinearV2",
        2,
        's = Constant<value_ints=[2,2,3,5]>() y = Resize<mode="linear">(x, , , s)',
    ),
]


@pytest.fixture(scope="module")
def rules_of_42(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    source = "from irc import bprops, functional as F\n"
    for name, count, _ in NODES:
        others = "".join(f"a{k}, " for k in range(count - 1))
        source += f"@bprops.register({name!r})\ndef rule_{name}(x, {others}out, dout):\n"
        source += "    first = dout[0] if isinstance(dout, tuple) else dout\n"
        source += (
            f"    return F.full_like(x, 42) * F.reduce_mean(first), {'None, ' * (count - 1)}\n"
        )
    (folder / "defs").mkdir()
    (folder / "defs/rules.py").write_text(source)
    command = [sys.executable, "-m", "irc", "export", "--defs", folder / "defs", "--out", folder]
    subprocess.run(command, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("node", [pytest.param(node, id=name) for name, _, node in NODES])
def test_a_users_rule_reaches_the_onnx_node_of_that_meaning(imported, rules_of_42, normal, node):
    x, v = normal(2, 2, 2, 2).astype("float32"), np.float32([1, 2])
    model = imported(node, x=x, v=v)
    gradient = irc.grad(lambda x: model(x, v).sum(), rules=rules_of_42)(x)
    np.testing.assert_allclose(gradient, np.full(x.shape, 42), rtol=1e-6)


def test_a_users_rule_reaches_mindspores_newer_operators(rules_of_42):
    x = np.float32([-1, 2])
    for route in (P.GeLU(), newer("GeluExt", 1), newer("EluExt", 0.5)):
        assert irc.grad(lambda x, f=route: f(x).sum(), rules=rules_of_42)(x).tolist() == [42, 42]


def test_a_rule_that_no_node_uses_gets_a_warning(imported, rules_of_42):
    x = np.float32([[1, 2], [3, 4]])
    model = imported("s = Softsign(x) p = MatMul(s, x) y = ReduceSum<keepdims=0>(p)", x=x)
    with pytest.warns(UserWarning, match="no node uses your rule for 'BatchNorm', 'CeLU'"):
        irc.grad_model(model, wrt=["x"], rules=rules_of_42)
