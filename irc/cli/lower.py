"""`irc lower`: specialize a rule or a model, and write it as ONNX or runnable MindIR."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from irc import core, storage
from irc.cli import arguments
from irc.cli.arguments import MISSING, find
from irc.cli.options import attr_option, defs_option, parse_input, split_pair
from irc.commands.values import parse_value
from irc.core.graph import placeholder
from irc.core.spec import Spec
from irc.errors import ArgumentError, did_you_mean, prefixed
from irc.runtime.model import Model
from irc.runtime.program import Rule, Untyped
from irc.runtime.staging import Staged, stage
from irc.support import files, progress, tree


def _declaration(text: str) -> tuple[str, Any]:
    """`x:float32:batch,8` is an input, and `axis=1` a constant."""
    if "=" in text:
        name, value = split_pair("--input", text)
        return name, parse_value(value)
    return parse_input(text)


def _stage_model(model: Model, declared: dict[str, Any]) -> Staged:
    model = model.requiring(declared)
    for name, spec in declared.items():
        if name not in model.inputs:
            raise ArgumentError(f"it has no input {name!r}{did_you_mean(name, model.inputs)}")
        if not isinstance(spec, Spec):
            raise ArgumentError(f"a model's input takes a type, as in {name}:float32:batch,8")
        own = model.inputs[name]
        pairs = zip(own.shape, spec.shape, strict=False)
        fits = len(own.shape) == len(spec.shape) and all(a == b for a, b in pairs if type(a) is int)
        if spec.dtype != own.dtype or not (fits or name in model.any_rank):
            raise ArgumentError(
                f"its input {name!r} is {own.dtype}{list(own.shape)}; only unknown sizes can be set"
            )
    model.inputs, model.any_rank = model.inputs | declared, model.any_rank - declared.keys()
    return stage(model)


def _matched(program: Untyped, declared: dict[str, Any]) -> tuple[list[str], list[Any]]:
    """Each argument's name and example. Names that the file does not know count by position."""
    given = {name: partial(declared.get, name) for name in declared}
    spellings = arguments.argument_names(program)
    roots = list(dict.fromkeys(name.split(".")[0] for name in declared))
    spare = [root for root in roots if not any(root in names for names in spellings)]
    chosen = []
    for names in spellings:
        name = next((name for name in names if name in roots), None)
        by_position = spare and names[0] not in ("out", "dout")
        chosen.append(name or (spare.pop(0) if by_position else names[0]))
    if spare:
        known = [names[0] for names in spellings]
        hint = did_you_mean(spare[0], known) or f"; it takes {', '.join(known)}"
        raise ArgumentError(f"it has no input {spare[0]!r}{hint}")
    return chosen, [find(given, [name]) for name in chosen]


def _traced(example: Any, named: dict[str, Any]) -> Any:
    return tree.map_leaves(
        lambda leaf: placeholder(leaf.to_type(named)) if isinstance(leaf, Spec) else leaf, example
    )


def _spec_of(value: Any) -> Any:
    if not core.is_array(value):
        return value
    sizes = [n if isinstance(n, int) else n.symbol and n.symbol.name for n in value.shape]
    return Spec(value.dtype, sizes)


def _with_forward_sizes(rule: Rule) -> Callable[..., Any]:
    """The rule, told how the unknown sizes of `out` and `dout` follow from its other inputs."""

    def sized(value: Any, forward: Any) -> Any:
        leaves, structure = tree.flatten(value)
        pairs = zip(leaves, tree.leaves(forward), strict=True)
        shaped = (core.reshape(x, like.shape) if core.is_array(like) else x for x, like in pairs)
        return tree.unflatten(structure, shaped)

    def function(*args: Any) -> Any:
        forward = arguments.forward_result(rule, args[:-2])
        return rule(*args[:-2], sized(args[-2], forward), sized(args[-1], forward))

    return function


def _leaf_names(name: str, example: Any) -> list[str]:
    if isinstance(example, tuple | list):
        return [n for k, item in enumerate(example) for n in _leaf_names(f"{name}.{k}", item)]
    return [name] if isinstance(example, Spec) else []


def _rule_examples(program: Untyped, declared: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    names, examples = _matched(program, declared)
    function: Any = program
    forward = len(examples) - 2 * isinstance(program, Rule)
    for k in range(forward):
        if examples[k] is MISSING and isinstance(program, Rule):
            examples[k] = arguments.default_input(program, k)
        if examples[k] is MISSING:
            raise ArgumentError(
                f"it needs a type for {names[k]!r}, as in --input {names[k]}:float32:batch,8, "
                f"or a value, as in --input {names[k]}=1"
            )
    if isinstance(program, Rule):
        out = next((example for example in examples[-2:] if example is not MISSING), MISSING)
        if out is MISSING:
            result = arguments.forward_result(program, _traced(examples[:-2], {}))
            out, function = tree.map_leaves(_spec_of, result), _with_forward_sizes(program)
        examples[-2:] = [out if example is MISSING else example for example in examples[-2:]]
    return function, dict(zip(names, examples, strict=True))


def _stage_rule(program: Untyped, declared: dict[str, Any]) -> Staged:
    function, examples = _rule_examples(program, declared)
    names = [leaf for name, example in examples.items() for leaf in _leaf_names(name, example)]
    return replace(stage(function, list(examples.values())), input_names=names)


@click.command("lower")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path, dir_okay=False),
    help="The .onnx or .mindir file to write.",
)
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="NAME:DTYPE:DIMS",
    help="An input's type, as in x:float32:batch,8, or a constant, as in axis=1. Repeatable.",
)
@attr_option
@defs_option
@click.option("--opset", type=int, help="The opset of an ONNX file.")
@click.option("--portable", is_flag=True, help="Write MindIR that MindSpore itself runs.")
@arguments.loop_option
def command(
    file: Path,
    output: Path,
    inputs: Sequence[str],
    attributes: Sequence[str],
    defs: Path | None,
    opset: int | None,
    portable: bool,
    max_loop_steps: int | None,
) -> None:
    """Convert a rule or a model to ONNX or runnable MindIR.

    A rule needs --input for each input of its operator, and its --attr. The result takes those
    inputs, `out` and `dout`. For a model, --input fixes or names unknown sizes.
    """
    files.check_output(output, [file])
    storage.format_for(output)
    declared = dict(map(_declaration, inputs))
    with progress.working("loading"):
        program: Any = arguments.load_bound(file, attributes, defs)
    with arguments.loop_limit(max_loop_steps), prefixed(str(file)), progress.working("lowering"):
        if isinstance(program, Model):
            staged, trainable = _stage_model(program, declared), program.trainable
        else:
            staged, trainable = _stage_rule(program, declared), None
        lacking = storage.write(staged, output, opset, portable=portable, trainable=trainable)
    if lacking:
        click.echo(f"note: only irc runs {output}, which uses {', '.join(lacking)}", err=True)
