"""Compares a folder of exported files with its rules, and brings it up to date.

Everything is compiled, then written under temporary names, before any file is replaced: a broken
rule or a full disk changes nothing, and a killed export leaves each file old or new.
Files are named here by their paths inside the folder.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from irc.commands.export.stamp import STAMP, current_files, holds, sources_digest, write_stamp
from irc.errors import Error
from irc.support.files import TEMPORARY, locked, make_folder, swapping
from irc.support.gc_pause import gc_paused
from irc.support.lookups import Imported
from irc.support.rule_files import (
    FUNCTIONS,
    OPERATORS,
    SUFFIX,
    function_definition,
    operator_definition,
    rule_name,
)


class Plan:
    """How the files in `out` differ from the rules in `definitions`. Making one writes nothing.

    With `keep_going`, what does not compile is listed in `failures` and keeps its old file.
    """

    def __init__(
        self,
        definitions: Path,
        out: Path,
        operators: Sequence[str] = (),
        force: bool = False,
        dump_folder: Path | None = None,
        keep_going: bool = False,
        target: str = "irc",
        device_target: str = "CPU",
    ) -> None:
        self.target, self.device_target = target, device_target
        self.notes: list[str] = []
        self.definitions = definitions
        self.out = out
        self.whole = not operators
        self.compiled: dict[str, bytes] = {}
        self.failures: dict[str, Error] = {}  # by operator, or by a source file that did not run
        self._imported: Imported = []
        self._copied: dict[Path, bytes] = {}
        self._sources = self._digest()
        present = _exported_files(out)
        asked = sorted(set(map(rule_name, operators)))
        known = None if force or dump_folder else current_files(out, self._sources)
        if known is None or not set(asked) <= set(known):
            with gc_paused():
                self._compile(operators, dump_folder, keep_going)
            self.files = known = list(self.compiled)
        else:
            self.files = asked or known
        self.missing = [name for name in self.compiled if name not in present]
        self.stale = [
            name
            for name, data in self.compiled.items()
            if name in present and not holds(out, name, data)
        ]
        is_complete = self.whole and not self.failures
        self.orphaned = sorted(present.difference(known)) if is_complete else []

    def _digest(self) -> str:
        return sources_digest(self.definitions, f"{self.target} {self.device_target} ")

    def _compile(self, operators: Sequence[str], dump: Path | None, keep_going: bool) -> None:
        from irc.commands.export.build import check_spellings, compile_rules, load_rules, select
        from irc.commands.export.definitions import definition_files, library_operators
        from irc.definitions import workers
        from irc.definitions.references import References, references
        from irc.mindir.writer import to_bytes
        from irc.mindspore.rule_export import to_native_bytes

        failures = self.failures if keep_going else None
        is_native = self.target == "mindspore"
        rules = load_rules(
            self.definitions, self._imported, failures, self.device_target, is_native
        )
        if not rules and not failures:
            raise Error(
                f"{self.definitions}: no rule is registered there; "
                "decorate one with `@bprop_getters.register(...)` or `@bprops.register(...)`"
            )
        check_spellings(rules)
        ruled = set(rules)
        if failures:  # a rule that is asked for may be in a file that did not run
            rules = {name: rules[name] for name in operators or rules if name in rules}
        selected = select(rules, () if failures else operators)
        self.notes = [
            f"{rule.file}:{rule.line}: this rule of {rule.operator} replaces {rule.replaces}"
            for rule in selected
            if rule.replaces
        ]
        library = library_operators(ruled) if self.whole and not is_native else []
        wanted = References(set(library))
        with workers.compiling(library) as shares:
            for name, module in compile_rules(selected, dump, failures, is_native):
                try:
                    data = to_native_bytes(module, rules[name]) if is_native else to_bytes(module)
                    self.compiled[rule_name(name)] = data
                except Error as error:
                    located = Error(f"{rules[name].file}:{rules[name].line}: {error}")
                    if not keep_going:
                        raise located from error
                    self.failures[name] = located
                else:
                    wanted.update(references(module))
                    wanted.operators.add(name)
            if not is_native:
                self.compiled |= definition_files(wanted, ruled, shares, self._copied)

    def apply(self) -> list[str]:
        """Write what differs, and return the orphans that were irc's own and so were removed."""
        make_folder(self.out)
        with _locked(self.out):
            removed = [name for name in self.orphaned if _remove_if_ours(self.out, name)]
            if self.compiled:
                self._write()
        return removed

    def _write(self) -> None:
        for folder in set(map(os.path.dirname, self.compiled)):
            make_folder(self.out / folder)
        with ExitStack() as stack:
            for name, data in self.compiled.items():
                if not holds(self.out, name, data):  # another export may have run
                    stack.enter_context(swapping(self.out / name)).write_bytes(data)
        if self.whole and not self.failures and self._digest() == self._sources:
            with suppress(Error):  # without a stamp, the next run is only slower
                write_stamp(self.out, self._sources, self._imported, self._copied, self.compiled)


def _exported_files(out: Path) -> set[str]:
    return {name for name in _listed(out) if name.endswith(SUFFIX)} | {
        f"{folder}/{name}"
        for folder in (OPERATORS, FUNCTIONS)
        for name in _listed(out / folder)
        if name.endswith(".mindir")
    }


def _listed(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise Error(f"{folder}: cannot list it: {error.strerror or error}") from error


def _remove_if_ours(out: Path, name: str) -> bool:
    from irc.mindir.reader import read

    path = out / name
    try:
        module = read(path)
        if module.defines:
            own_names = [operator_definition(module.defines), function_definition(module.defines)]
        else:
            rule = rule_name(module.operator or "")
            own_names = [rule, f"{OPERATORS}/{rule}"] if module.is_rule else []
        # A renamed copy is the user's doing, though irc made its bytes.
        if module.producer == "irc" and name in own_names and not path.is_symlink():
            path.unlink()
    except (Error, OSError):
        pass
    return not os.path.lexists(path)


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    """Keep other exports out, where the system can, and then clear up after killed ones."""
    with locked(out) as is_held:
        for folder in (out, out / OPERATORS, out / FUNCTIONS) if is_held else ():
            endings = (STAMP, SUFFIX) if folder == out else ".mindir"
            with suppress(OSError):
                for name in os.listdir(folder):
                    if name.endswith(TEMPORARY) and name.rsplit(".", 2)[0].endswith(endings):
                        (folder / name).unlink()
        yield
