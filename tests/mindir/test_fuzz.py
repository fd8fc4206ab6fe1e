"""A short seeded run of tools/fuzz.py, and what longer runs have found."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irc.ir.text import parse, to_text
from irc.mindir.writer import write
from tests.mindir.samples import DATA, MODEL, RULE
from tools.fuzz import Fuzzer, corpus_files, exercise


@pytest.fixture(scope="module")
def fuzzer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    write(parse(RULE), folder / "Scale_bprop.mindir")
    write(parse(MODEL), folder / "model.mindir")
    return Fuzzer(corpus_files([folder, DATA]), folder)


@pytest.mark.parametrize("target", ["mindir", "onnx", "text"])
def test_mutated_input_is_refused_or_survives_every_view(fuzzer, target):
    results = {fuzzer.run(random.Random(seed), target) for seed in range(100)}
    assert results == {True, False}


@pytest.mark.slow
@settings(max_examples=3000, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=False), st.sampled_from(["mindir", "onnx", "text"]))
def test_longer_run_with_shrinking(fuzzer, rng, target):
    fuzzer.run(rng, target)  # asserts inside


@pytest.mark.parametrize(
    "text",
    [
        "fn(x: float32[9223372036854775807]) { return x }",
    ],
)
def test_findings(text):
    module = parse(text)
    exercise(module, module)
    assert to_text(parse(to_text(module))) == to_text(module)
