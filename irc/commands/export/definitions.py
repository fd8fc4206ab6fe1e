"""What an exported folder holds beside its rules, so that another runtime can run them."""

from collections.abc import Collection, Iterable
from pathlib import Path

from irc.core.primitive import PRIMITIVES
from irc.definitions.build import Builder, Share
from irc.definitions.core_table import CORE, IMPLICIT_PRIMITIVES
from irc.definitions.references import References, references
from irc.errors import Error
from irc.mindir.reader import from_bytes
from irc.ops.base import operators
from irc.support.files import library_folder, read_bytes
from irc.support.rule_files import OPERATORS, rule_file, rule_name


def library_operators(ruled: Collection[str]) -> list[str]:
    """All of irc's operators, module by module, if a folder with these rules is a whole library.

    There, an operator without a rule has the gradient of its definition, and so needs one too.
    """
    if not IMPLICIT_PRIMITIVES.issubset(ruled):
        return []
    own = [cls for cls in operators().values() if cls.is_built_in]
    return [cls.name for cls in sorted(own, key=lambda cls: cls.function.__module__)]


def definition_files(
    wanted: References, ruled: Collection[str], shares: Iterable[Share], read: dict[Path, bytes]
) -> dict[str, bytes]:
    """The files under operators/ for rules that call `wanted`, in a folder that has `ruled`.

    `shares` are compiled already. `read` receives the built-in rule files that were copied.
    """
    builder, copied = Builder(), {}
    builder.reach(References(functions=wanted.functions))  # while the shares are being compiled
    for share in shares:
        wanted.update(builder.absorb(share))
    while wanted:
        builder.reach(wanted)
        wanted = References()
        for name in sorted(_differentiated(builder.reached).difference(ruled)):
            path = rule_file(library_folder("generated"), name)
            place = f"{OPERATORS}/{rule_name(name)}"
            if place not in copied and path.exists():
                copied[place] = read[path] = read_bytes(path)
                wanted.update(references(from_bytes(copied[place], path)))
    spellings: dict[str, str] = {}
    for found in builder.definitions():
        if (other := spellings.setdefault(found.path.casefold(), found.name)) != found.name:
            raise Error(
                f"{found.name} and {other} differ only in case, so their definitions would share "
                "one file on macOS and Windows; rename one"
            )
    return dict(sorted([*((d.path, d.data) for d in builder.definitions()), *copied.items()]))


def _differentiated(reached: References) -> set[str]:
    """The primitives whose rules `core.vjp` may need."""
    if "core.vjp" not in reached.functions:
        return set()
    called = reached.functions & CORE
    return {name for name in PRIMITIVES if f"core.{name}" in called} | IMPLICIT_PRIMITIVES
