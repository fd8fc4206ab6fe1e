"""IR text in, one pass, IR text out. Every case where a pass fires has one where it must not."""

import pytest

from irc.ir.nodes import Builtin, Graph, Module
from irc.ir.text import parse, to_text
from irc.ir.verify import verify
from irc.passes import PASSES, optimize
from irc.passes.sweep import graphs_of


def function(body):
    return parse("fn(a, b, c) {\n" + body.replace("; ", "\n") + "\n}")


def assert_becomes(name, before, after):
    module = function(before)
    PASSES["dce"](module)
    assert PASSES[name](module)
    verify(module)
    assert to_text(module) == to_text(function(after))


def assert_unchanged(name, body):
    module = function(body)
    PASSES["dce"](module)
    assert not PASSES[name](module)
    verify(module)
    assert to_text(module) == to_text(function(body))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("2 * 3 + 1", "7"),
        ("7 // 2 + 1 / 4", "3.25"),
        ('"a" + "b" == "ab"', "True"),
        ("len((1, 2) + (3,))", "3"),
        ("is_(None, 0)", "False"),
        ("Switch(True, a, b)", "a"),
        ("Switch(len(()), a, b)", "b"),
        ("Switch(logical_not(c), a, b)", "Switch(c, b, a)"),
        ("TupleGetItem((a, b), 1)", "b"),
        ("(a, b, c)[-1]", "c"),
        ("unpack((a, b), 2)", "(a, b)"),
        ("len((a, b))", "2"),
        ("iterable((a, b))", "(a, b)"),
        ("(a,) + (b, 1)", "(a, b, 1)"),
        ("unpack_call(c, (a, b))", "c(a, b)"),
        ('getattr("SAME", "lower")()', '"same"'),
    ],
)
def test_simplify(before, after):
    assert_becomes("simplify", f"return {before}", f"return {after}")


@pytest.mark.parametrize(
    "expression",
    [
        "a + 0",
        "a * 1",
        "a - a",
        "1 / 0",
        '1 + "a"',
        "2.0 ** 0.5",
        "2 ** 63",
        '"a" * 1000000000000',
        "math.exp(1.0)",
        "is_(1000, 1000)",
        "Switch(c, a, b)",
        "Switch(c, a, a)",
        "(a, b)[2]",
        "(a, b)[c]",
        "unpack((a, b), 3)",
        "unpack((a, b), 2, 0)",
        "(a,) + b",
        "(a,) + [b]",
        "unpack_call(c, a)",
        "a.lower()",
    ],
)
def test_simplify_leaves_alone(expression):
    assert_unchanged("simplify", f"return {expression}")


def test_a_graph_called_once_moves_into_its_caller_with_its_closures():
    assert_becomes(
        "inline",
        "fn f(p) {; q = p + b; fn g() {; return q * p; }; return Switch(c, g, g)(); }; return f(a)",
        "q = a + b; fn g() {; return q * a; }; return Switch(c, g, g)()",
    )


def test_a_small_leaf_is_copied():
    before = "fn f(p) {; return p * p + c; }; return (f(a), f(b))"
    assert_becomes("inline", before, "return (a * a + c, b * b + c)")


@pytest.mark.parametrize(
    "body",
    [
        "fn f(p) {; return f(p - 1); }; return f(a)",
        "fn f() {; return 1 / a; }; fn g() {; return b; }; return Switch(c, f, g)()",
        "fn f(p) {; return p" + " + p" * 20 + "; }; return (f(a), f(b))",
    ],
    ids=["recursive", "branches", "large and shared"],
)
def test_inline_leaves_alone(body):
    assert_unchanged("inline", body)


def test_equal_applications_become_one():
    assert_becomes("cse", "return (a * b + 1, a * b + 1)", "r = a * b + 1; return (r, r)")


@pytest.mark.parametrize(
    "body",
    [
        "return (a + b, b + a)",
        "return (a * 1, a * 1.0, a * True)",
        "return (a * 0.0, a * -0.0)",
        "fn f() {; return 1 / a; }; fn g() {; return 1 / a; }; return Switch(c, f, g)()",
    ],
)
def test_cse_leaves_alone(body):
    assert_unchanged("cse", body)


def test_dce_drops_what_only_dead_code_captures():
    module = function("p = a + b; fn f() {; q = p * 2; return a; }; return Switch(c, f, f)()")
    assert PASSES["dce"](module)
    assert [len(graph.nodes) for graph in graphs_of(module)] == [2, 0]
    assert not PASSES["dce"](module)


CHECK = 'fn f() {; return raise("E"); }; fn g() {; return None; }; e = Switch(c, f, g)(); '


def test_a_check_moves_to_the_output_where_it_hides_no_tuple():
    before = CHECK + "return Depend((a, b), e)[0]"
    assert_becomes("effects", before, CHECK + "return Depend((a, b)[0], e)")
    assert to_text(optimize(function(before))) == to_text(function(CHECK + "return Depend(a, e)"))


def test_a_check_that_cannot_fail_goes():
    assert_becomes("effects", "return Depend(a, None)", "return a")


def test_a_check_in_a_branch_stays_there():
    body = CHECK + "fn h() {; return Depend(a, e); }; return Switch(b, h, g)()"
    assert_unchanged("effects", body)


def test_checks_that_are_also_the_result_reach_a_fixed_point():
    body = CHECK + "d = Switch(b, f, g)(); return Depend(len((e, d)[a]), (e, d))"
    module = optimize(function(body))
    assert not any(step(module) for step in PASSES.values())


def size(module):
    return sum(len(graph.nodes) for graph in graphs_of(module))


def test_nested_double_calls_do_not_grow_exponentially():
    inner = function("return a + b").entry
    for _ in range(40):
        outer = function("return a").entry
        a, b, c = outer.params
        outer.output = outer.apply(inner, outer.apply(inner, a, b, c), b, c)
        inner = outer
    assert size(optimize(Module(inner))) < 200


def test_a_long_chain_of_calls_needs_no_recursion():
    inner = function("return a").entry
    for _ in range(3000):
        outer = Graph(params=[type(param)() for param in inner.params])
        outer.output = outer.apply(Builtin("negative"), outer.apply(inner, *outer.params))
        inner = outer
    module = optimize(Module(inner))
    assert (len(graphs_of(module)), size(module)) == (1, 3000)
