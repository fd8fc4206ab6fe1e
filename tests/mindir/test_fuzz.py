"""A short seeded run of tools/fuzz.py, and what longer runs have found."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import irc
from irc.commands.diff import describe_change
from irc.ir.text import parse, to_text
from irc.mindir.writer import write
from irc.support.files import library_folder
from tests.mindir.samples import DATA, MODEL, RULE
from tools.fuzz import Fuzzer, corpus_files


@pytest.fixture(scope="module")
def fuzzer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    write(parse(RULE), folder / "Scale_bprop.mindir")
    write(parse(MODEL), folder / "model.mindir")
    generated = library_folder("generated")
    files = [generated / "MatMul_bprop.mindir", generated / "operators" / "Softsign.mindir"]
    return Fuzzer(corpus_files([folder, DATA, DATA.parent / "onnx-domains", *files]), folder)


@pytest.mark.parametrize("target", ["mindir", "definition", "onnx", "text"])
def test_mutated_input_is_refused_or_survives_every_view(fuzzer, target):
    results = {fuzzer.run(random.Random(seed), target) for seed in range(100)}
    assert results == {True, False}


@pytest.mark.parametrize(
    "target",
    ["run-rule", "run-mindir", "run-onnx", "run-domains", "arrays", "training-data", "checkpoint"],
)
def test_mutated_input_is_refused_or_runs(fuzzer, target):
    results = {fuzzer.run(random.Random(seed), target) for seed in range(20)}
    assert results == {True, False}


@pytest.mark.slow
@settings(max_examples=3000, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=False), st.sampled_from(["mindir", "onnx", "text"]))
def test_longer_run_with_shrinking(fuzzer, rng, target):
    fuzzer.run(rng, target)  # asserts inside


def test_the_largest_size_parses_back():
    text = "fn(x: float32[9223372036854775807]) {\n  return x\n}\n"
    assert to_text(parse(text)) == text


def test_an_input_that_hides_a_global_name_is_a_visible_change():
    old, new = (parse(f"rule Op fn({x}, out, dout) {{ return F.abs(dout) }}") for x in "xF")
    assert "+   return `F`.abs(dout)" in describe_change(old, new)


def test_an_unknown_name_among_a_primitives_parameters_is_refused(tmp_path):
    call = 'unpack_call(core.CoreSum, (x,), make_dict(("axes",), ((F.no_such_thing,),)))'
    write(parse(f"fn(x) {{ return {call} }}"), tmp_path / "f.mindir")
    with pytest.raises(irc.Error, match="no_such_thing"):
        irc.to_onnx(irc.load(tmp_path / "f.mindir"), irc.Spec("float32", [2]))
