import sys
from types import SimpleNamespace

import pytest

import irc
from irc.errors import CompileError
from irc.frontend.registry import compile_rule, load_definitions

RULE = """
from irc import bprops
@bprops.register({name!r})
def bprop(x, out, dout):
    return (dout * K,)
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_a_registration_says_what_and_where(tmp_path):
    text = (
        "from irc import bprop_getters\n"
        "@bprop_getters.register('B')\n"
        "@bprop_getters.register('A', convention='why')\n"
        "def getter(self):\n"
        "    return lambda x, y, out, dout: (dout, dout)\n"
    )
    rules = load_definitions(write(tmp_path, {"r.py": text}))
    assert [(r.operator, r.takes_self, r.convention, r.line) for r in rules.values()] == [
        ("A", True, "why", 2),
        ("B", True, None, 2),
    ]
    module = compile_rule(rules["A"])
    assert (module.is_rule, module.takes_self, module.operator) == (True, True, "A")
    assert len(module.entry.params) == 5


@pytest.mark.parametrize(
    "importing",
    [
        "from shared import K",
        "from ..shared import K",
        "import shared; K = shared.K",
        "from near import K",
        "from . import near; K = near.K",
        "from sub.near import K",
        "import sub.near; K = sub.near.K",
        "import sub.near as near; K = near.K",
        "from sub import K",
        "import math; K = math.isqrt(49)",
    ],
)
def test_every_way_to_import_a_sibling_runs_it_once(tmp_path, importing):
    files = {
        "shared.py": "K = 7" + RULE.format(name="Shared"),
        "math.py": "",
        "sub/__init__.py": "K = 7",
        "sub/near.py": "K = 7" + RULE.format(name="Near"),
        "sub/user.py": importing + RULE.format(name="User"),
    }
    rules = load_definitions(write(tmp_path, files))
    assert list(rules) == ["Near", "Shared", "User"]
    assert rules["User"].function(0, 0, 1) == (7,)


def test_loading_again_sees_edits_and_leaves_no_module(tmp_path):
    write(tmp_path, {"r.py": "from constants import K" + RULE.format(name="A")})
    for value in (1, 2):
        write(tmp_path, {"constants.py": f"K = {value}"})
        assert load_definitions(tmp_path)["A"].function(0, 0, 1) == (value,)
    files = [str(getattr(module, "__file__", "")) for module in list(sys.modules.values())]
    assert not any(str(tmp_path) in file for file in files)


def test_two_rules_for_one_operator_name_both_places(tmp_path):
    write(tmp_path, {"a.py": RULE.format(name="A"), "b.py": "\n" + RULE.format(name="A")})
    with pytest.raises(CompileError, match=r"b\.py:4: A already has a rule at .*a\.py:3"):
        load_definitions(tmp_path)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\ndef f(:\n", r"r\.py:2: not valid Python.*\n    def f\(:"),
        (b"\nreturn 1\n", r"r\.py:2: SyntaxError"),
        (b"x = 1\ny = x / 0\n", r"r\.py:2: ZeroDivisionError.*\n    y = x / 0"),
        (b"import no_such_module_here", r"r\.py:1: ModuleNotFoundError"),
        (b"raise SystemExit(0)", r"r\.py:1: SystemExit"),
        (b"\n\nx = '\xe9'", r"r\.py: not valid Python.*UTF-8"),
        (b"x = 1\0", r"r\.py.*not valid Python"),
        (RULE.format(name="../A").encode(), r"r\.py:3: '\.\./A' cannot name a file"),
        (RULE.format(name=3).encode(), r"r\.py:3: register takes an operator or its name"),
    ],
)
def test_a_file_that_does_not_run_is_a_located_error(tmp_path, data, message):
    (tmp_path / "r.py").write_bytes(data)
    with pytest.raises(CompileError, match=message):
        load_definitions(tmp_path)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(irc.Error, match="absent: there is no such folder"):
        load_definitions(tmp_path / "absent")


def test_register_returns_the_function(monkeypatch):
    registered = {}
    monkeypatch.setattr("irc.frontend.registry.REGISTERED", registered)

    def bprop(x, out, dout):
        return (dout,)

    assert irc.bprops.register(SimpleNamespace(rule_name="Mine"))(bprop) is bprop
    assert registered["Mine"].function is bprop
