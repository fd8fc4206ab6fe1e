"""MindSpore 2.0.0's own rule files run and lower, mistakes included."""

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_equal

import irc
from irc import core
from irc import ops as P
from irc.cli import cli
from irc.ops.samples import samples_of
from irc.support import tree

pytestmark = pytest.mark.slow
X, Y = np.arange(6, dtype="float32").reshape(2, 3), np.ones(2, "float32")


def arrays(values):
    return [v for v in tree.leaves(values) if core.is_array(v)]


def is_float(x):
    return core.is_array(x) and x.dtype.kind == "f"


def test_every_file_runs_alike_on_both_back_ends(mindspore_rules):
    paths = sorted(mindspore_rules.glob("*_bprop.mindir"))
    assert len(paths) == 147
    for path in paths:
        name = path.name.removesuffix("_bprop.mindir")
        sample = samples_of(name)[0]
        leaves, structure = tree.flatten(sample.arguments("float32"))

        def gradients(*floats, name=name, path=path, sample=sample, parts=(leaves, structure)):
            given = iter(floats)
            args = tree.unflatten(parts[1], [next(given) if is_float(x) else x for x in parts[0]])
            op = getattr(P, name)(**sample.attributes)
            out = op(*args)
            dout = tree.map_leaves(lambda y: y * 0.5 + 1 if is_float(y) else y, out)
            return arrays(irc.load(path).bind(op)(*args, out, dout))

        floats = list(filter(is_float, leaves))
        expected = gradients(*floats)
        lowered = irc.compile(gradients)(*floats) if expected else []
        for got, want in zip(lowered, expected, strict=True):
            assert_allclose(got, np.asarray(want), rtol=1e-3, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(
    ("name", "inputs", "dout", "expected"),
    [
        ("Broadcast", [(X,)], (2 * X,), [(2 * X,)]),
        ("Depend", [X, Y], 2 * X, [2 * X, 0 * Y]),
        ("Load", [X, None], 2 * X, [2 * X, None]),
        ("DropoutGenMask", [(2, 3), 0.5], np.ones(16, "uint8"), [(0, 0), 0]),
        ("Switch", [True, X, X], 2 * X, [False, 2 * X, 0 * X]),
        ("Switch", [False, X, X], 2 * X, [False, 0 * X, 2 * X]),
        ("TransShape", [X, (3, 2)], 2 * X.reshape(3, 2), [2 * X, (0, 0)]),
        ("TupleGetItem", [(X, Y), 1], 2 * Y, [(0 * X, 2 * Y), 0]),
    ],
)
def test_files_with_no_recorded_case(mindspore_rules, name, inputs, dout, expected):
    op = getattr(P, name)(**samples_of(name)[0].attributes)
    rule = irc.load(mindspore_rules / f"{name}_bprop.mindir").bind(op)
    assert_equal(rule(*inputs, op(*inputs), dout), tuple(expected))


def test_the_transducer_rule_ignores_dout(mindspore_rules):
    sample = samples_of("RNNTLoss")[0]
    op, (acts, *rest) = P.RNNTLoss(**sample.attributes), sample.arguments()
    out = op(acts, *rest)
    rule = irc.load(mindspore_rules / "RNNTLoss_bprop.mindir").bind(op)
    got = rule(acts, *rest, out, (5 * out[0], out[1]))[0]
    assert_allclose(got, irc.grad(lambda acts: op(acts, *rest)[0].sum())(acts), atol=1e-9)


def test_verify_finds_their_mistakes(mindspore_rules):
    words = ["verify", "--rules", str(mindspore_rules), "--op", "SeLU", "--op", "Softsign"]
    result = CliRunner().invoke(cli, words)
    assert result.exit_code == 1
    assert result.output.rstrip().endswith("1 failed: SeLU")


def test_their_rules_go_in_front_of_ours(mindspore_rules):
    assert_allclose(irc.grad(P.SeLU(), rules=mindspore_rules)(np.float32(-2)), -0.547, atol=1e-3)
    assert_allclose(irc.grad(P.SeLU())(np.float32(-2)), 0.238, atol=1e-3)


def test_batched_gather_takes_a_negative_axis(mindspore_rules):
    op, indices = P.Gather(batch_dims=1), np.array([[2, 2], [0, 1]], "int32")
    out = op(X, indices, -1)
    rule = irc.load(mindspore_rules / "Gather_bprop.mindir").bind(op)
    assert_equal(rule(X, indices, -1, out, np.ones_like(out))[0], [[0, 0, 2], [1, 1, 0]])
