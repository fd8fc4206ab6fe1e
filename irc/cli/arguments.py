"""What `irc run` and `irc lower` share: a rule's operator and its arguments."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from irc import limits
from irc.cli.options import attribute_texts, load_user_operators
from irc.commands.values import parse_attributes
from irc.errors import ArgumentError, did_you_mean
from irc.runtime.program import Program, Rule, Untyped
from irc.storage import load

loop_option = click.option(
    "--max-loop-steps",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Stop a loop after this many steps.  [default: {limits.LOOP_STEPS}]",
)


@contextmanager
def loop_limit(steps: int | None) -> Iterator[None]:
    before, limits.LOOP_STEPS = limits.LOOP_STEPS, steps or limits.LOOP_STEPS
    try:
        yield
    finally:
        limits.LOOP_STEPS = before


def load_bound(path: Path, attributes: Sequence[str], defs: Path | None) -> Program:
    load_user_operators(defs)
    program = load(path)
    pairs = attribute_texts(attributes)
    if not isinstance(program, Rule):
        if pairs:
            raise ArgumentError(f"{path}: --attr is for rules, and this is a model")
        return program
    defaults = program.operator_class.defaults if program.operator_class else {}
    return program.bind(parse_attributes(pairs, defaults))


def argument_names(program: Untyped) -> list[list[str]]:
    """For each argument, its names: the operator's, the file's, and `input_K`."""
    own = program.parameters
    best = list(own)
    if isinstance(program, Rule):
        best[-2:] = ["out", "dout"]
        signature = program.operator_class.inputs.parameters if program.operator_class else {}
        plain = [name for name, p in signature.items() if p.kind is not p.VAR_POSITIONAL]
        for k, name in enumerate(plain[: len(own) - 2]):
            best[k] = name if name not in ("out", "dout") else own[k]
    return [
        list(dict.fromkeys([name, *([other] if other not in best else []), f"input_{k}"]))
        for k, (name, other) in enumerate(zip(best, own, strict=True))
    ]


MISSING = object()


def find(given: Mapping[str, Callable[[], Any]], names: Sequence[str]) -> Any:
    """The value under the first of the names that is present. `x.0`, `x.1` make the tuple `x`."""
    for name in names:
        if name in given:
            return given[name]()
        items: list[Any] = []
        while any(key.startswith(f"{name}.") for key in given):
            if (item := find(given, [f"{name}.{len(items)}"])) is MISSING:
                break
            items.append(item)
        if items:
            return tuple(items)
    return MISSING


def not_given(names: Sequence[str], given: Mapping[str, Any]) -> ArgumentError:
    near = did_you_mean(names[0], given)
    present = f"; the inputs given are {', '.join(list(given)[:8])}" if given else ""
    return ArgumentError(f"no input is named {' or '.join(map(repr, names))}{near or present}")


def forward_result(rule: Rule, inputs: Sequence[Any]) -> Any:
    """A rule's `out`, computed by its operator."""
    if rule.operator is None:
        cls = rule.operator_class
        reason = (
            f"{cls.name} needs --attr for {', '.join(sorted(cls.required()))}"
            if cls
            else f"irc has no operator {rule.module.operator!r} to compute it (see --defs)"
        )
        raise ArgumentError(f"the input 'out' is not given, and {reason}")
    return rule.operator(*inputs)


def default_input(rule: Rule, position: int) -> Any:
    cls = rule.operator_class
    declared = list(cls.inputs.parameters.values())[position : position + 1] if cls else []
    return next((p.default for p in declared if p.default is not p.empty), MISSING)
