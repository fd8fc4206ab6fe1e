"""What `irc run` and `irc lower` share: values as people type them, and a rule's arguments."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np

from irc import limits
from irc.errors import ArgumentError, did_you_mean
from irc.ir.spelling import DTYPE_NAMES
from irc.runtime.program import Program, Rule, Untyped
from irc.storage import load

attr_option = click.option(
    "--attr",
    "attributes",
    multiple=True,
    metavar="KEY=VALUE",
    help="An attribute of a rule's operator, as in kernel_size=2,2. Repeatable.",
)
loop_option = click.option(
    "--max-loop-steps",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Stop a loop after this many steps.  [default: {limits.LOOP_STEPS}]",
)
_WORDS = {"true": True, "false": False, "none": None, "null": None, "inf": np.inf, "nan": np.nan}


@contextmanager
def loop_limit(steps: int | None) -> Iterator[None]:
    before, limits.LOOP_STEPS = limits.LOOP_STEPS, steps or limits.LOOP_STEPS
    try:
        yield
    finally:
        limits.LOOP_STEPS = before


def parse_value(text: str) -> Any:
    """A number, truth value, None, dtype or sequence of these; anything else is a string."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Tuple(items) | ast.List(items):
                return tuple(map(value, items))
            case ast.Name(word) if word in DTYPE_NAMES - {"bfloat16"}:
                return np.dtype(word)
            case ast.Name(word):
                return _WORDS.get(word.lower(), word)
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
        return ast.literal_eval(node)

    text = text.strip()
    spelled = text.replace("x", ",") if re.fullmatch(r"[1-9]\d*(x\d+)+", text) else text
    try:
        return value(ast.parse(spelled, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return text


def split_pair(option: str, text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise ArgumentError(f"{option} {text!r} must have the form NAME=VALUE")
    return key.strip(), value


def load_bound(path: Path, attributes: Sequence[str]) -> Program:
    program = load(path)
    pairs = dict(split_pair("--attr", text) for text in attributes)
    if not isinstance(program, Rule):
        if pairs:
            raise ArgumentError(f"{path}: --attr is for rules, and this is a model")
        return program
    values = {key: parse_value(text) for key, text in pairs.items()}
    defaults = program.operator_class.defaults if program.operator_class else {}
    # `reduction=none` is a word, and not the absence of a value.
    words = [key for key in pairs if values[key] is None and isinstance(defaults.get(key), str)]
    return program.bind(values | {key: pairs[key].strip().lower() for key in words})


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
            else f"irc has no operator {rule.module.operator!r} to compute it"
        )
        raise ArgumentError(f"the input 'out' is not given, and {reason}")
    return rule.operator(*inputs)


def default_input(rule: Rule, position: int) -> Any:
    cls = rule.operator_class
    declared = list(cls.inputs.parameters.values())[position : position + 1] if cls else []
    return next((p.default for p in declared if p.default is not p.empty), MISSING)
