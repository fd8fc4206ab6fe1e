"""Random programs with broadcasting and control flow: every way of running them must agree."""

import random
import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irc
from irc.core.primitives.convert import public
from irc.eval.interpreter import Interpreter
from irc.frontend.compiler import compile_function
from irc.passes import optimize

SHAPES = [(2, 3), (3,), (2, 1), ()]
TERMS = [
    "F.sin({0}) * {1}",
    "{0} - 0.5 * {1}",
    "{0} / (2 + F.cos({1}))",
    "F.atan({0} * {1})",
    "F.maximum({0}, {1} + 0.1)",
    "F.where({0} > 0.2, {0}, F.cos({1}))",
    "({0} + {1}).mean() + {0}",
    "({0} + s)[::-1, 1:2] * F.sin({1})",
    "F.sin(({0} + s) @ ({1} + s).T).sum()",
]


def expression(rng):
    return rng.choice(TERMS).format(*rng.choices("abcdst", k=2))


def block(rng, depth):
    lines = []
    for _ in range(rng.randint(1, 2)):
        kind = rng.choice(["set", "if", "while", "for"] if depth else ["set"])
        lines.append(f"{rng.choice('st')} = F.sin({rng.choice('st')} + {expression(rng)})")
        if kind == "set":
            continue
        inner = ["    " + line for line in block(rng, depth - 1)]
        test, counter = f"({expression(rng)}).sum() > 0", f"n{depth}"
        if kind == "if":
            lines += [f"if {test}:", *inner, "else:", *("    " + x for x in block(rng, depth - 1))]
        elif kind == "for":
            lines += ["for _ in range((s > 0.3).sum() % 3):", *inner]
        else:
            lines += [
                f"{counter} = 0",
                f"while {test} and {counter} < 3:",
                *inner,
                f"    {counter} += 1",
            ]
    return lines


def program(seed, folder):
    body = ["s, t = a * c, a + b", *block(random.Random(seed), 2), "return (s * t).sum()"]
    source = "from irc import functional as F\ndef f(a, b, c, d):\n    " + "\n    ".join(body)
    (folder / "program.py").write_text(source + "\n")
    return runpy.run_path(str(folder / "program.py"))["f"]


def differences(f, args):
    gradients = [np.zeros_like(x) for x in args]
    for k, x in enumerate(args):
        for index in np.ndindex(x.shape):
            step = np.zeros_like(x)
            step[index] = 5e-8
            ahead, behind = (f(*args[:k], x + sign * step, *args[k + 1 :]) for sign in (1, -1))
            gradients[k][index] = (ahead - behind) / 1e-7
    return gradients


SEEDS = [*range(5), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(5, 60))]


@pytest.mark.parametrize("seed", SEEDS)
def test_all_ways_agree(seed, tmp_path):
    plain, rng = program(seed, tmp_path), np.random.default_rng(seed)
    args, others = ([np.asarray(rng.standard_normal(shape)) for shape in SHAPES] for _ in range(2))
    expected, every = differences(plain, args), (0, 1, 2, 3)

    def check(gradients, wanted=expected):
        for got, want in zip(gradients, wanted, strict=True):
            assert_allclose(got, want, rtol=1e-5, atol=1e-6)

    for module in (compile_function(plain), optimize(compile_function(plain))):
        f = public(Interpreter(module, "program").call)
        assert_allclose(f(*args), plain(*args))
        check(irc.grad(f, every)(*args))
        check(irc.compile(irc.grad(f, every))(*args))
    irc.save(irc.grad(f, every), tmp_path / "gradient.mindir", *args)
    check(irc.load(tmp_path / "gradient.mindir")(*args))
    irc.save(f, tmp_path / "f.mindir", *args)
    check(irc.compile(irc.grad(irc.load(tmp_path / "f.mindir"), every))(*args))
    slope = sum(np.vdot(g, t) for g, t in zip(expected, others, strict=True))
    assert_allclose(irc.jvp(f, args, others)[1], slope, rtol=1e-5, atol=1e-5)
    batch = [np.stack(pair) for pair in zip(args, others, strict=True)]
    both = [np.stack(pair) for pair in zip(expected, differences(plain, others), strict=True)]
    check(irc.vmap(irc.grad(f, every))(*batch), both)
