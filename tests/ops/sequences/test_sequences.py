"""Operators on containers, strings and numbers give what Python gives."""

import itertools
import operator

import numpy as np
import pytest

import irc
from irc import ops as P
from irc.errors import ArgumentError

ORDERS = {
    "equal": operator.eq,
    "lt": operator.lt,
    "le": operator.le,
    "greater_than": operator.gt,
    "greater_equal": operator.ge,
}


@pytest.mark.parametrize("order", ORDERS)
def test_sequences_compare_as_in_python(order):
    sequences = [(), (1,), (1, 2), (1, 3), (2,), (1.0, 2)]
    for a, b in itertools.product(sequences, sequences):
        assert getattr(P, f"tuple_{order}")()(a, b) is ORDERS[order](a, b)


@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("ListInsert", ([1, 2], -9, 5), [5, 1, 2]),
        ("ListInsert", ([1, 2], 9, 5), [1, 2, 5]),
        ("SequenceSlice", ([1, 2, 3], 9, -9, -2), [3, 1]),
        ("SequenceMul", ([1], -1), []),
        ("SequenceIndex", ((5, 6, 5), 5, -2, 9), 2),
        ("SequenceCount", (("a", (1, 2), 1, [1, 3]), (1, 2)), 1),
        ("InSequence", ("b", ("a", 1)), False),
        ("SequenceMax", ((1, 4, 2),), 4),
        ("tuple_setitem", ((1, 2), -1, "x"), (1, "x")),
        ("TensorToTuple", (np.uint8([3, 200]),), (3, 200)),
        ("scalar_cast", (-2.7, "int32"), -2),
        ("ScalarPow", (2.0, -1), 0.5),
        ("bit_right_shift", (-13, 2), -4),
        ("bit_left_shift", (-13, 2), -52),
        ("bit_xor", (6, 3), 5),
        ("bool_or", (0, 2.5), True),
        ("string_mul", (2, "ab"), "abab"),
        ("string_in", ("b", "abc"), True),
        ("broadcast_shape", ((2, 1), (3,)), (2, 3)),
    ],
)
def test_results_and_their_types(name, args, expected):
    got = getattr(P, name)()(*args)
    assert (got, type(got)) == (expected, type(expected))


def test_python_floats_have_gradients(run):
    def loss(a, b):
        items = P.SequenceMul()(P.ListAppend()([a], b), 2)
        return P.ScalarPow()(P.SequenceMax()(items), 2) + P.TupleToTensor()(items, "float64").sum()

    assert run(irc.grad(loss, (0, 1)), 1.0, 3.0) == (2, 8)


def test_traced_items_are_searched_at_run_time(run):
    def search(x):
        items = P.TensorToTuple()(x)
        return P.SequenceIndex()(items, 7.0), P.tuple_lt()(items, (1.0, 8.0))

    assert run(search, np.array([1.0, 7.0])) == (1, True)


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("SequenceIndex", ((1, 2), 3), "not in the sequence"),
        ("list_getitem", ([1], 1), "has no item 1"),
        ("SequenceMin", ((),), "empty"),
        ("ScalarLog", (0,), "must be positive"),
        ("string_concat", ("a", 1), "expected a string"),
    ],
)
def test_bad_inputs_are_refused(name, args, message):
    with pytest.raises(ArgumentError, match=message):
        getattr(P, name)()(*args)
