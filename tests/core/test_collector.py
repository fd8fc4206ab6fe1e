import gc
import weakref

import numpy as np
import pytest

import irc


@pytest.fixture
def collections():
    """The full collections that happen while Python starts none of its own."""
    found, thresholds = [], gc.get_threshold()
    gc.set_threshold(10**9)
    gc.callbacks.append(lambda phase, _: found.append(phase) if phase == "stop" else None)
    yield found
    gc.callbacks.pop()
    gc.set_threshold(*thresholds)


def test_a_training_loop_does_not_pile_up_old_batches(collections):
    gradient, batches = irc.grad(lambda w, x: (x @ w).sum()), []
    for _ in range(12):
        x = np.zeros((2048, 4096), "f4")
        batches.append(weakref.ref(x))
        gradient(np.ones((4096, 1), "f4"), x)
        assert sum(batch() is not None for batch in batches) <= 4


def test_a_frozen_weight_is_not_worth_a_collection_in_each_step(collections):
    frozen = np.zeros((5000, 4096), "f4")
    gradient = irc.grad(lambda x: (frozen @ x).sum())
    for _ in range(8):
        gradient(np.ones((4096, 1), "f4"))
    assert len(collections) <= 2
