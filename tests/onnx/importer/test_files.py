import gc
import itertools
import random
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest

import irc
from tests import paths
from tests.onnx.importer.graphs import normal, parse, write
from tools.fuzz import mutate_file
from tools.onnx_conformance import outcomes

HEAD = "(float[2] x) => (float[2] y) "
FUNCTION = ' <domain: "local", opset_import: ["": 21, "local": 1]> '
DATA = paths.DATA


def refused(path, message):
    with pytest.raises(irc.Error, match=message) as caught:
        irc.load(path)(np.ones(2, "f4"))
    assert str(caught.value).startswith(str(path))


def _chain(depth, calls):
    bodies = (f"f{k} (x) => (y) {{{calls.format(f'local.f{k + 1}')}}}" for k in range(depth))
    return FUNCTION.join(["{y = local.f0(x)}", *bodies, f"f{depth} (x) => (y) {{y = Neg(x)}}"])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{y = Neg(z)}", "'z' is used, but nothing defines it"),
        ("{y = Neg(x) y = Abs(x)}", "'y' is defined twice"),
        ("{y = Neg(z) z = Abs(y)}", "cycle"),
        ("{y = Add(x, y)}", "cycle"),
        ("{y = Add(x)}", "1 inputs, but takes at least 2"),
        ("{y = Concat(x)}", "axis is missing"),
        ("{y = Elu<alpha=1>(x)}", "must be of the type FLOAT"),
        ("{y = Relu<slope=1>(x)}", "'slope'"),
        ("{k = Constant<value_int=1>() y = Add(x, k)}", "mix float32 and int64"),
        ("{y = Cast<to=8>(x)}", "string is not supported"),
        ("{[bad] y = DepthToSpace<blocksize=2>(x)}", r"'bad' \(DepthToSpace\).*float32\[2\]"),
        ("{[a] p = Foo(x) [b] q = Foo(p) [c] y = x.Bar(q)}", r"(?s)Foo.*'a', 'b'.*x\.Bar.*'c'"),
        ("{y = local.f(x)}" + FUNCTION + "f (x) => (y) {y = local.f(x)}", "calls itself"),
        ("{k = Constant<value_ints=[4000000000]>() y = Tile(x, k)}", "FILLED_BYTES"),
        ("{k = Constant<value_ints=[99999, 99999]>() y = ConstantOfShape(k)}", "FILLED_BYTES"),
        (_chain(70, "y = {0}(x)"), "nested more than"),
        (_chain(30, "h = {0}(x) y = {0}(h)"), "expand to more than"),
    ],
    ids=lambda text: text[:30],
)
def test_a_malformed_graph(tmp_path, body, message):
    refused(write(tmp_path, HEAD + body), message)


def test_nodes_may_stand_in_any_order(tmp_path):
    for nodes in itertools.permutations(["a = Neg(x)", "b = Mul(a, x)", "y = Sub(b, a)"]):
        model = irc.load(write(tmp_path, HEAD + "{" + " ".join(nodes) + "}"))
        assert model(np.float32([2, 3])).tolist() == [-2, -6]


@pytest.mark.parametrize("collects", [True, False])
def test_loading_leaves_the_garbage_collector_as_it_was(tmp_path, collects):
    (gc.enable if collects else gc.disable)()
    try:
        irc.load(write(tmp_path, HEAD + "{y = Neg(x)}"))
        refused(write(tmp_path, HEAD + "{y = Neg(z)}"), "nothing defines it")
        assert gc.isenabled() == collects
    finally:
        gc.enable()


def test_an_endless_loop_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("irc.limits.LOOP_STEPS", 50)
    body = "g (int64 i, bool c, float[2] a) => (bool d, float[2] b) {d = Identity(c) b = Neg(a)}"
    refused(write(tmp_path, HEAD + f'{{y = Loop<body = {body}>("", "", x)}}'), "within 50 steps")


def test_an_input_of_any_rank_runs_but_has_no_gradient_model(tmp_path):
    path = write(tmp_path, "(float[] x) => (float[] y) {y = Neg(x)}")
    assert irc.load(path)(np.ones((1, 2), "f4")).tolist() == [[-1, -1]]
    with pytest.raises(irc.Error, match="'x' declares no shape"):
        irc.grad_model(path, wrt="x")


def test_unsorted_nodes_and_a_wrong_suffix_are_no_obstacle(tmp_path):
    path = write(tmp_path, HEAD + "{y = Neg(z) z = Abs(x)}", name="model.mindir")
    assert irc.load(path)(np.float32([1, -2])).tolist() == [-1, -2]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda m: setattr(m, "ir_version", 99), "format version 99 is newer"),
        (lambda m: setattr(m.opset_import[0], "version", 99), "opset 99 is newer"),
        (lambda m: m.graph.initializer[0].dims.append(2**40), "'w'.*need .* bytes, but it has 8"),
        (lambda m: m.graph.initializer[0].dims.append(-1), "impossible"),
    ],
)
def test_a_damaged_message(tmp_path, damage, message):
    model = parse(HEAD + "{y = Add(x, w)}", weights={"w": normal(2)})
    damage(model)
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    refused(tmp_path / "m.onnx", message)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "inside", "offset": "4"}, None),
        ({"location": "../outside"}, "outside the model's folder"),
        ({"location": "{folder}/outside"}, "outside the model's folder"),
        ({"location": "link"}, "outside the model's folder"),
        ({"location": "absent"}, "missing"),
        ({"location": "inside", "offset": "8"}, "has 12 bytes"),
        ({"location": "inside", "length": "x"}, "no number"),
    ],
)
def test_external_data_stays_in_the_folder(tmp_path, entries, message):
    path = tmp_path / "model" / "m.onnx"
    path.parent.mkdir()
    for data in (tmp_path / "outside", path.with_name("inside")):
        data.write_bytes(np.float32([1, 2, 3]).tobytes())
    path.with_name("link").symlink_to(tmp_path / "outside")
    model = parse(HEAD + "{y = Add(x, w)}")
    tensor = model.graph.initializer.add(name="w", dims=[2], data_type=1, data_location=1)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=value.format(folder=tmp_path))
    path.write_bytes(model.SerializeToString())
    if message:
        refused(path, message)
    else:
        assert irc.load(path)(np.ones(2, "f4")).tolist() == [3, 4]


def _fuzz(folder, seeds, count):
    """Load, run, differentiate and lower mutated models. Any other exception fails the test."""
    path, found = folder / "mutated.onnx", Counter()
    for number in range(count):
        rng = random.Random(number)
        path.write_bytes(mutate_file(rng, rng.choice(seeds), onnx.ModelProto))
        try:
            model = irc.load(path)
            specs = model.inputs.values()
            shapes = [[n if isinstance(n, int) else 3 for n in spec.shape] for spec in specs]
            if all(sum(shape) < 100 and len(shape) < 8 for shape in shapes):
                model(*(np.ones(s, spec.dtype) for s, spec in zip(shapes, specs, strict=True)))
                irc.to_onnx(irc.grad_model(model, wrt="*"))
        except irc.Error:
            found["refused"] += 1
        except Exception as error:
            raise AssertionError(f"mutation {number} crashed") from error
        else:
            found["accepted"] += 1
    assert min(found["accepted"], found["refused"]) > count / 20


@pytest.mark.parametrize("count", [150, pytest.param(3000, marks=pytest.mark.slow)])
def test_mutated_models_raise_only_irc_errors(tmp_path, monkeypatch, count):
    from tests.onnx.importer.test_operators import CASES, case_model

    monkeypatch.setattr("irc.limits.LOOP_STEPS", 100)
    cases = CASES.strip().splitlines()
    seeds = [case_model(tmp_path, case, "float")[0].read_bytes() for case in cases]
    _fuzz(tmp_path, [*seeds, (DATA / "onnx/mlp-dynamo.onnx").read_bytes()], count)


@pytest.mark.slow
@pytest.mark.parametrize("traced", [False, True])
def test_onnxs_own_node_tests_pass_or_are_known_refusals(traced):
    """The list has a case on each line, and says "traced" where only lowering it is refused."""
    results = list(outcomes(traced=traced))
    assert [result for result in results if result[1] in ("wrong", "crashed")] == []
    version, *lines = Path(__file__).with_name("refused_node_tests.txt").read_text().splitlines()
    pinned = {line.split()[0] for line in lines if traced or not line.endswith(" traced")}
    refused = {name.removeprefix("test_") for name, outcome, _ in results if outcome == "refused"}
    if version != f"onnx {onnx.__version__}":
        pytest.skip(f"the list is that of {version}; new refusals: {sorted(refused - pinned)}")
    assert refused == pinned


def test_a_reference_to_an_attribute_outside_a_function_is_not_taken_for_the_default(tmp_path):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 18]>'
        "g (float[2] x) => (float[2] y) { y = LeakyRelu <alpha = 0.5> (x) }"
    )
    model.graph.node[0].attribute[0].ref_attr_name = "slope"
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(irc.Error, match="'alpha' refers to a function's"):
        irc.load(tmp_path / "m.onnx")
