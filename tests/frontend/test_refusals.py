"""What cannot be compiled faithfully is refused, at its line, with what to write instead."""

from textwrap import indent

import pytest

from irc.errors import CompileError
from irc.frontend.registry import compile_rule, load_definitions

HEAD = """\
import math, numpy as np, irc
from irc import bprops, bprop_getters
TABLE = [1]
def helper(a, b=2): return a
def many(*args): return args
"""

# The line at fault ends in `#`.
BODIES = [
    ("try: #\n  pass\nfinally:\n  pass", "test the condition with `if`"),
    ("with x: #\n  pass", "move it out"),
    ("import os #", "top of the file"),
    ("global TABLE #", "return the value"),
    ("match x: #\n  case 1: pass", "write `if`"),
    ("y = (z := 1) #", "line of its own"),
    ("yield x #", "return a list"),
    ("y = {1, 2} #", "use a tuple"),
    ("y = (v for v in x) #", "list comprehension"),
    ("print(x) #", "return the value"),
    ("y = type(x) #", "isinstance"),
    ("y = np.exp(x) #", "use `F.exp`"),
    ("y = np.sum(x) #", "use `F.sum`"),
    ("y = math.sqr(x) #", "did you mean 'sqrt'"),
    ("y = duot #", "did you mean 'dout'"),
    ("y = z #\nz = 1", "`z` has no value here"),
    ("y = x * 99999999999999999999 #", "64 bits"),
    ("y = irc.grad(helper)(x) #", "live object"),
    ("x.field = 1 #", "only a local name"),
    ("raise x #", "raise an exception class"),
    ("helper() #", "needs a value for `a`"),
    ("helper(1, 2, 3) #", "at most 2"),
    ("helper(1, a=1) #", "`a` twice"),
    ("helper(1, bb=1) #", "did you mean 'b'"),
    ("helper(**x) #", "each keyword"),
    ("len(x, x) #", "cannot take 2"),
    ("helper(lambda *xs, k: xs) #", "wrap it in a lambda"),
    ("@helper #\ndef f(): pass", "takes no decorator"),
    # Python would show these changes through a second name.
    ("a = []\nb = a\na.append(1) #\nreturn b", "through `b`"),
    ("a = []\nb = a\na += [1] #\nreturn b", "through `b`"),
    ("a = [1]\nb = a\na *= 2 #\nreturn b", "through `b`"),
    ("a = []\nb = (a, 1)\na.extend(x) #\nreturn b", "through `b`"),
    ("a = {}\nb = helper(a)\na[1] = 2 #\nreturn b", "through `b`"),
    ("a = []\nb = a if x else []\nb.append(1) #\nreturn a", "through `a`"),
    ("a = [[1]]\nb = a[0]\nb.append(1) #\nreturn a", "through `a`"),
    ("a = []\nb = []\nfor i in x:\n  a.append(i) #\n  b.append(a)\nreturn b", "through `b`"),
    ("a = []\ndef get(): return a\nb = get()\na.append(1) #\nreturn b", "through `b`"),
    ("a = []\ndef get(b=a): return b\na.append(1) #\nreturn get()", "through `get`"),
    ("a = [1]\nfor v in a:\n  a.append(v) #", "being iterated"),
    ("a = [1]\nfor i, v in enumerate(a):\n  a[1] = v #", "being iterated"),
    ("a = x.copy()\nb = a[1:]\na[1] = 0 #\nreturn b", "through `b`"),
    ("a = x.copy()\nb = a.T\na[1] = 0 #\nreturn b", "through `b`"),
    ("x[0] = 1 #", "other code holds"),
    ("x += [1] #", "other code holds"),
    ("a = TABLE\na.append(1) #", "other code holds"),
    ("a = TABLE\na += (1,) #", "other code holds"),
    ("a = helper(x)\na[0] = 1 #", "other code holds"),
    ("a = x.reshape(-1)\na[0] = 1 #", "other code holds"),
    ("y = np.zeros(-1) #", "fails on its constants"),
    ("TABLE.append(1) #", "enclosing scope"),
    ("a = []\ndef f():\n  a.append(1) #\nf()", "enclosing scope"),
    ("a = [[]]\na[0].append(1) #", "statement of its own"),
    ("a = [[]]\na[0] += [1] #", "inside another value"),
    ("a = [[0]]\na[0][0] = 1 #", "only a local name"),
    ("a = [1]\ny = a.pop() + 1 #", "statement of its own"),
    ("a = [1]\nadd = a.append #\nadd(1)", "statement of its own"),
    ("a = [2, 1]\na.sort() #", "sorted"),
    # Python would read the captured variable when the function is called.
    ("k = 1\nf = helper(lambda: k) #\nk = 2\nreturn f()", "captures `k`"),
    ("fs = [lambda: i for i in x] #", "captures `i`"),
    ("k = 1\ndef g(): return k\nf = helper(lambda: g()) #\nk = 2", "captures `k`"),
]


def refusal(folder, text):
    (folder / "rule.py").write_text(HEAD + text)
    with pytest.raises(CompileError) as caught:
        compile_rule(load_definitions(folder)["Op"])
    return str(caught.value)


@pytest.mark.parametrize(("body", "hint"), BODIES)
def test_refusal_gives_the_file_the_line_and_a_hint(tmp_path, body, hint):
    text = "@bprops.register('Op')\ndef bprop(x, out, dout):\n" + indent(body, "  ")
    message = refusal(tmp_path, text)
    lines = (HEAD + text).splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if line.endswith("#")]
    assert message.startswith(f"{tmp_path / 'rule.py'}:{number}: ")
    assert message.endswith(lines[number - 1].strip())
    assert hint in message


@pytest.mark.parametrize(
    ("registry", "text", "hint"),
    [
        ("bprop_getters", "def f(x, out, dout): return dout", "`bprops.register`"),
        ("bprops", "def f(self): return helper", "`bprop_getters.register`"),
        ("bprops", "def f(*args): return args", "each by name"),
        ("bprop_getters", "def f(self):\n def bprop(x, out, dout): pass", "`return bprop`"),
        ("bprop_getters", "def f(self):\n if self.a: return lambda x, o, d: d", "every path"),
        ("bprop_getters", "def f(self): return many", "name each parameter"),
        (
            "bprop_getters",
            "def f(self): return (lambda x, o, d: d) if self.a else (lambda x, y, o, d: d)",
            "same number",
        ),
    ],
)
def test_a_rule_of_the_wrong_shape(tmp_path, registry, text, hint):
    assert hint in refusal(tmp_path, f"@{registry}.register('Op')\n{text}")
