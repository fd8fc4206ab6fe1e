"""Compiles rules in memory. Nothing here touches the exported files."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

from irc.errors import CompileError, Error, did_you_mean, prefixed
from irc.frontend.registry import Registration, compile_rule, load_definitions
from irc.ir.nodes import Module
from irc.ir.results import result_counts
from irc.mindspore.sources.package import StandIns
from irc.mindspore.sources.rewrite import drop_labels
from irc.passes import optimize
from irc.passes.cleanup import canonicalize
from irc.passes.sink import sink_into_branches
from irc.support import progress
from irc.support.files import StrPath, make_folder, write_bytes
from irc.support.lookups import Imported
from irc.support.rule_files import file_stem

_MOST_ERRORS = 10


def load_rules(
    folder: StrPath | None,
    imported: Imported | None = None,
    failures: dict[str, Error] | None = None,
    device_target: str = "CPU",
    is_native: bool = False,
) -> dict[str, Registration]:
    """The rules in a folder, whose files may import `mindspore`. `is_native`: for its loader."""
    return load_definitions(folder, imported, failures, StandIns(device_target, is_native))


def compile_folder(
    folder: StrPath | None = None, operators: Iterable[str] = ()
) -> dict[str, Module]:
    """The modules that `irc export` would write for a folder (by default the built-in rules)."""
    return dict(compile_rules(select(load_rules(folder), operators)))


def select(rules: dict[str, Registration], operators: Iterable[str]) -> list[Registration]:
    """The rules of the named operators, or all of them if none is named."""
    names = sorted(set(operators))
    for name in names:
        if name not in rules:
            raise Error(f"there is no rule for {name!r}{did_you_mean(name, rules)}")
    return [rules[name] for name in names or rules]


def check_spellings(rules: dict[str, Registration]) -> None:
    spellings: dict[str, str] = {}
    for name, rule in rules.items():
        if (other := spellings.setdefault(file_stem(name).casefold(), name)) != name:
            raise Error(
                f"{rule.file}:{rule.line}: {name} and {other} differ only in case, so they "
                "would share one file on macOS and Windows; rename one"
            )


def compile_rules(
    rules: Iterable[Registration],
    dump_folder: Path | None = None,
    failures: dict[str, Error] | None = None,
    is_native: bool = False,
) -> Iterator[tuple[str, Module]]:
    """Yield each operator with its module.

    The errors of broken rules go into `failures`, or without it are raised together at the end.
    """
    errors = {} if failures is None else failures
    rules = list(rules)
    for rule in progress.tracked(rules, len(rules), "compiling rules"):
        try:
            module = compile_rule(rule)
            optimize(module, _dumper(dump_folder / rule.operator) if dump_folder else None)
            if not rule.is_foreign:  # MindSpore lets a rule leave out or add trailing gradients
                _check_gradient_count(rule, module)
            elif not is_native:
                _adopt(rule, module)
        except CompileError as error:
            errors[rule.operator] = error
        else:
            yield rule.operator, module
    if errors and failures is None:
        messages = list(dict.fromkeys(map(str, errors.values())))
        shown, hidden = messages[:_MOST_ERRORS], len(messages) - _MOST_ERRORS
        if hidden > 0:
            shown.append(f"and {hidden} more; `irc export --keep-going` lists them all")
        raise CompileError("\n".join(shown)) from next(iter(errors.values()))


def _adopt(rule: Registration, module: Module) -> None:
    """Give a rule in MindSpore's dialect the same meaning in irc's evaluation order."""
    with prefixed(f"{rule.file}:{rule.line}"):
        drop_labels(module)
    optimize(module)
    sink_into_branches(module)
    canonicalize(module)


def _check_gradient_count(rule: Registration, module: Module) -> None:
    inputs = len(module.entry.params) - module.takes_self - 2
    if wrong := result_counts(module.entry) - {inputs}:
        raise CompileError(
            f"{rule.file}:{rule.line}: the rule of {rule.operator} returns {min(wrong)} "
            f"gradient(s) for {inputs} input(s); return a tuple with one for each input, "
            "and None for an input that has no gradient"
        )


def _dumper(folder: Path) -> Callable[[str, Module], None]:
    make_folder(folder)
    return partial(_dump, folder, count())


def _dump(folder: Path, numbers: Iterator[int], name: str, module: Module) -> None:
    from irc.ir.text import to_text

    write_bytes(folder / f"{next(numbers):02}-{name}.txt", to_text(module).encode())
