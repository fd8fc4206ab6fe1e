import math
import subprocess
import sys

import numpy as np
import pytest
from google.protobuf import descriptor_pool
from hypothesis import given, settings

import irc
from irc.commands.diff import compare
from irc.ir.nodes import ArrayType, Builtin, Const, Graph, Module, Prim, constant_key
from irc.ir.order import Order
from irc.ir.text import parse, to_text
from irc.mindir import mind_ir_pb2
from irc.mindir.mind_ir_pb2 import AttributeProto, ModelProto
from irc.mindir.reader import from_bytes, read
from irc.mindir.writer import to_bytes, write
from tests.mindir.samples import (
    DATA,
    MINDSPORE_MODELS,
    MODEL,
    RULE,
    constants,
    graphs_of,
    message_of,
)


def returning(value):
    return Module(Graph(output=Const(value)))


def stored(value):
    return ModelProto.FromString(to_bytes(returning(value))).graph.node[0].attribute[0]


def operators(module):
    order = Order(module.entry)
    callees = (node.callee for graph in order.graphs for node in order.nodes[graph])
    return {c.value.name: c.value for c in callees if isinstance(getattr(c, "value", 0), Prim)}


@settings(max_examples=150, derandomize=True, deadline=None)
@given(constants)
def test_a_constant_keeps_its_type_and_bits(value):
    result = from_bytes(to_bytes(returning(value))).entry.output.value
    assert constant_key(result) == constant_key(value)


@pytest.mark.parametrize(
    ("value", "kind"),
    [(0.5, "FLOAT"), (-0.0, "FLOAT"), (math.inf, "FLOAT"), (0.1, "DOUBLE"), (1e300, "DOUBLE")],
)
def test_a_float_is_double_only_when_float32_cannot_hold_it(value, kind):
    assert AttributeProto.AttributeType.Name(stored(value).type) == kind


def test_elements_use_the_plural_fields_and_dtypes_have_no_data():
    number, text = stored((3, "a")).values
    assert (list(number.ints), number.HasField("i"), list(text.strings)) == ([3], False, [b"a"])
    dtype, empty = stored(np.dtype("float64")).tensors[0], stored(np.zeros(0)).tensors[0]
    assert (dtype.data_type, dtype.HasField("raw_data")) == (17, False)
    assert (empty.data_type, empty.HasField("raw_data")) == (11, True)


def test_byte_order_and_layout_do_not_reach_the_file():
    array = np.arange(6, dtype="<f4").reshape(2, 3)
    assert to_bytes(returning(np.asfortranarray(array.astype(">f4")))) == to_bytes(returning(array))


@pytest.mark.parametrize("value", [2**64, np.array(["a"]), {"a": 1}])
def test_a_constant_that_the_format_cannot_hold_is_refused(value):
    with pytest.raises(irc.Error):
        to_bytes(returning(value))


def test_a_rule_comes_back_as_it_was():
    assert to_text(from_bytes(to_bytes(parse(RULE)))) == RULE


def test_a_rule_s_bytes_ignore_labels_dead_nodes_and_listing_order():
    other = parse(RULE.replace("dout", "dy").replace("  mul1 =", "  dead = x + 1\n  mul1 ="))
    for graph in Order(other.entry).graphs:
        graph.name = "renamed"
        graph.nodes.reverse()
    assert to_bytes(other) == to_bytes(parse(RULE))


def test_the_hash_follows_the_graph_alone():
    texts = [RULE, RULE.replace("rule Scale", "rule Other"), RULE.replace("0.1", "0.2")]
    same, renamed, edited = (message_of(text).graph.bprop_hash for text in texts)
    assert same == renamed != edited


@pytest.mark.parametrize("text", [RULE, MODEL, "fn(x) { return MatMul{...}(x, x, True, False) }"])
def test_no_field_is_newer_than_mindspore_2_0(text):
    newer = {"user_info", "prim_type", "graph_holder", "parallel", "functor"}
    messages = [message_of(text)]
    for message in messages:
        for field, value in message.ListFields():
            assert field.name not in newer
            if field.message_type:
                messages += [value] if hasattr(value, "ListFields") else list(value)
    assert len(messages) > 5


def test_a_written_model_meets_mindspore_s_demands():
    model = message_of(MODEL)
    assert model.producer_name and model.model_version and model.graph.name
    assert model.mind_ir_version == 1
    assert list(model.graph.input[0].tensor[0].dims) == [-1, 2]
    assert all(weight.raw_data for weight in model.graph.parameter)
    functions = {graph.name for graph in model.functions}
    for graph in graphs_of(model):  # nodes in dependency order, and nothing captured
        known = functions | {item.name for item in [*graph.input, *graph.parameter]}
        for node in graph.node:
            assert set(node.input) <= known
            known.add(node.output[0])


def test_a_model_keeps_its_interface_and_passes_captures_through_partial():
    module = from_bytes(to_bytes(parse(MODEL)))
    assert not module.is_rule and module.metadata == {"purpose": "a test"}
    assert module.entry.params[0].type == ArrayType(np.dtype("float32"), ("batch", 2))
    text = to_text(module)
    assert "Partial(then1, matmul1, $fc.bias)" in text
    assert 'BiasAdd{format="NCHW"}(a1, a2)' in text


def test_a_recursive_closure_passes_its_captures_on():
    source = "fn(x, n) { fn loop(i) { return Switch(i < n, Partial(loop, i + 1), fn() { return x })() }; return loop(0) }"  # noqa: E501
    expected = """fn(x, n) {
        fn loop(n, x, i) {
          return Switch(i < n, Partial(loop, n, x, i + 1), Partial(fn(x) { return x }, x))()
        }
        return loop(n, x, 0) }"""
    assert not compare(from_bytes(to_bytes(parse(source))), parse(expected))


@pytest.mark.parametrize("path", MINDSPORE_MODELS, ids=lambda path: path.stem)
def test_mindspore_s_models_round_trip(path):
    module = read(path)
    assert (module.is_rule, module.producer) == (False, "MindSpore")
    assert all(param.name.isidentifier() for param in module.entry.params)
    # A network that both versions exported has the same weights in each.
    (record, *_) = path.parent.glob(path.stem.rpartition("-")[0] + "-ms*.npz")
    recorded = [key for key in np.load(record) if key.startswith("grad:")]
    assert {key.rpartition(":")[2] for key in recorded} <= {w.name for w in module.weights}
    assert to_text(from_bytes(to_bytes(module))) == to_text(module)


def test_settings_are_attributes_in_2_0_and_trail_in_2_10():
    old, new = (read(DATA / f"dynamic_batch-ms{version}.mindir") for version in ("2.0", "2.10"))
    assert old.entry.params[0].type.shape[0] is None
    assert operators(old)["MatMul"].attributes["transpose_b"] is True
    assert (operators(old)["MatMul"].settings_trail, operators(new)["MatMul"].settings_trail) == (
        False,
        True,
    )
    assert not any(p.HasField("prim_type") for p in ModelProto.FromString(to_bytes(new)).primitives)


def test_bare_operators_several_outputs_and_typed_data_are_read():
    model = ModelProto(producer_name="other")
    model.graph.name = "g"
    model.graph.input.add(name="input:0").tensor.add(data_type=1, dims=[-2])
    model.graph.parameter.add(name="w", data_type=1, dims=[2], float_data=[1, 2])
    node = model.graph.node.add(input=["input:0", "w"], output=["y"], op_type="Frob")
    node.attribute.add(name="axis", type=AttributeProto.INT64, i=1)
    node.attribute.add(name="shape", type=AttributeProto.TENSORS).tensors.add(data_type=1, dims=[2])
    model.graph.output.add(name="y")
    model.graph.output.add(name="w")
    assert to_text(from_bytes(model.SerializeToString())).splitlines()[1:4] == [
        "weight $w = float32[2](1.0, 2.0)",
        "fn(`input:0`: float32[...]) {",
        "  return (Frob{axis=1}(`input:0`, $w), $w)",
    ]


def test_large_weights_go_to_an_aligned_data_file(tmp_path):
    write(parse(MODEL), tmp_path / "net.mindir", inline_bytes=8)
    (data,) = (tmp_path / "net_variables").iterdir()
    weights = ModelProto.FromString((tmp_path / "net.mindir").read_bytes()).graph.parameter
    assert [(w.external_data.offset, w.raw_data) for w in weights] == [(64, b""), (128, b"")]
    assert data.read_bytes()[0] == 1
    assert to_bytes(read(tmp_path / "net.mindir")) == to_bytes(parse(MODEL))


def test_a_long_chain_needs_no_recursion():
    graph = Graph()
    for _ in range(3 * sys.getrecursionlimit()):
        graph.output = graph.apply(Builtin("negative"), graph.output)
    data = to_bytes(Module(graph))
    assert to_bytes(parse(to_text(from_bytes(data)))) == data


def test_the_schema_stays_out_of_the_default_pool():
    assert mind_ir_pb2.ModelProto.DESCRIPTOR.full_name == "mind_ir.ModelProto"
    with pytest.raises(KeyError):
        descriptor_pool.Default().FindMessageTypeByName("mind_ir.ModelProto")


def test_reading_imports_neither_onnx_nor_what_a_file_names(tmp_path):
    text = "fn() { return resolve(namespace.this, symbol.s)(P.`antigravity.fly`()) }"
    write(parse(text), tmp_path / "f.mindir")
    script = (
        "import sys; from irc.commands.show.reading import read_any; read_any(sys.argv[1]); "
        "sys.exit(bool({'onnx', 'this', 'antigravity'} & set(sys.modules)))"
    )
    root = DATA.parents[2]
    assert (
        subprocess.run([sys.executable, "-c", script, tmp_path / "f.mindir"], cwd=root).returncode
        == 0
    )


@pytest.mark.slow
def test_the_generated_module_matches_the_schema():
    pytest.importorskip("grpc_tools")
    from tools.generate_proto import TARGET, render

    assert TARGET.read_text() == render()


@pytest.mark.slow
def test_all_of_mindspore_s_rules_round_trip(mindspore_rules):
    modules = {path.name: read(path) for path in mindspore_rules.glob("*.mindir")}
    assert len(modules) == 147
    selfless = {module.operator for module in modules.values() if not module.takes_self}
    assert selfless == {"Depend", "Load", "Switch", "TupleGetItem"}
    for name, module in modules.items():
        assert module.is_rule and name == f"{module.operator}_bprop.mindir"
        assert not compare(module, from_bytes(to_bytes(module)))
        assert not compare(module, parse(to_text(module)))
