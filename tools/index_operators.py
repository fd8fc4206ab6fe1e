"""Write irc/ops/index.py, which says in which family each operator is defined."""

import textwrap
from pathlib import Path

from irc.ops import index
from irc.ops.base import families, operators

_HEAD = '''"""The family of each operator, so that using one imports no others.

`python tools/index_operators.py` writes this file.
"""

_NAMES = {
'''
_TAIL = """}
FAMILY_OF = {name: family for family, names in _NAMES.items() for name in names.split()}
"""


def entry(family: str) -> str:
    package = f"irc.ops.{family}."
    names = [k for k, cls in operators().items() if cls.function.__module__.startswith(package)]
    indent = " " * 8
    lines = textwrap.fill(
        " ".join(sorted(names)), 100, initial_indent=indent, subsequent_indent=indent
    )
    return f'    "{family}": """\n{lines}\n    """,\n' if names else ""


def text() -> str:
    return _HEAD + "".join(map(entry, families())) + _TAIL


if __name__ == "__main__":
    Path(index.__file__).write_text(text())
