"""Before-and-after tests of one rewrite of the typed graph, with the graph verified around it."""

import functools

import numpy as np

from irc.core.graph import execute
from irc.core.text import to_text
from irc.core.verify import same_type, verify
from irc.runtime.staging import stage
from irc.transforms.optimize.prune import prune
from irc.transforms.optimize.rewriter import Rewriter


def checked(rewrite):
    """The rewrite, failing under its own name where its replacement has another type."""

    @functools.wraps(rewrite.function)
    def function(site, *inputs, **params):
        new = rewrite.function(site, *inputs, **params)
        if new is not None:
            old = site.primitive.infer(*inputs, **params)
            pairs = zip(new, old, strict=True) if site.primitive.multiple else [(new, old)]
            assert all(same_type(*pair) for pair in pairs), f"{function.__name__} changes a type"
        return new

    return rewrite._replace(function=function)


def rewritten(graph, rewrites):
    verify(graph)
    result = prune(Rewriter(list(map(checked, rewrites))).transform(graph))
    verify(result)
    return result


def assert_rewrites(rewrite, before, after, *arrays, rtol=1e-5):
    """`before` and `after` are functions of the arrays. The rewrite turns one into the other."""
    graph, expected = (rewritten(stage(f, arrays).graph, []) for f in (before, after))
    result = rewritten(graph, [rewrite])
    assert to_text(result) == to_text(expected)
    assert (to_text(result) == to_text(graph)) == (before is after), "it has nothing to rewrite"
    for got, want in zip(execute(result, arrays), execute(graph, arrays), strict=True):
        np.testing.assert_allclose(got, want, rtol=rtol, strict=True)


def assert_unchanged(rewrite, function, *arrays):
    assert_rewrites(rewrite, function, function, *arrays)
