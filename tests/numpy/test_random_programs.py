"""Seeded programs in the style of NumPy: run plainly, traced, compiled and under @irc.function."""

import random
import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irc

# Each gives a 3x4 array of floats, from the arrays {a} and {b}, `labels` and a small int {k}.
EXPRESSIONS = """
{a} * {b} - {k}
np.tanh({a}) / (1 + {b} ** 2)
np.roll({a}, {k}, 1) + {b}[::-1]
np.where({a} > {b}.mean() + 0.01, {a}, np.exp(-{b} * {b}))
{a} - {a}.mean(0) * {b}.std(1, keepdims=True)
np.sort({a} + np.arange(4) / 7, 1) * [1, -1, 2, 0.5]
np.cumsum({a}, 0) / np.sqrt({b}.var() + 1)
np.tril({a} @ {b}.T) @ {a} / 10
np.einsum("ij,kj,kl->il", {a}, {b}, {a}) / 10
np.pad({a}, 1, "reflect")[{k} % 3 :][:3, 1:5]
np.vstack([{a}[0], {b}[1:]])
np.hstack(np.split({a}, 2, 1)[::-1])
np.logaddexp({a}, {b}[{k} % 3])
{a} * (labels == [1, 0, 3, 2]) + {b}[:, labels]
np.take_along_axis({a}, np.stack([labels] * 3), 1) * 2 ** -{k}
np.linalg.solve({a} @ {a}.T + np.eye(3), {b})
np.fft.irfft(np.fft.rfft({a}) * np.fft.rfft(np.sin({b})))
{a} / (1 + np.linalg.norm({b} + 0.1, axis=1))[:, None]
np.diff({a}, prepend=0) + np.outer({b}.sum(1), labels) / 9
{a}.T.reshape(3, 4) * {b}.sum(1, np.float64)[0] / 4
np.clip({a}, -0.9, None) * labels.astype("uint8").sum() / 8
""".strip().splitlines()
STATEMENTS = [
    "{new} = {value}",
    "{new} = {value}",
    "{new} = {a}.copy()\n{new} += {value}",
    "{new} = {value}\nfor i in range({k}):\n    {new} = np.sin({new}) + {b} * 2 ** -i",
    "{new} = {value}\n{new} *= {{0: 0.5, 1: 2.0}}.get({k}, -1.0)",
]
# What these do shows through another name, which @irc.function's `+=` never does.
SHARING = [
    "{new} = {a}\n{new} += {value}",
    "{new} = {value}\nrow = {a}[{k} % 3]\nrow -= 1",
    "{new} = copy.deepcopy([{a}])[0]\n{new} *= {value}",
    "scale = np.ones(4)\n{new} = {a} * scale\nscale *= 3\n{new} = {new} + {b} * scale",
]
LABELS = np.array([1, 2, 3, 0])


def program(seed, statements, folder):
    rng, names, lines = random.Random(seed), ["a", "b"], ["a, b = x * 1, y * 1"]

    def filled(template, **more):
        return template.format(a=rng.choice(names), b=rng.choice(names), k=rng.randrange(4), **more)

    for number in range(5):
        value = filled(rng.choice(EXPRESSIONS))
        lines += filled(rng.choice(statements), new=f"v{number}", value=value).splitlines()
        names.append(f"v{number}")
    lines.append(f"return np.sin({names[-1]} + {rng.choice(names[:-1])}).sum()")
    path = folder / "program.py"
    body = "".join(f"    {line}\n" for line in lines)
    path.write_text(f"import copy\nimport numpy as np\n\ndef f(x, y, labels):\n{body}")
    return runpy.run_path(str(path))["f"]


def check(plain, transformed, rng):
    x, y, dx, dy = rng.normal(size=(4, 3, 4))
    value, (for_x, for_y) = transformed(x, y, LABELS)
    assert_allclose(value, plain(x, y, LABELS), rtol=1e-6, atol=1e-7)
    ahead, behind = (plain(x + h * dx, y + h * dy, LABELS) for h in (1e-7, -1e-7))
    assert_allclose((for_x * dx + for_y * dy).sum(), (ahead - behind) / 2e-7, rtol=1e-3, atol=1e-4)


def seeds(quick, count):
    return [pytest.param(k, marks=[pytest.mark.slow] if k >= quick else []) for k in range(count)]


@pytest.mark.parametrize("seed", seeds(3, 30))
def test_every_way_to_run_a_program_agrees(seed, tmp_path, rng):
    f = program(seed, STATEMENTS, tmp_path)
    for gradient in irc.value_and_grad(f, (0, 1)), irc.value_and_grad(irc.function(f), (0, 1)):
        check(f, gradient, rng)
        check(f, irc.compile(gradient, threads=1), rng)


def test_a_program_that_shares_memory_is_right_or_refused(tmp_path, rng):
    outcomes = []
    for seed in range(24):
        f = program(seed, STATEMENTS + SHARING, tmp_path)
        try:
            check(f, irc.value_and_grad(f, (0, 1)), rng)
            outcomes.append("right")
        except irc.Error as error:
            assert "through another name" in str(error)
            outcomes.append("refused")
    assert outcomes.count("right") >= 8 and outcomes.count("refused") >= 4
