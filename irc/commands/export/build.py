"""Compiles rules in memory. Nothing here touches the exported files."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

from irc.errors import CompileError, Error, did_you_mean
from irc.frontend.registry import Registration, compile_rule, load_definitions
from irc.ir.nodes import Module
from irc.passes import optimize
from irc.support import progress
from irc.support.files import StrPath, make_folder, write_bytes

_MOST_ERRORS = 10


def compile_folder(
    folder: StrPath | None = None, operators: Iterable[str] = ()
) -> dict[str, Module]:
    """The modules that `irc export` would write for a folder (by default the built-in rules)."""
    return dict(compile_rules(select(load_definitions(folder), operators)))


def select(rules: dict[str, Registration], operators: Iterable[str]) -> list[Registration]:
    """The rules of the named operators, or all of them if none is named."""
    names = sorted(set(operators))
    for name in names:
        if name not in rules:
            raise Error(f"there is no rule for {name!r}{did_you_mean(name, rules)}")
    return [rules[name] for name in names or rules]


def compile_rules(
    rules: Iterable[Registration], dump_folder: Path | None = None
) -> Iterator[tuple[str, Module]]:
    """Yield each operator with its module. The errors of all broken rules come at the end."""
    errors: dict[str, CompileError] = {}
    rules = list(rules)
    for rule in progress.tracked(rules, len(rules), "compiling rules"):
        try:
            module = compile_rule(rule)
        except CompileError as error:
            errors.setdefault(str(error), error)
            continue
        watch = _dumper(dump_folder / rule.operator) if dump_folder else None
        yield rule.operator, optimize(module, watch)
    if errors:
        shown = list(errors)[:_MOST_ERRORS]
        if len(errors) > len(shown):
            shown.append(f"and {len(errors) - len(shown)} more")
        raise CompileError("\n".join(shown)) from next(iter(errors.values()))


def _dumper(folder: Path) -> Callable[[str, Module], None]:
    make_folder(folder)
    return partial(_dump, folder, count())


def _dump(folder: Path, numbers: Iterator[int], name: str, module: Module) -> None:
    from irc.ir.text import to_text

    write_bytes(folder / f"{next(numbers):02}-{name}.txt", to_text(module).encode())
