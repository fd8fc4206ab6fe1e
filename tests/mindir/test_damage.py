"""Every kind of bad file gets exit status 2 and one line that names the file and the cause."""

import random
import subprocess
import sys

import pytest
from click.testing import CliRunner

import irc
from irc import limits
from irc.cli import cli
from irc.ir.text import parse
from irc.mindir.mind_ir_pb2 import AttributeProto, ModelProto
from irc.mindir.reader import from_bytes, read
from irc.mindir.sniff import detect_format
from irc.mindir.writer import to_bytes
from tests.mindir.samples import DATA, MODEL, RULE, message_of

GOOD = (DATA / "branchy-ms2.0.mindir").read_bytes()


def assert_refused(path, cause):
    result = CliRunner().invoke(cli, ["show", "--full", str(path)])
    assert result.exit_code == 2, result.output
    assert result.output.startswith(f"error: {path}: ") and result.output.count("\n") == 1
    assert cause in result.output


def saved(folder, model):
    path = folder / "bad.mindir"
    path.write_bytes(model if isinstance(model, bytes) else model.SerializePartialToString())
    return path


DAMAGED_BYTES = {
    "empty": b"",
    "truncated": GOOD[: len(GOOD) // 2],
    "no graph": GOOD[:25],
    "not a MindIR or ONNX file": random.Random(1).randbytes(4096),
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "line-end conversion": GOOD.replace(b"\n", b"\r\n"),
    "line ends": to_bytes(parse(MODEL.replace("a test", "a\\r\\nb"))).replace(b"\r\n", b"\n"),
    "encrypted": b"\xd8\x5e\x3a\x7f" + bytes(64),
    "Lite": b"\x20\0\0\0MSL2" + bytes(64),
    "zip archive": b"PK\x03\x04" + bytes(64),
}


@pytest.mark.parametrize("cause", DAMAGED_BYTES)
def test_damaged_bytes(tmp_path, cause):
    assert_refused(saved(tmp_path, DAMAGED_BYTES[cause]), cause)


def test_no_prefix_of_a_rule_loads_as_another_rule(tmp_path):
    data = message_of(RULE).SerializeToString()
    accepted = []
    for size in range(len(data)):
        try:
            accepted.append(from_bytes(data[:size]))
        except irc.Error as error:
            assert str(error).startswith("<bytes>: ")
    assert not accepted


def last_node(model):
    return model.graph.node[-1]


def first_application(model):
    return next(node for node in model.graph.node if node.input)


def use_inner_node(model):
    model.graph.output[0].name = "out"
    inner = model.functions[0].output[0].name
    model.graph.node.add(input=[inner, "g1"], output=["out"], op_type="Frob")


def nest(model):
    value = model.graph.node[0].attribute[0]
    value.Clear()
    value.name = "value"
    for _ in range(limits.NESTING + 2):
        value.type = AttributeProto.TUPLE
        value = value.values.add()


EDITS = [
    (RULE, lambda m: setattr(m, "model_version", "2"), "format version 2, newer"),
    (RULE, lambda m: setattr(m, "mind_ir_version", 4), "MindIR version 4, newer"),
    (RULE, lambda m: setattr(m, "little_endian", False), "big-endian"),
    (RULE, lambda m: last_node(m).input.append("ghost"), "'ghost' is not defined"),
    (RULE, lambda m: setattr(last_node(m), "op_type", "REF::ghost"), "'ghost' is not defined"),
    (RULE, lambda m: m.graph.node.append(last_node(m)), "defined twice"),
    (RULE, lambda m: m.primitives.append(m.primitives[0]), "defined twice"),
    (RULE, lambda m: last_node(m).input.append(last_node(m).name), "cycle"),
    (RULE, lambda m: first_application(m).input.pop(), "getattr takes 2 to 3, not 1"),
    (RULE, lambda m: m.functions[0].input.add(name="extra"), "takes 1, not 0"),
    (RULE, lambda m: m.graph.ClearField("output"), "has no output"),
    (RULE, use_inner_node, "is used outside"),
    (RULE, nest, "nested more than"),
    (RULE, lambda m: m.graph.node[0].attribute[0].ClearField("s"), "exactly one item"),
    (MODEL, lambda m: m.graph.parameter[0].dims.append(3), "need 48 bytes, but it has 16"),
    (MODEL, lambda m: m.graph.parameter[0].dims.append(2**60), "but it has 16"),
    (MODEL, lambda m: m.graph.parameter[0].dims.extend([-1, -1]), "not valid"),
    (MODEL, lambda m: m.graph.parameter[0].ClearField("raw_data"), "but it has 0"),
    (MODEL, lambda m: setattr(m.graph.parameter[0], "data_type", 18), "not supported"),
    (MODEL, lambda m: setattr(m.graph.parameter[0], "compression_type", 3), "compressed"),
    (MODEL, lambda m: setattr(m.graph.parameter[0], "ref_key", "fc.bias"), "defined twice"),
]


@pytest.mark.parametrize(("text", "edit", "cause"), EDITS, ids=[cause for *_, cause in EDITS])
def test_damaged_structure(tmp_path, text, edit, cause):
    model = message_of(text)
    edit(model)
    assert_refused(saved(tmp_path, model), cause)


def test_a_name_that_is_not_utf8(tmp_path):
    data = message_of(MODEL).SerializeToString().replace(b"main:flag", b"main:fl\xff\xfe")
    assert_refused(saved(tmp_path, data), "not UTF-8")


def with_external_weight(location, offset=0):
    model = message_of(MODEL)
    weight = model.graph.parameter[0]
    weight.ClearField("raw_data")
    where = weight.external_data
    where.location, where.offset, where.length = location, offset, 16
    return model


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "beside").write_bytes(bytes(16))
    folder = tmp_path / "model"
    (folder / "sub").mkdir(parents=True)
    (folder / "sub" / "data").write_bytes(bytes(16))
    (folder / "link").symlink_to(tmp_path / "beside")
    (folder / "up").symlink_to(tmp_path)
    (folder / "alias").symlink_to("sub/data")
    return folder


@pytest.mark.parametrize("location", ["../beside", "..\\beside", "link", "up/beside", "C:x", None])
def test_external_data_stays_in_the_model_s_folder(folder, location):
    model = with_external_weight(location or str(folder.parent / "beside"))
    assert_refused(saved(folder, model), "outside the model's folder")


@pytest.mark.parametrize(
    ("location", "offset", "cause"),
    [
        ("gone", 0, "'gone' is missing"),
        ("sub", 0, "not a regular file"),
        ("sub/data", 8, "has 16 bytes"),
        ("sub/data", -1, "has 16 bytes"),
        ("a\0b", 0, "cannot open"),
    ],
)
def test_unusable_external_data(folder, location, offset, cause):
    assert_refused(saved(folder, with_external_weight(location, offset)), cause)


@pytest.mark.parametrize("location", ["sub/data", "sub\\data", "./sub/data", "alias"])
def test_external_data_inside_the_folder_loads(folder, location):
    assert not read(saved(folder, with_external_weight(location))).weights[0].value.any()


def test_tensors_may_share_external_data_but_not_multiply_it(folder):
    model = with_external_weight("sub/data")
    model.graph.parameter.append(model.graph.parameter[0])
    tied = model.graph.parameter[-1]
    tied.name = tied.ref_key = "tied"
    assert len(read(saved(folder, model)).weights) == 3
    tied.dims[0], tied.external_data.length = 1, 8
    assert_refused(saved(folder, model), "overlap")


def test_the_format_is_told_by_content(tmp_path):
    assert detect_format(GOOD) == "mindir"
    (tmp_path / "model.onnx").write_bytes(GOOD)
    assert CliRunner().invoke(cli, ["show", str(tmp_path / "model.onnx")]).exit_code == 0


def doubling_operators():
    model = message_of("fn() { return Op{}() }")
    del model.primitives[:]
    for level in range(50, 0, -1):
        entry = model.primitives.add(name=f"Op:{level}", op_type="Op")
        for key in "ab" if level < 50 else "":
            inner = f"Op:{level + 1}".encode()
            entry.attribute.add(name=key, type=AttributeProto.PRIMITIVECLOSURE, s=inner)
    return model


def deep_captures(count=20_000):
    model = ModelProto(ir_version="0.1.1")
    inputs = [model.graph.input.add(name=f"x{i}").name for i in range(count)]
    for level in range(count):
        graph = model.functions.add() if level else model.graph
        graph.name = f"g{level}"
        graph.output.add(name=f"g{level + 1}" if level + 1 < count else "all")
    graph.node.add(input=inputs, output=["all"], op_type="MakeTuple")
    return model


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
@pytest.mark.parametrize(
    ("make", "cause"), [(doubling_operators, "1,000,000 items"), (deep_captures, "capture more")]
)
def test_a_small_file_cannot_exhaust_memory_or_time(tmp_path, make, cause):
    caps = (
        "import os, resource as r; os.environ['OPENBLAS_NUM_THREADS'] = '1'; "
        "r.setrlimit(r.RLIMIT_AS, (2**30,) * 2); r.setrlimit(r.RLIMIT_CPU, (60, 60)); "
        "from irc.cli import main; main()"
    )
    command = [sys.executable, "-c", caps, "show", saved(tmp_path, make())]
    result = subprocess.run(command, cwd=DATA.parents[2], capture_output=True, text=True)
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
