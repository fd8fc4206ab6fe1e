import logging

import numpy as np
import pytest

import irc
from irc import ops as P
from irc.errors import UnsupportedError
from irc.ops.devices.missing import MISSING_KERNELS
from tests.paths import ROOT


def watched(x):
    P.ScalarSummary()("total", x.sum())
    return (x * x).sum()


def test_a_summary_is_reported_once_in_each_run(caplog):
    compiled = irc.compile(irc.grad(watched), backend="numpy")
    with caplog.at_level(logging.INFO, "irc.summary"):
        for k, function in enumerate([watched, irc.grad(watched), compiled, compiled]):
            function(np.full(2, float(k)))
    assert [(r.tag, r.value) for r in caplog.records] == [("total", 2 * k) for k in range(4)]


def test_summaries_do_not_disturb_a_gradient(run):
    assert run(irc.vmap(irc.grad(watched)), np.ones((2, 1))).tolist() == [[2], [2]]


def test_a_hook_can_watch_and_change_a_gradient(caplog):
    def clipped(dout):
        P.TensorSummary()("gradient", dout)
        return dout.clip(-1, 1)

    with caplog.at_level(logging.INFO, "irc.summary"):
        got = irc.grad(lambda x: (P.InsertGradientOf(clipped)(x) ** 2).sum())(np.array([0.25, 3]))
    assert got.tolist() == [0.5, 1]
    assert [record.value.tolist() for record in caplog.records] == [[0.5, 6]]


@pytest.mark.parametrize("x", [np.nan, 0.0])
def test_check_numerics_stops_at_a_value_or_a_gradient(run, x):
    slope = irc.value_and_grad(lambda x: (P.CheckNumerics()(x) ** 0.5).sum())
    assert run(slope, np.array([4.0]))[1] == 0.25
    with pytest.raises(irc.Error, match="NaN or infinity"):
        run(slope, np.array([x]))


@pytest.mark.parametrize("name", MISSING_KERNELS)
def test_a_missing_kernel_says_so_and_is_documented(name):
    cls = getattr(P, name)
    op = cls(**dict.fromkeys(cls.required(), 1))
    with pytest.raises(UnsupportedError, match=f"{name} is a kernel that irc lacks"):
        op(*[np.ones(2)] * len(cls.inputs.parameters))
    assert name in (ROOT / "docs/mindspore.md").read_text()


def test_position_sensitive_bins_read_their_own_channels(normal):
    x = normal(2, 4, 4, 6)
    out, channels = P.PsROIPooling(2, 2, 1, 0.5, 1, 2)(x, np.array([[1.0, 2, 0, 9, 7]]))
    expected = [x[1, 2 * i + j, 2 * i :, 1 + 2 * j :][:2, :2].mean() for i, j in np.ndindex(2, 2)]
    np.testing.assert_allclose(out.ravel(), expected)
    assert channels.ravel().tolist() == [0, 1, 2, 3]
