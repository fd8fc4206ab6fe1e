import subprocess
import sys

from irc.ops.base import operators
from irc.ops.index import FAMILY_OF


def test_the_index_names_the_family_of_every_operator():
    modules = {name: cls.function.__module__ for name, cls in operators().items()}
    found = {name: m.split(".")[2] for name, m in modules.items() if m.startswith("irc.ops.")}
    assert found == FAMILY_OF, "run python tools/index_operators.py"
    assert [name for name, m in modules.items() if m.startswith("irc.") and name not in found] == []


def test_a_gradient_imports_only_the_families_that_it_uses():
    program = (
        "import sys, irc; irc.grad(lambda x: irc.ops.Square()(x))(1.0);"
        "print(*{m.split('.')[2] for m in sys.modules if m.startswith('irc.ops.')})"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert set(loaded) & set(FAMILY_OF.values()) == {"elementwise"}
