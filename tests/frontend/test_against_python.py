"""Compiled functions give what Python gives: as compiled, optimized, saved, and traced."""

import itertools
import runpy

import numpy as np
import pytest

import irc
from irc.errors import CompileError, RaisedError
from irc.frontend.compiler import compile_function
from irc.ir.verify import verify
from irc.mindir.reader import from_bytes
from irc.mindir.writer import to_bytes
from irc.passes import PASSES, optimize
from irc.runtime.program import Untyped
from tests.frontend.examples import EXAMPLES
from tests.frontend.programs import random_list_program, random_program

TRIPLES = [(0, 1, 2), (3, -2, 5), (1, 1, 0), (4, 9, 2)]


def stages(function):
    compiled = compile_function(function)
    verify(compiled)
    optimized = optimize(compile_function(function), lambda _, module: verify(module))
    assert not any(step(optimized) for step in PASSES.values())
    # Only a rule's file may hold closures, so the function is saved as the body of one.
    rule = optimize(compile_function(function))
    rule.is_rule = True
    rule.entry.params += [type(param)() for param in rule.entry.params[:1] * 2]
    loaded = from_bytes(to_bytes(rule), "saved.mindir")
    del loaded.entry.params[-2:]
    return [Untyped(module, "f") for module in (compiled, optimized, loaded)]


def assert_same(got, expected):
    assert type(got) is type(expected) or isinstance(expected, np.generic), (got, expected)
    if isinstance(expected, tuple | list):
        for pair in zip(got, expected, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(got, expected, strict=True)


def assert_acts_as(python, program, args, compare=assert_same):
    try:
        expected = python(*args)
    except (ValueError, AssertionError, ZeroDivisionError) as error:
        message = str(error)
    else:
        return compare(program(*args), expected)
    with pytest.raises(RaisedError, match=message):
        program(*args)


def load(folder, text):
    path = folder / f"program{len(list(folder.iterdir()))}.py"
    path.write_text(text)
    return runpy.run_path(str(path))["program"]


@pytest.mark.parametrize(("function", "inputs"), EXAMPLES, ids=[f.__name__ for f, _ in EXAMPLES])
def test_example(function, inputs):
    for program, args in itertools.product(stages(function), inputs):
        assert_acts_as(function, program, args)


def seeds(quick, thorough):
    slow = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, thorough)]
    return [*range(quick), *slow]


@pytest.mark.parametrize("seed", seeds(30, 200))
def test_random_control_flow(tmp_path, seed):
    function = load(tmp_path, random_program(seed))
    for program, args in itertools.product(stages(function), TRIPLES):
        assert_acts_as(function, program, args)


@pytest.mark.parametrize("seed", seeds(12, 60))
def test_random_control_flow_on_traced_values(tmp_path, seed):
    function = load(tmp_path, random_program(seed, raises=seed % 2, depth=2))
    traced = irc.compile(irc.function(function), backend="numpy")

    def on_arrays(*args):
        return traced(*map(np.asarray, args))

    for args in TRIPLES:
        assert_acts_as(function, on_arrays, args, np.testing.assert_array_equal)


def test_changes_to_lists_are_refused_or_right(tmp_path):
    compared = 0
    for seed in range(300):
        text = random_list_program(seed)
        function = load(tmp_path, text)
        for args in [(1, 2, 3), (5, 4, 6)]:
            try:
                got = irc.function(function)(*args)
            except CompileError:
                break
            except RaisedError as error:
                assert "other code holds" in str(error)
                break
            assert got == function(*args), text
            compared += 1
    assert compared > 200


def test_a_list_in_a_list_is_not_extended_behind_its_other_name():
    @irc.function
    def extend_first(row, more):
        rows = [row]
        rows[0] += more
        return rows, row

    assert extend_first(1, 2) == ([3], 1)
    with pytest.raises(RaisedError, match="other code holds"):
        extend_first([1], [2])


def test_scaling_a_shared_list_is_refused_at_run_time():
    @irc.function
    def scale(items):
        items *= 2
        return items

    assert scale((1,)) == (1, 1)
    with pytest.raises(RaisedError, match="other code holds"):
        scale([1])


def test_a_function_calls_transforms_and_other_compiled_functions():
    @irc.function
    def cube(v, power=3):
        return v**power

    @irc.function
    def descend(x, *rates, scale=1.0):
        for rate in rates:
            x = x - rate * irc.grad(lambda v: scale * cube(v))(x)
        return x

    assert descend(np.float64(1.0), 0.1, 0.5, scale=2.0) == pytest.approx(0.4 - 0.5 * 6 * 0.16)


def test_a_function_without_source_is_refused():
    with pytest.raises(CompileError, match="cannot find the source"):
        compile_function(eval("lambda x: x"))
