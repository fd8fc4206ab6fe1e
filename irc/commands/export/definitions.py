"""What an exported folder holds beside its rules, so that another runtime can run them."""

from collections.abc import Collection
from pathlib import Path

from irc.core.primitive import PRIMITIVES
from irc.definitions.build import Builder
from irc.definitions.core_table import CORE, IMPLICIT_PRIMITIVES
from irc.definitions.references import References, references
from irc.mindir.reader import from_bytes
from irc.ops.base import operators
from irc.support.files import library_folder, read_bytes
from irc.support.rule_files import OPERATORS, rule_file, rule_name


def definition_files(
    wanted: References, ruled: Collection[str], is_whole: bool, read: dict[Path, bytes]
) -> dict[str, bytes]:
    """The files under operators/ for rules that call `wanted`, in a folder that has `ruled`.

    `read` receives the built-in rule files that were copied.
    """
    if is_whole and set(ruled) >= IMPLICIT_PRIMITIVES:
        # A whole library. An operator without a rule has the gradient of its definition.
        own = (name for name, cls in operators().items() if cls.is_built_in)
        wanted.operators.update(own)
    builder, copied = Builder(), {}
    while wanted:
        builder.reach(wanted)
        wanted = References()
        for name in sorted(_differentiated(builder.reached).difference(ruled)):
            path, place = (
                rule_file(library_folder("generated"), name),
                f"{OPERATORS}/{rule_name(name)}",
            )
            if place not in copied and path.exists():
                copied[place] = read[path] = read_bytes(path)
                wanted.update(references(from_bytes(copied[place], path)))
    return {found.path: found.data for found in builder.definitions()} | copied


def _differentiated(reached: References) -> set[str]:
    """The primitives whose rules `core.vjp` may need."""
    if "core.vjp" not in reached.functions:
        return set()
    called = {name for name in PRIMITIVES if f"core.{name}" in reached.functions & CORE}
    return called | IMPLICIT_PRIMITIVES
