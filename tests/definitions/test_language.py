"""The built-ins and members outside the core are defined as Python has them."""

import math

import numpy as np
import pytest
from minimal_runtime import load_rule

from irc.commands.export.sync import Plan

# Nothing here is a constant to the compiler, so nothing is folded.
NAMES = {"n": 7, "r": -2.5, "t": (3, 1, 2, 1), "s": " Ab,cD ", "d": {"a": 1, "b": 2}}
EXPRESSIONS = """
abs(r), abs(n), +n, ~n, n << 2, n >> 1, divmod(-n, 2), n > r, n >= 7, n not in t
round(r), round(r + 0.04, 1), round(n), min(t), max(r, n), sum(t, r), sorted(t), list(reversed(t))
any(t), all((*t, 0)), list(enumerate(t, n)), hasattr(t, "index"), hasattr(s, "shape")
t.index(1), t.count(1), d.get("c", n), list(d.items()), list(d.keys()), list(d.values())
s.lower(), s.upper(), s.strip(), s.split(","), s.split(), s.replace("b,", ""), "-".join((s, s))
s.find("c"), s.find("x"), s.index("D"), s.count(" "), s.startswith((" A", "x")), s.endswith("x")
math.floor(r), math.ceil(r), math.trunc(r), math.fabs(r), math.prod(t), math.copysign(n, r * 0)
math.gcd(n * 2, -4), math.lcm(n, 4), math.factorial(n), math.comb(n, 3), math.isqrt(n * 9)
math.sqrt(n), math.log(n), math.log(n, 3), math.log2(n), math.log10(n), math.pow(n, r)
math.hypot(n, r), math.atan2(r, n), math.fmod(r, 2), math.erf(r), math.isfinite(r), math.isnan(r)
""".strip().splitlines()
RULE = """
@bprops.register("E{}")
def bprop(x, out, dout):
    n, r, t, s, d = x
    return (({}),)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("language")
    (root / "defs").mkdir()
    rules = "".join(RULE.format(k, line) for k, line in enumerate(EXPRESSIONS))
    (root / "defs" / "rules.py").write_text("import math\nfrom irc import bprops\n" + rules)
    Plan(root / "defs", root / "out").apply()
    return root / "out"


@pytest.mark.parametrize("k", range(len(EXPRESSIONS)))
def test_a_definition_agrees_with_python(folder, k):
    (results,) = load_rule(folder, f"E{k}")(tuple(NAMES.values()), None, None)
    for got, want in zip(results, eval(EXPRESSIONS[k], {"math": math, **NAMES}), strict=True):
        assert type(got) is type(want)
        assert np.isclose(got, want, rtol=1e-14) if isinstance(want, float) else got == want
