import numpy as np
import pytest

from irc.errors import FormatError
from irc.ir.nodes import Apply, Builtin, Const, Graph, Param, Weight
from irc.ir.text import parse
from irc.ir.verify import verify

CLOSURE = "fn(x) { y = -x; fn f() { return y + 1 }; return f() }"


def parts():
    module = parse(CLOSURE)
    return module, module.entry.nodes[0], module.entry.output.callee.value


def assert_fault(module, message):
    with pytest.raises(FormatError, match=message):
        verify(module)


@pytest.mark.parametrize(
    "stray", [Param("p"), Apply(Const(Builtin("F.f")), ()), Weight("w", np.zeros(1))]
)
def test_a_node_that_no_graph_defines(stray):
    module, y, _ = parts()
    y.args = (stray,)
    assert_fault(module, "dangling")


def test_a_node_in_two_graphs():
    module, y, inner = parts()
    inner.nodes.append(y)
    assert_fault(module, "defined twice")


def test_a_node_used_outside_its_graph():
    module, _, inner = parts()
    module.entry.output = module.entry.apply(Builtin("MakeTuple"), inner, inner.output)
    assert_fault(module, "used outside graph 'f'")


def test_a_cycle_through_a_closure():
    module, y, inner = parts()
    y.args = (Const(inner),)
    assert_fault(module, "cycle")


def test_a_cycle_among_dead_nodes():
    module, _, _ = parts()
    dead = module.entry.apply(Builtin("negative"), 0)
    dead.args = (dead,)
    assert_fault(module, "cycle")


def test_a_graph_hidden_in_a_constant():
    module, y, _ = parts()
    y.args = (Const((Graph(),)),)
    assert_fault(module, "cannot hold a Graph")


@pytest.mark.parametrize(
    "call",
    ["f()", "f(x, x)", "len(x, x)", "Partial(f, x, x)", "Partial(f, x)(x)", "Switch(x, f, f)()"],
)
def test_wrong_argument_counts(call):
    with pytest.raises(FormatError, match="wrong argument count"):
        parse(f"fn(x) {{ fn f(a) {{ return a }}; return {call} }}")


def test_a_rule_needs_out_and_dout():
    with pytest.raises(FormatError, match="out and dout"):
        parse("rule Op\nfn(self, dout) { return () }")
