"""Rule sources that import `mindspore`, and files for its loader."""

import importlib
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import irc
from irc import ops as P
from irc.cli import cli
from irc.mindir.mind_ir_pb2 import ModelProto
from tools.fetch_mindspore_rules import fetch_sources

HEAD = """\
import mindspore as ms
import mindspore.numpy as mnp
from mindspore import Tensor, context
from mindspore.common import dtype as mstype
from mindspore.ops import functional as F, operations as P
from mindspore.ops._grad.grad_base import bprop_getters, bprops
from mindspore.ops.composite.multitype_ops.zeros_like_impl import zeros_like
from mindspore.ops.operations import _grad_ops as G
from mindspore.ops.primitive import Primitive, constexpr, prim_attr_register
"""
X = np.arange(6, dtype="float32").reshape(2, 3)


@pytest.fixture
def export(tmp_path):
    def run(source, *options, status=0, head=HEAD):
        (tmp_path / "defs").mkdir(exist_ok=True)
        (tmp_path / "defs" / "rules.py").write_text(head + source)
        words = ["export", "--defs", tmp_path / "defs", "--out", tmp_path / "out", *options]
        result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


def tanh_rule(*lines, before=""):
    body = "".join(f"        {line}\n" for line in lines)
    return (
        f"{before}\n@bprop_getters.register(P.Tanh)\ndef get(self):\n"
        f"    def bprop(x, out, dout):\n{body}    return bprop\n"
    )


def gradient(tmp_path, x=X):
    return irc.load(tmp_path / "out" / "Tanh_bprop.mindir").bind(P.Tanh())(x, x, x)[0]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("F.reduce_sum(x, ())", X.sum()),  # irc's own F.reduce_sum would sum nothing
        ("P.ReduceSum(keep_dims=True)(x, 1)", X.sum(1, keepdims=True)),
        ("mnp.where(x, x, 9.0)", np.where(X, X, 9)),
        ("mnp.arange(1, 6, 2, mstype.float32)", np.float32([1, 3, 5])),
        ("F.cast(Tensor([1, 2], ms.int32), F.dtype(x))", np.float32([1, 2])),
        ("F.reshape(x, F.reduced_shape((6, 5), 1))", X.reshape(6, 1)),
        ("x.view(3, 2)", X.reshape(3, 2)),
        ("ms.ops.concat((x, zeros_like(x)), 1)", np.hstack([X, 0 * X])),
        ("G.TanhGrad()(out, dout)", X * (1 - X * X)),
        ("P.Mul().add_prim_attr('fusion', 2)(x, x)", X * X),
        ("x + F.broadcast_gradient_args((2, 1), (2, 3))[0][0]", X + 1),
        ("dout if F.is_sequence_value_unknown(x.shape) else -x", -X),
    ],
)
def test_names_keep_their_meaning(export, tmp_path, expression, expected):
    export(tanh_rule(f"return ({expression},)"))
    np.testing.assert_allclose(gradient(tmp_path), expected, strict=True)


def test_the_stand_ins_shadow_nothing(export, tmp_path, monkeypatch):
    (tmp_path / "site" / "mindspore").mkdir(parents=True)
    (tmp_path / "site" / "mindspore" / "__init__.py").write_text("REAL = True")
    monkeypatch.syspath_prepend(tmp_path / "site")
    export(tanh_rule("return (dout,)"))
    assert not [name for name in sys.modules if name.partition(".")[0] == "mindspore"]
    assert importlib.import_module("mindspore").REAL
    export(tanh_rule("return (2 * dout,)"))
    assert sys.modules.pop("mindspore").REAL


@pytest.mark.parametrize(("device", "factor"), [("CPU", 1), ("ascend", 2)])
def test_context_reports_the_device_target(export, tmp_path, device, factor):
    source = tanh_rule("return (2 * x if context.get_context('device_target') == 'Ascend' else x,)")
    export(source, "--device-target", "GPU")
    export(source, "--device-target", device)
    np.testing.assert_array_equal(gradient(tmp_path), factor * X)


def test_a_later_registration_wins_with_a_note(export, tmp_path):
    said = export(tanh_rule("return (x,)") + tanh_rule("return (-x,)"))
    assert "this rule of Tanh replaces" in said
    np.testing.assert_array_equal(gradient(tmp_path), -X)


def test_a_value_that_only_untaken_branches_read_is_not_computed(export, tmp_path):
    export(
        tanh_rule(
            "depth = x.shape[2] + 1",
            "other = x.shape[3] if x.ndim > 3 else x.shape[2]",
            "if x.ndim == 3:\n            return (x * depth,)",
            "if x.ndim == 4:\n            return (x * depth * other,)",
            "return (x,)",
        )
    )
    np.testing.assert_array_equal(gradient(tmp_path), X)
    np.testing.assert_array_equal(gradient(tmp_path, X[..., None]), 2 * X[..., None])
    np.testing.assert_array_equal(gradient(tmp_path, X[None, None]), 9 * X[None, None])


def test_a_teams_own_primitive_gets_a_file(export, tmp_path):
    export(
        "class Scale(Primitive):\n    @prim_attr_register\n    def __init__(self, k=1):\n"
        "        self.init_prim_io_names(inputs=['x'], outputs=['y'])\n"
        "@constexpr(check=False)\ndef twice(k):\n    return 2 * k\n"
        "@bprop_getters.register(Scale)\ndef get(self):\n"
        "    return lambda x, out, dout: (dout * twice(self.k),)\n"
    )
    assert irc.load(tmp_path / "out" / "Scale_bprop.mindir").bind(k=3)(1.0, 1.0, 1.0) == (6,)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import mindspore.dataset", "no stand-in for mindspore.dataset"),
        ("P.Frobnicate()", "no stand-in for mindspore.ops.operations.Frobnicate"),
        (tanh_rule("return (P.ReduceSum().add_prim_attr('keep_dims', True)(x),)"), "constructor"),
    ],
)
def test_what_has_no_stand_in_is_named(export, source, said):
    output = export(source, status=2)
    assert said in output and "rules.py:" in output


def test_a_file_for_mindspore_has_its_fields_and_class_paths(export, tmp_path):
    export(tanh_rule("return (7 * G.TanhGrad()(out, dout),)"), "--target", "mindspore")
    data = (tmp_path / "out" / "Tanh_bprop.mindir").read_bytes()
    graph = ModelProto.FromString(data).graph
    assert (graph.bprop_filepath, len(graph.bprop_hash)) == ("/grad_nn_ops.py", 64)
    assert b"ClassType::mindspore.ops.operations._grad_ops.TanhGrad" in data
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["Tanh_bprop.mindir"]
    np.testing.assert_allclose(gradient(tmp_path), 7 * X * (1 - X * X))


@pytest.mark.parametrize(
    ("name", "expression", "said"),
    [
        ("Tanh", "F.operator_vjp(P.Tanh(), (x,), dout)[0]", "needs F.operator_vjp"),
        ("Tanh", "P.MatrixExpGrad()(x, dout)", "needs the operator MatrixExpGrad"),
        ("Mine", "dout", "no Python rule for Mine"),
    ],
)
def test_what_mindspore_lacks_is_refused_by_name(export, name, expression, said):
    source = f"@bprops.register('{name}')\ndef bprop(x, out, dout):\n    return ({expression},)"
    head = "from irc import bprops, functional as F, ops as P\n"
    assert said in export(source, "--target", "mindspore", status=2, head=head)


def exported_sources(out, *options):
    words = ["export", "--defs", fetch_sources(), "--out", out, "--keep-going", *options]
    done = subprocess.run([sys.executable, "-m", "irc", *map(str, words)], capture_output=True)
    assert done.returncode in (0, 2), done.stderr
    return {path.name: path.read_bytes() for path in out.glob("*_bprop.mindir")}


@pytest.mark.slow
def test_regenerated_files_have_the_fields_of_the_released_ones(tmp_path, mindspore_rules):
    files = exported_sources(tmp_path / "one", "--target", "mindspore")
    assert files == exported_sources(tmp_path / "two", "--target", "mindspore")

    def fields(data):
        graph = ModelProto.FromString(data).graph
        return graph.bprop_filepath, graph.bprop_hash

    released = {path.name: fields(path.read_bytes()) for path in mindspore_rules.iterdir()}
    same = [name for name in released if name in files and fields(files[name]) == released[name]]
    assert len(same) >= 140
