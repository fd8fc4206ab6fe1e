"""Compares a folder of exported files with its rules, and brings it up to date.

Everything is compiled, then written under temporary names, before any file is replaced: a broken
rule or a full disk changes nothing, and a killed export leaves each file old or new.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from irc import collector
from irc.commands.export.stamp import (
    STAMP,
    SUFFIX,
    current_operators,
    rule_file,
    sources_digest,
    write_stamp,
)
from irc.errors import Error
from irc.support.files import TEMPORARY, locked, make_folder, read_bytes, swapping


class Plan:
    """How the files in `out` differ from the rules in `definitions`. Making one writes nothing."""

    def __init__(
        self,
        definitions: Path,
        out: Path,
        operators: Sequence[str] = (),
        force: bool = False,
        dump_folder: Path | None = None,
    ) -> None:
        self.definitions = definitions
        self.out = out
        self.whole = not operators
        self.compiled: dict[str, bytes] = {}
        self._imported: dict[Path, bytes] = {}
        self._sources = sources_digest(definitions)
        known = None if force or dump_folder else current_operators(out, self._sources)
        if known is None or not set(operators) <= set(known):
            with collector.paused():
                known = self._compile(operators, dump_folder)
        self.operators = sorted(set(operators)) or known
        present = _exported_operators(out)
        self.missing = [name for name in self.compiled if name not in present]
        self.stale = [
            name
            for name, data in self.compiled.items()
            if name in present and read_bytes(rule_file(out, name)) != data
        ]
        self.orphaned = sorted(present.difference(known)) if self.whole else []

    def _compile(self, operators: Sequence[str], dump_folder: Path | None) -> list[str]:
        from irc.commands.export.build import compile_rules, select
        from irc.frontend.registry import load_definitions
        from irc.mindir.writer import to_bytes

        rules = load_definitions(self.definitions, self._imported)
        if not rules:
            raise Error(
                f"{self.definitions}: no rule is registered there; "
                "decorate one with `@bprop_getters.register(...)` or `@bprops.register(...)`"
            )
        spellings: dict[str, str] = {}
        for name, rule in rules.items():
            if (other := spellings.setdefault(name.casefold(), name)) != name:
                raise Error(
                    f"{rule.file}:{rule.line}: {name} and {other} differ only in case, so they "
                    "would share one file on macOS and Windows; rename one"
                )
        for name, module in compile_rules(select(rules, operators), dump_folder):
            try:
                self.compiled[name] = to_bytes(module)
            except Error as error:
                raise Error(f"{rules[name].file}:{rules[name].line}: {error}") from error
        return list(rules)

    def apply(self) -> list[str]:
        """Write what differs, and return the orphans that were irc's own and so were removed."""
        make_folder(self.out)
        with _locked(self.out):
            removed = [name for name in self.orphaned if _remove_if_ours(self.out, name)]
            if self.compiled:
                self._write()
        return removed

    def _write(self) -> None:
        with ExitStack() as stack:
            for name, data in self.compiled.items():
                path = rule_file(self.out, name)
                if not path.exists() or read_bytes(path) != data:  # another export may have run
                    stack.enter_context(swapping(path)).write_bytes(data)
        if self.whole and sources_digest(self.definitions) == self._sources:
            with suppress(Error):  # without a stamp, the next run is only slower
                write_stamp(self.out, self._sources, self._imported, self.compiled)


def _exported_operators(out: Path) -> set[str]:
    try:
        names = os.listdir(out)
    except FileNotFoundError:
        return set()
    except OSError as error:
        raise Error(f"{out}: cannot list it: {error.strerror or error}") from error
    return {name.removesuffix(SUFFIX) for name in names if name.endswith(SUFFIX)}


def _remove_if_ours(out: Path, operator: str) -> bool:
    from irc.mindir.reader import read

    path = rule_file(out, operator)
    try:
        module = read(path)
        # A renamed copy is the user's doing, though irc made its bytes.
        ours = module.producer == "irc" and module.operator == operator
        if ours and module.is_rule and not path.is_symlink():
            path.unlink()
    except (Error, OSError):
        pass
    return not os.path.lexists(path)


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    """Keep other exports out, where the system can, and then clear up after killed ones."""
    with locked(out) as is_held:
        with suppress(OSError):
            for name in os.listdir(out) if is_held else ():
                target = name[1:].rsplit(".", 2)[0]
                if name.endswith(TEMPORARY) and (target == STAMP or target.endswith(SUFFIX)):
                    (out / name).unlink()
        yield
