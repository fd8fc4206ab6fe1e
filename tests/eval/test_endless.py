"""A loop that does not end is refused long before it has run a million steps."""

import numpy as np
import pytest

import irc
from irc import limits
from irc.errors import LimitError
from irc.eval import interpreter


def forever(x):
    while True:
        x = x + 1.0
    return x


def counts_up(x):
    k = 0
    while k >= 0:
        k, x = k + 1, x + 1.0
    return x


def never_breaks(x):
    k = 0
    while True:
        k, x = k + 1, x + 1.0
        if k < 0:
            return x


def long_but_finite(x, n):
    k = 0
    while k < n:
        k, x = k + 1, x + 1.0
    return x


@pytest.fixture
def calls(monkeypatch):
    count, enter = [0], interpreter._Run._enter

    def counted(*args):
        count[0] += 1
        return enter(*args)

    monkeypatch.setattr(interpreter._Run, "_enter", counted)
    monkeypatch.setattr(limits, "LOOP_STEPS", 200_000)
    return count


@pytest.mark.parametrize("function", [forever, counts_up])
def test_the_control_of_a_loop_shows_that_it_is_endless(function, calls):
    with pytest.raises(LimitError, match="did not end within 200,000 steps"):
        irc.function(function)(np.zeros(2))
    assert calls[0] < 10_000


def test_unrolling_stops_before_it_fills_the_memory(calls):
    with pytest.raises(LimitError, match="within 20,000 steps while it was unrolled"):
        irc.to_onnx(irc.function(never_breaks), np.zeros(2))


def test_a_loop_may_use_every_step_that_the_limit_allows(monkeypatch):
    monkeypatch.setattr(limits, "LOOP_STEPS", 5000)
    assert irc.function(long_but_finite)(0.0, 5000) == 5000
    with pytest.raises(LimitError):
        irc.function(long_but_finite)(0.0, 5001)
