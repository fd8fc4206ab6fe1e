import numpy as np
import pytest

import irc
from irc import Spec, core
from irc.core.control import COND, SCAN, WHILE
from irc.runtime.staging import stage
from irc.transforms.optimize import optimize

ROWS = Spec("float32", ["n", "m"])


def matrices(*shapes):
    rng = np.random.default_rng(0)
    return [(rng.normal(size=shape).astype("float32"),) for shape in shapes]


def only(graph, primitive):
    (equation,) = [e for e in graph.equations if e.primitive is primitive]
    return equation


def test_branches_may_return_captures_constants_and_other_sizes(agrees):
    def f(x):
        return core.cond(
            x.sum() > 0, lambda: [x, x, core.concat([x, x])], lambda: [-x, core.ones_like(x), x]
        )

    agrees(f, [ROWS], [np.ones((2, 3), "float32")], [-np.ones((4, 1), "float32")])


@pytest.mark.parametrize("reverse", [False, True])
def test_scan_with_any_number_of_trips(agrees, reverse):
    def f(x):
        def step(carry, row):
            new = core.tanh(carry[0] + row[0]) * x.shape[0]
            return [new], [core.concat([new, row[0]]), new.sum()]

        return core.scan(step, [core.zeros(x.shape[1])], [x], reverse=reverse)

    agrees(f, [ROWS], *matrices((3, 2), (0, 2), (1, 4), (2, 0)))


def halve(x):
    def step(carry):
        (new,) = core.cond(carry[0].max() > 4, lambda: [carry[0] / 4], lambda: [carry[0] / 2])
        return new.max() > 1, [new, carry[1] + x], [new]

    return core.while_loop(step, x.max() > 1, [x, x])


def test_while_stacks_rows_also_after_zero_trips(agrees):
    calls = [[np.full((2, 3), value, "float32")] for value in (0.5, 2, 100)]
    agrees(halve, [ROWS], *calls)


def test_the_number_of_trips_drives_a_later_loop(agrees):
    def f(x):
        _, (tape,) = halve(x)
        return core.scan(lambda c, _: ([c[0] + 1], []), [x], length=tape.shape[0])[0]

    agrees(f, [ROWS], *[[np.full((2, 3), value, "float32")] for value in (0.5, 100)])
    loop = only(optimize(stage(f, [ROWS]).graph), WHILE)
    assert loop.params["rows"] == ((),)


def test_unused_tapes_carries_and_captures_go():
    loop = only(optimize(stage(lambda x: halve(x)[0][0], [ROWS]).graph), WHILE)
    assert (len(loop.inputs), len(loop.outputs), loop.params["rows"]) == (2, 1, ())


def test_a_carry_that_feeds_a_used_one_stays(agrees):
    def f(x):
        def step(c, row):
            return [c[0] + c[1], c[1] * c[2], c[2] + row[0], c[3] + row[1]], []

        return core.scan(step, [x[0]] * 4, [x, core.exp(x)])[0][0]

    agrees(f, *matrices((3, 2)))
    graph = optimize(stage(f, *matrices((3, 2))).graph)
    assert (only(graph, SCAN).params["carried"], only(graph, SCAN).params["scanned"]) == (3, 1)
    assert "Exp" not in [e.primitive.name for e in graph.equations]


def test_work_of_a_branch_is_not_shared_with_what_follows(agrees):
    def f(x):
        first, _ = core.cond(x.sum() > 0, lambda: [core.exp(x), x], lambda: [x, core.sin(x)])
        return first + core.exp(x)

    agrees(f, [ROWS], *matrices((2, 2), (3, 1)))
    assert len(only(optimize(stage(f, [ROWS]).graph), COND).outputs) == 1


@pytest.mark.parametrize("backend", ["numpy", "onnxruntime"])
def test_a_branch_not_taken_does_not_fail(backend):
    def f(x, i):
        return core.cond(i < 3, lambda: [core.take(x, i)], lambda: [x.sum()])[0]

    fast, x = irc.compile(f, backend), np.arange(3.0)
    assert (fast(x, np.int64(1)), fast(x, np.int64(7))) == (1, 3)
    with pytest.raises(irc.Error, match="bounds"):
        fast(x, np.int64(-9))
