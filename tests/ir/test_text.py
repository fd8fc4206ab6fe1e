import random
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import irc
from irc.commands.diff import compare
from irc.ir.builtins import ARITY
from irc.ir.nodes import Builtin, Const, Graph, Module, Param, constant_key
from irc.ir.text import parse, to_text
from irc.ir.text.syntax import INFIX, PREFIX
from tests.mindir.samples import MODEL, RULE, constants, names


@pytest.mark.parametrize("text", [RULE, MODEL])
def test_printing_gives_back_the_text(text):
    assert to_text(parse(text)) == text


@pytest.mark.parametrize(
    ("short", "plain"),
    [
        ("a + b * c", "add(a, mul(b, c))"),
        ("(a + b) * c", "mul(add(a, b), c)"),
        ("a - b - c", "sub(sub(a, b), c)"),
        ("a - (b - c)", "sub(a, sub(b, c))"),
        ("a ** b ** c", "pow(a, pow(b, c))"),
        ("-(a ** b)", "negative(pow(a, b))"),
        ("(-2) ** a", "pow(-2, a)"),
        ("-(1)", "negative(1)"),
        ("not a in b", "logical_not(builtin.in(a, b))"),
        ("(a < b) == c", "equal(less(a, b), c)"),
        ("a is not None", "is_not(a, None)"),
        ("a.shape[0]", 'getitem(getattr(a, "shape"), 0)'),
        ("a[1:]", "getitem(a, make_slice(1, None, None))"),
        ("a[::b]", "getitem(a, make_slice(None, None, b))"),
        ("(a, 1)", "MakeTuple(a, 1)"),
        ("MakeTuple(1, 2)", "MakeTuple(1, 2)"),
        ("[a]", "make_list(a)"),
        ("F.sum(a, axis=b)", 'unpack_call(F.sum, (a,), make_dict(("axis",), (b,)))'),
        ('P.Op("k"=1)', 'unpack_call(P.Op, make_dict(MakeTuple("k"), MakeTuple(1)))'),
        ("Switch(False, a, b)", "switch(false, a, b)"),
    ],
)
def test_short_spellings(short, plain):
    expected = f"fn(a, b, c) {{\n  return {short}\n}}\n"
    assert to_text(parse(f"fn(a, b, c) {{ r = {plain}; return r }}")) == expected
    assert not compare(parse(expected), parse(f"fn(a, b, c) {{ return {plain} }}"))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(constants, st.lists(names.filter(bool), unique=True, max_size=3))
def test_any_constant_and_input_name_parses_back(value, labels):
    graph = Graph(params=[Param(label) for label in labels])
    graph.output = graph.apply(Builtin("F.f"), value, *graph.params)
    text = to_text(Module(graph))
    entry = parse(text).entry
    assert text.replace("\n", "").isprintable()
    assert constant_key(entry.output.args[0].value) == constant_key(value)
    assert [param.name for param in entry.output.args[1:]] == labels


def random_graph(rng, visible, depth):
    graph = Graph(params=[Param() for _ in range(rng.randrange(3))])
    visible = [*visible, *graph.params, *map(Const, [1, -1, -0.5, "k", ("k",), (), None])]
    forms = [*INFIX, *PREFIX, *["getattr", "getitem", "make_slice", "make_list"] * 2]
    forms += ["MakeTuple", "make_dict", "unpack_call"] * 4
    for _ in range(rng.randrange(1, 14)):
        name = rng.choice(forms)
        least, most = ARITY[name]
        count = rng.randint(least, most or 3)
        args = [rng.choice(visible[-3:] if rng.random() < 0.5 else visible) for _ in range(count)]
        if depth and rng.random() < 0.2:
            visible.append(Const(random_graph(rng, visible, depth - 1)))
        else:
            visible.append(graph.apply(Builtin(name), *args))
    graph.output = visible[-1]
    return graph


def test_random_graphs_parse_back():
    for seed in range(300):
        module = Module(random_graph(random.Random(seed), [], depth=3))
        assert not compare(module, parse(to_text(module))).rows, to_text(module)


def test_inner_names_shadow_outer_ones_and_functions_are_hoisted():
    module = parse(
        "fn(x) { y = f(x); fn f(x) { return g(x) }; return x, y }\nfn g(x) { return -x }"
    )
    assert not compare(
        module, parse("fn(x) { g = fn(c) { return -c }; return x, fn(b) { return g(b) }(x) }")
    )


def test_functions_nest_deeper_than_python_s_stack():
    depth = 2 * sys.getrecursionlimit()
    text = "fn(x) {" + " fn f() {" * depth + " return x }" + "; return f() }" * depth
    printed = to_text(parse(text))
    assert printed.count("fn ") == depth and to_text(parse(printed)) == printed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: expected 'fn'"),
        ("fn(a) {\n  return b\n}", "line 2: the name 'b' is not defined"),
        ("fn(a) {\n  b = a\n}", "line 3: expected an assignment, 'fn' or 'return'"),
        ("fn(a, a) { return a }", "defined twice"),
        ('fn() { return "a }', "not closed"),
        ("fn() { return $w }", "weight 'w' is not defined"),
        ("fn() { return int8[1](300) }", "do not fit int8"),
        ("fn() { return float32[1000000000000](1.0) }", "do not fit"),
        ("fn() { return float32[20](sha256 00) }", "abbreviated"),
        ("fn(a) { return F.f(k=1, a) }", "positional argument follows"),
        ("fn(a) { return " + "(" * 5000, "nest more than"),
        ("fn(a) { return " + "-" * 5000, "nest more than"),
        ("fn(a) { return " + "fn() { return " * 5000, "nest more than"),
        ("fn(a) { return " + "Op{k=" * 5000, "nest more than"),
        ("fn(a) { return " + "9" * 5000, "too long"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_text_is_refused(text, message):
    with pytest.raises(irc.Error, match=message):
        parse(text)
