"""The typed graph: its text, its verifier, and what keeps its arrays alive."""

import gc
import weakref

import numpy as np
import pytest

import irc
from irc import Spec, core
from irc.core.graph import Graph, SingleUse, execute
from irc.core.primitives.shapes import RESHAPE
from irc.core.scope import Scope, trace
from irc.core.tensor import Type
from irc.core.text import to_text
from irc.core.verify import verify
from irc.errors import FormatError
from irc.runtime.staging import stage
from irc.transforms.optimize import optimize
from irc.transforms.optimize.prune import prune

VECTOR = Type(np.dtype("float32"), (3,))


def looped(x):
    step = lambda carry, _: ([core.sin(carry[0]), carry[1] + x], [])  # noqa: E731
    return core.scan(step, [x, x], length=2)[0][:1]


def test_text_names_values_in_order_and_nests_regions():
    graph = optimize(stage(lambda x: looped(x * 2), [Spec("float32", ["n"])]).graph)
    assert to_text(graph) == (
        "fn(x0: float32[n]) {\n"
        "  t0: float32[n] = Mul(x0, float32(2.0))\n"
        "  t1: float32[n] = Scan(t0, carried=1, scanned=0, length=2, reverse=False, "
        "body=fn(x1: float32[n]) {\n"
        "    t2: float32[n] = Sin(x1)\n"
        "    return t2\n"
        "  }, rows=[])\n"
        "  return t1\n"
        "}"
    )


def test_pruning_leaves_its_argument_as_it_was():
    graph, _ = trace(lambda x: [-looped(x)[0]], [VECTOR])
    before, pruned = to_text(graph), prune(graph)
    assert to_text(graph) == before != to_text(pruned)
    verify(pruned)
    x = np.float32([1, 2, 3])
    np.testing.assert_array_equal(execute(pruned, [x]), execute(graph, [x]))


def test_a_loop_after_a_branch_of_unknown_size(agrees):
    def f(x):
        (some,) = core.cond(x[0] > 0, lambda: [x[:1]], lambda: [x])
        step = lambda carry, _: ([carry[0] - core.reduce_mean(carry[0]) * 0.5], [])  # noqa: E731
        return core.scan(step, [core.concat([some, some])], length=2)[0]

    agrees(f, [Spec("float32", [3])], [np.float32([1, 2, 3])], [np.float32([-1, 2, 4])])


def test_the_verifier_names_each_kind_of_fault():
    graph, _ = trace(lambda x: [core.exp(-x)], [VECTOR])
    verify(graph)
    inputs, equations, outputs = graph.inputs, graph.equations, graph.outputs
    (wrong,) = core.exp.primitive.record(inputs, {}, [Type(VECTOR.dtype, (4,))])
    other = stage(lambda x: x, [Spec("float32", ["n"])]).graph.inputs[0]
    unbound = RESHAPE(inputs[0], shape=other.shape)
    faults = {
        r"equation 0 \(Exp\).*before it is defined": Graph(inputs, equations[::-1], outputs),
        "the outputs.*before it is defined": Graph(inputs, equations[:1], outputs),
        "defined twice": Graph(inputs, equations * 2, outputs),
        r"is float32\[4\], not float32\[3\]": Graph(inputs, [wrong.equation], [wrong]),
        "the size n is not": Graph(inputs, [unbound.equation], [unbound]),
    }
    for message, faulty in faults.items():
        with pytest.raises(FormatError, match=message):
            verify(faulty)


def test_a_size_outlives_the_array_that_defines_it():
    def f(x):
        count = core.flatnonzero(x).shape[0]
        return core.ones((count,)) * x.sum()

    np.testing.assert_array_equal(irc.compile(f, "numpy")(np.float32([1, 0, 2])), [3, 3])


def test_a_dropped_result_comes_back_with_the_same_type():
    with Scope():
        x = core.Tensor(*VECTOR)
        last, _ = core.while_loop(lambda c: (c[0].sum() < 9, [c[0] * 2], []), True, [x])
        _, tape, marks = last[0].equation.outputs
        assert tape.shape[0].symbol is marks.shape[0].symbol
        assert last[0].equation.outputs[1] is tape


def masked(w, x):
    return core.take(x * w, core.flatnonzero(w > 0)).mean()


LOSSES = {
    "plain": lambda w, x: (x * w).sum(),
    "operator": lambda w, x: irc.ops.Softsign()(x * w).sum(),
    "unknown size": masked,
    "loop": lambda w, x: looped(x * w)[0].sum(),
}


@pytest.mark.parametrize("name", LOSSES)
def test_a_batch_is_freed_without_the_cycle_collector(name):
    gradient, w = irc.grad(LOSSES[name]), np.ones(4)
    gradient(w, np.ones(4))
    gc.disable()
    try:
        x = np.ones(4)
        held = weakref.ref(x)
        gradient(w, x)
        del x
        assert held() is None
    finally:
        gc.enable()


def test_a_single_use_graph_lets_go_of_what_has_been_walked():
    graph, _ = trace(lambda x: [core.exp(core.cos(core.sin(x)))], [np.ones(2)])
    first = weakref.ref(graph.equations[0].outputs[0])
    steps = SingleUse(graph).walk()
    assert [next(steps).primitive, next(steps).primitive] == [
        core.sin.primitive,
        core.cos.primitive,
    ]
    assert first() is not None
    assert next(steps).primitive is core.exp.primitive
    assert first() is None
