"""The core is small, documented, and enough for the exported files."""

import subprocess
import sys

import minimal_runtime
import pytest
from minimal_runtime.language import TYPES
from minimal_runtime.runtime import Runtime

import irc
from irc.commands.requirements import Requirements
from irc.commands.vectors.examples import EXAMPLES
from irc.definitions.core_table import CORE, MOST_FUNCTIONS
from irc.ops.base import operators
from irc.ops.devices.missing import MISSING_KERNELS
from tests.paths import GENERATED, ROOT
from tools import core_docs

RANDOM_NUMBERS = ["irc.nn.random.uniform"]


@pytest.fixture(scope="module")
def needs():
    return Requirements(GENERATED)  # reading verifies every file


def test_the_core_is_small_and_its_page_is_current():
    assert len(CORE) <= MOST_FUNCTIONS
    assert core_docs.PAGE.read_text("utf-8") == core_docs.page()


def test_each_core_function_has_examples_and_the_minimal_runtime_has_no_other():
    assert set(EXAMPLES) == CORE
    assert {*Runtime(GENERATED).core, *TYPES} == CORE


def test_the_rules_need_only_the_core_and_the_kernels_that_irc_lacks_too(needs):
    assert set(needs.of_all_rules()["kernels"]) <= MISSING_KERNELS.keys()


def test_only_random_numbers_keep_an_operator_from_running_on_the_core(needs):
    built_in = [name for name, cls in operators().items() if cls.is_built_in]
    built_in = [name for name in built_in if name not in MISSING_KERNELS]
    assert needs.kernels_of("DSDGrad") == ["DSDGrad"]
    kernels = {name: needs.kernels_of(name) for name in built_in}
    assert kernels["Dropout"] == RANDOM_NUMBERS
    assert {k: v for k, v in kernels.items() if v not in ([], RANDOM_NUMBERS)} == {}


def test_no_two_files_differ_only_in_case():
    paths = [str(path).casefold() for path in GENERATED.rglob("*")]
    assert len(set(paths)) == len(paths)


def test_the_minimal_runtime_is_short_and_runs_without_irc():
    sources = (ROOT / "examples" / minimal_runtime.__name__).glob("*.py")
    assert sum(len(path.read_text().splitlines()) for path in sources) <= 1500
    program = f"""
import sys; sys.modules["irc"] = None
import numpy as np
from minimal_runtime import load_rule
rule = load_rule({str(GENERATED)!r}, "ReduceSum")
assert rule(np.ones((2, 3)), 1, np.ones(2), np.array([1.0, 2]))[0].tolist() == [[1] * 3, [2] * 3]
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT / "examples", check=True)


def test_irc_does_not_mistake_a_definition_for_a_model():
    with pytest.raises(irc.Error, match="it is the definition of ReduceSum"):
        irc.load(GENERATED / "operators" / "ReduceSum.mindir")
