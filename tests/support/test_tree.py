import gc
import weakref

import numpy as np
import pytest

import irc
from irc.support import tree

STRUCTURE = tree.flatten((0, {"a": [0, 0], "b": 0}, ()))[1]


def test_leaves_follow_the_order_of_the_structure():
    assert tree.flatten_as(STRUCTURE, [1, {"b": 4, "a": (2, 3)}, []], "it") == [1, 2, 3, 4]
    assert tree.flatten_as(STRUCTURE, (1, 2, 3), "it", spread=True) == [1, 2, 2, 2]


@pytest.mark.parametrize(
    "other",
    [
        1,
        (1, 2, ()),
        (1, {"a": [2, 3], "b": 4}),
        ([1], {"a": [2, 3], "b": 4}, ()),
        (1, {"a": [2, 3], "c": 4}, ()),
        (1, [[2, 3], 4], ()),
        (1, {"a": {0: 2, 1: 3}, "b": 4}, ()),
    ],
)
def test_another_structure_is_refused(other):
    with pytest.raises(irc.Error, match="it has the structure"):
        tree.flatten_as(STRUCTURE, other, "it")


@pytest.mark.parametrize("use", [tree.leaves, lambda x: tree.flatten_as(None, x, "it")])
def test_an_array_is_freed_without_the_cycle_collector(use):
    x = np.ones(3)
    watched = weakref.ref(x)
    gc.disable()
    try:
        use(x)
        del x
        assert watched() is None
    finally:
        gc.enable()
