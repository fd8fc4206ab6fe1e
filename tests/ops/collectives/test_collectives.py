"""The collectives on real processes, and their refusals in a group of one."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import irc
from irc import distributed
from irc import ops as P
from irc.frontend.compiler import compile_function
from irc.ir.effects import COLLECTIVES
from irc.ops.collectives.samples import SAMPLES
from irc.passes import optimize
from irc.runtime.program import Untyped
from irc.runtime.staging import stage

WORKER = Path(__file__).with_name("worker.py")
X = np.array([1.0, 2.0])


def run_on(count, cases):
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
    command = [mpiexec, "-n", str(count), sys.executable, WORKER, *cases]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [f"passed {name}" for name in cases]


def test_two_processes():
    run_on(2, ["test_a_pipeline", "test_a_result_that_only_one_rank_reads", "test_markers"])


@pytest.mark.slow
@pytest.mark.parametrize("count", [2, 3])
def test_several_processes_agree_with_one(count):
    run_on(count, re.findall(r"^def (test_\w+)", WORKER.read_text(), re.MULTILINE))


def to_itself(x):
    P.Send(0, 0)(x * x)
    return P.Receive(0, 0, (2,), "float64")().sum()


def test_a_process_may_send_to_itself():
    np.testing.assert_equal(irc.compile(irc.value_and_grad(to_itself), "numpy")(X), (5, 2 * X))


def test_a_saved_program_keeps_its_unread_messages(tmp_path):
    def f(x):
        for y in x, x, x * x:
            P.Send(0, 0)(y)
        first, _, last = [P.Receive(0, 0, (2,), "float64")() for _ in range(3)]
        return (last - first).sum()

    irc.save(f, tmp_path / "f.mindir", X)
    np.testing.assert_equal(irc.value_and_grad(irc.load(tmp_path / "f.mindir"))(X), (2, 2 * X - 1))


def test_compiled_code_neither_merges_nor_drops_a_message():
    def f(x):
        for k in range(3):
            _sent = P.Send(0, 0)(x + k)
        receive = P.Receive(sr_tag=0, src_rank=0, shape=(2,), dtype="float64")
        first, _second, third = receive(), receive(), receive()
        return third - first

    module = optimize(compile_function(f))
    assert Untyped(module, "f")(X).tolist() == irc.function(f)(X).tolist() == [2, 2]


def test_a_compiled_function_inside_a_trace_waits_for_its_turn():
    receive = irc.compile(lambda: P.Receive(0, 0, (2,), "float64")(), "numpy")
    outer = irc.compile(lambda x: (P.Send(0, 0)(x), receive())[1], "numpy")
    np.testing.assert_equal([outer(X), outer(-X)], [X, -X])


def test_the_generic_ir_knows_which_operators_communicate():
    def communicates(name):
        sample = SAMPLES[name][0]
        op = getattr(P, name)(**sample.attributes)
        return stage(lambda: op(*sample.arguments())).graph.effect.is_kept

    assert set(filter(communicates, SAMPLES)) == COLLECTIVES


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: P.Broadcast(1)((X,)), "root_rank is 1, but the group has 1 process"),
        (lambda: P.Send(0, 1)(X), "dest_rank is 1"),
        (lambda: P.Receive(9, 0, (2,), "float64")(), "its own message 9"),
        (lambda: P.AllReduce(group="rows")(X), "no group 'rows'"),
        (lambda: P.AllReduce("mean"), "one of 'sum'"),
        (lambda: P.AllGather()(X[0]), "rank 1 or more"),
        (lambda: P.AlltoAll(2, 0, 0)(X), "split_count must be 1"),
        (lambda: P._AllSwap()(X[None], [1], [1]), "whole rows"),
        (lambda: P._GetTensorSlice()(X, (2,), (0,)), "dev_mat must hold all 1"),
        (lambda: P.NeighborExchange((0,), (), (), ((2,),), "float64")((X,)), "sends to itself"),
        (lambda: distributed.create_group("pair", [0, 1]), "below 1"),
        (lambda: irc.to_onnx(to_itself, X), "Send from a process to itself"),
        (lambda: irc.grad(irc.checkpoint(to_itself))(X), "outside the loop, branch or checkpoint"),
    ],
)
def test_refusals(action, message):
    with pytest.raises(irc.Error, match=message):
        action()
