"""The rewrites of `algebra` and `regrouping`, one at a time: where each fires, and where not."""

import numpy as np
import pytest

from irc import core
from irc.core import broadcast_to, concat, pad, where
from irc.transforms.optimize import algebra, regrouping
from irc.transforms.optimize.rewriter import rewrite
from tests.rewrites import assert_rewrites, assert_unchanged

X = np.random.default_rng(0).normal(size=(4, 6)).astype("float32")
Y = X[::-1] * 2
AT = np.array([[1], [5], [1], [-1]])


def scattered(base, x):
    return core.scatter_along(base, AT, x[:, 3:4], 1)


def sparse(x):
    return scattered(core.zeros_like(x), x)


def columns(x, before, after):
    return pad(x, [(0, 0), (before, after)])


def gram(x, y):
    return x.T @ y


def transposed_gram(x, y):
    left = x.T
    return y.T @ left.T


def rows_of_six(x):
    return x.reshape(2, 3, 6)


# By the rewrite's name: (before, after) pairs of functions of x and y.
CHANGES = {
    "broadcast_last": [
        (lambda x, y: -broadcast_to(x, (3, 4, 6)), lambda x, y: broadcast_to(-x, (3, 4, 6)))
    ],
    "neutral_operand": [
        (lambda x, y: (0 + 1 * x / 1 - 0) ** 1, lambda x, y: x),
        (lambda x, y: x * core.ones((2, 4, 6)), lambda x, y: broadcast_to(x, (2, 4, 6))),
        (lambda x, y: (x < y) & True, lambda x, y: x < y),
    ],
    "square_by_product": [(lambda x, y: x**2.0, lambda x, y: x * x)],
    "double_negation": [(lambda x, y: -core.negative(x), lambda x, y: x)],
    "negated_term": [
        (lambda x, y: x + -y, lambda x, y: x - y),
        (lambda x, y: -x + y, lambda x, y: y - x),
        (lambda x, y: x - -y, lambda x, y: x + y),
    ],
    "known_choice": [
        (lambda x, y: where(False, x, y), lambda x, y: y),
        (lambda x, y: where(x < y, x, x), lambda x, y: x),
        (lambda x, y: where(~(x < y), x, y), lambda x, y: where(x < y, y, x)),
    ],
    "exact_cast_between": [(lambda x, y: x.astype("f8").astype("f2"), lambda x, y: x.astype("f2"))],
    "one_reshape": [(lambda x, y: x.reshape(24).reshape(3, 8), lambda x, y: x.reshape(3, 8))],
    "one_broadcast": [
        (lambda x, y: broadcast_to(x, (1, 4, 6)), lambda x, y: x.reshape(1, 4, 6)),
        (
            lambda x, y: broadcast_to(broadcast_to(x, (2, 4, 6)), (3, 2, 4, 6)),
            lambda x, y: broadcast_to(x, (3, 2, 4, 6)),
        ),
    ],
    "one_transpose": [(lambda x, y: x.T.T, lambda x, y: x)],
    "transpose_after_splitting": [
        (
            lambda x, y: x.reshape(6, 4).T.reshape(4, 3, 2),
            lambda x, y: x.reshape(6, 4).reshape(3, 2, 4).transpose(2, 0, 1),
        )
    ],
    "one_slice": [(lambda x, y: x[1:, 1::2][::2, 1:], lambda x, y: x[1::2, 3::2])],
    "adjoining_pads": [
        (
            lambda x, y: columns(y, 7, 0) + columns(x, 1, 6),
            lambda x, y: columns(concat([x, y], 1), 1, 0),
        )
    ],
    "no_stop_gradient": [(lambda x, y: core.stop_gradient(x), lambda x, y: x)],
    "bias_before_reshape": [
        (
            lambda x, y: rows_of_six(gram(x, y)) + X[0],
            lambda x, y: rows_of_six(gram(x, y) + X[0]),
        )
    ],
    "transposed_product": [(lambda x, y: gram(x, y).T, transposed_gram)],
    "sum_of_scattered": [
        (
            lambda x, y: [z := sparse(x), z.sum(1, keepdims=True)],
            lambda x, y: [sparse(x), x[:, 3:4]],
        )
    ],
    "scatter_into_dense": [(lambda x, y: y + sparse(x), lambda x, y: scattered(y, x))],
    "one_concat": [(lambda x, y: concat([concat([x, y]), x]), lambda x, y: concat([x, y, x]))],
}
STAYS = {
    "broadcast_last": [lambda x, y: x + y[0]],
    "neutral_operand": [lambda x, y: [0 - x, 1 / x, x * 0, 1**x]],
    "square_by_product": [lambda x, y: x**3.0],
    "double_negation": [lambda x, y: -abs(-x)],
    "negated_term": [lambda x, y: -x - y],
    "known_choice": [lambda x, y: where(X < 0, x, y)],
    "exact_cast_between": [
        lambda x, y: x.astype("f2").astype("f4"),
        lambda x, y: x.astype("i8").astype("f4"),
    ],
    "one_reshape": [lambda x, y: x.reshape(6, 4).T.reshape(24)],
    "one_broadcast": [lambda x, y: broadcast_to(x, (2, 4, 6))],
    "one_transpose": [lambda x, y: x.T],
    "transpose_after_splitting": [lambda x, y: x.reshape(6, 4).T.reshape(3, 2, 4)],
    "one_slice": [lambda x, y: (-x[1:])[1:]],
    "adjoining_pads": [lambda x, y: columns(x, 0, 7) + columns(y, 7, 0)],
    "bias_before_reshape": [
        lambda x, y: gram(x, y).reshape(12, 3) + X[0, :3],
        lambda x, y: [z := gram(x, y), rows_of_six(z) + X[0]],
    ],
    "transposed_product": [lambda x, y: [z := gram(x, y), z.T]],
    "sum_of_scattered": [lambda x, y: [z := sparse(x), z.sum(0, keepdims=True)]],
    "scatter_into_dense": [lambda x, y: y - sparse(x), lambda x, y: y + scattered(x, x)],
    "one_concat": [lambda x, y: concat([concat([x, y])] * 2, 1)],
}


def cases(table):
    return [
        pytest.param(vars(algebra).get(name) or vars(regrouping)[name], case, id=f"{name}-{k}")
        for name, listed in table.items()
        for k, case in enumerate(listed)
    ]


@pytest.mark.parametrize(("rule", "pair"), cases(CHANGES))
def test_it_fires(rule, pair):
    assert_rewrites(rule, *pair, X, Y)


@pytest.mark.parametrize(("rule", "function"), cases(STAYS))
def test_it_does_not_fire(rule, function):
    assert_unchanged(rule, function, X, Y)


def test_a_rewrite_that_changes_a_type_is_named():
    @rewrite(core.negative.primitive)
    def drops_a_row(site, x):
        return x[1:]

    with pytest.raises(AssertionError, match="drops_a_row changes a type"):
        assert_rewrites(drops_a_row, lambda x: -x, lambda x: x[1:], X)
