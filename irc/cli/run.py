"""`irc run`: execute a rule or a model on arrays from files."""

import signal
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from irc import core, dtypes
from irc.cli import arguments
from irc.cli.arguments import MISSING, find, not_given
from irc.cli.options import attr_option, defs_option, split_pair
from irc.commands.values import parse_value
from irc.errors import ArgumentError, did_you_mean, prefixed
from irc.runtime.model import Model
from irc.runtime.program import Program, Rule, Untyped
from irc.support import files, progress, tree
from irc.support.array_files import Loader, check_output_name, read_arrays, write_arrays

_LARGEST_PRINTED = 200


def _value_or_file(text: str) -> Path | None:
    return Path(text) if text.lower().endswith((".npy", ".npz", ".json")) else None


def _inline(name: str, text: str) -> Any:
    """Integers stay a tuple, as axes and shapes are; a sequence with a float is an array."""
    value = parse_value(text)
    if isinstance(value, tuple) and float in map(type, tree.leaves(value)):
        with prefixed(f"--input {name}"):
            return core.asarray(value).concrete()
    return value


def _gather(paths: Sequence[Path], pairs: dict[str, str], known: set[str]) -> dict[str, Loader]:
    given: dict[str, Loader] = {}
    unnamed = 0
    for path in paths:
        for key, loader in read_arrays(path).items():
            if key is None and path.stem.split(".")[0] not in known and path.stem not in known:
                key, unnamed = f"input_{unnamed}", unnamed + 1
            elif key is not None and key.removeprefix("arr_").isdigit() and key not in known:
                key = f"input_{key.removeprefix('arr_')}"  # np.savez's names for what has none
            given[key or path.stem] = loader
    for name, text in pairs.items():
        if name not in known and name.split(".")[0] not in known:
            raise ArgumentError(f"--input: there is no input {name!r}{did_you_mean(name, known)}")
        if (source := _value_or_file(text)) is None:
            given[name] = partial(_inline, name, text)
        elif len(found := read_arrays(source)) == 1 or name in found:
            given[name] = found.get(name) or next(iter(found.values()))
        else:
            raise ArgumentError(f"{source}: it holds {len(found)} arrays, and none named {name!r}")
    return given


def _model_arguments(model: Model, given: dict[str, Loader]) -> list[Any]:
    values = []
    for k, (name, spec) in enumerate(model.inputs.items()):
        names = list(dict.fromkeys([name, f"input_{k}"]))
        if (value := find(given, names)) is MISSING:
            raise not_given(names, given)
        with prefixed(f"input {name!r}"):
            value = core.asarray(value).concrete()
        if (
            dtypes.is_complex(value.dtype)
            and dtypes.is_float(spec.dtype)
            and spec.shape[value.ndim :] == (2,)
        ):
            value = np.stack([value.real, value.imag], -1)  # how ONNX holds a complex array
        values.append(value)
    return values


def _like(dout: Any, out: Any) -> Any:
    if isinstance(dout, tuple) and isinstance(out, tuple | list) and len(dout) == len(out):
        return tuple(map(_like, dout, out))
    if not (isinstance(out, np.ndarray) and dtypes.is_inexact(out.dtype) and core.is_numeric(dout)):
        return dout
    if not np.can_cast(np.asarray(dout).dtype, out.dtype, "same_kind"):
        return dout
    return np.asarray(dout, out.dtype) if np.ndim(dout) else np.full_like(out, dout)


def _rule_arguments(program: Untyped, given: dict[str, Loader]) -> list[Any]:
    names = arguments.argument_names(program)
    values = [find(given, spellings) for spellings in names]
    if isinstance(program, Rule):
        if values[-1] is MISSING and "out" not in given:  # numbered inputs with `out` left out
            values[-2:] = MISSING, values[-2]
        for k, value in enumerate(values[:-2]):
            values[k] = arguments.default_input(program, k) if value is MISSING else value
        if values[-2] is MISSING and all(value is not MISSING for value in values[:-2]):
            values[-2] = arguments.forward_result(program, values[:-2])
        values[-1] = _like(values[-1], values[-2])
    for value, spellings in zip(values, names, strict=True):
        if value is MISSING:
            raise not_given(spellings, given)
    return values


def _on_onnxruntime(program: Program, values: list[Any]) -> Any:
    from irc.compiled import compile

    leaves, structure = tree.flatten(values)
    # A rule's integer arguments may be axes or sizes, which must be known while it is lowered.
    fed = [
        k
        for k, leaf in enumerate(leaves)
        if isinstance(leaf, np.ndarray)
        and (isinstance(program, Model) or dtypes.is_inexact(leaf.dtype))
    ]

    def function(*arrays: Any) -> Any:
        found = dict(zip(fed, arrays, strict=True))
        return program(*tree.unflatten(structure, (found.get(k, x) for k, x in enumerate(leaves))))

    # Python's handler would wait for the runtime to finish, and nothing is being written yet.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        return compile(function)(*(leaves[k] for k in fed))
    finally:
        signal.signal(signal.SIGINT, handler)


@click.command("run")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "-i",
    "--inputs",
    "input_files",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A .npz, .npy or JSON file of inputs. Repeatable.",
)
@click.option(
    "--input",
    "input_pairs",
    multiple=True,
    metavar="NAME=VALUE",
    help="One input: a value such as axis=1, or a file such as x=x.npy. Repeatable.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Write the results to this .npz, .npy or JSON file, and do not print them.",
)
@attr_option
@defs_option
@click.option(
    "--backend", type=click.Choice(["numpy", "onnxruntime"]), default="numpy", show_default=True
)
@arguments.loop_option
def command(
    file: Path,
    input_files: tuple[Path, ...],
    input_pairs: tuple[str, ...],
    output: Path | None,
    attributes: tuple[str, ...],
    defs: Path | None,
    backend: str,
    max_loop_steps: int | None,
) -> None:
    """Execute a rule or a model.

    Inputs are found by name, else as input_0, input_1...; other keys are ignored. A rule takes
    its operator's inputs, `out` (computed if left out) and `dout`. Results are output_0...
    """
    pairs = dict(split_pair("--input", text) for text in input_pairs)
    if output is not None:
        sources = filter(None, map(_value_or_file, pairs.values()))
        files.check_output(output, [file, *input_files, *sources])
        check_output_name(output)
    with progress.working("loading"):
        program: Any = arguments.load_bound(file, attributes, defs)
    is_model = isinstance(program, Model)
    if is_model:
        if output is not None:
            files.refuse_overwriting(output, program.data_files)
        known = {*program.inputs, *(f"input_{k}" for k in range(len(program.inputs)))}
        known.update(program.optional_inputs)
    else:
        known = {name for names in arguments.argument_names(program) for name in names}
    given = _gather(input_files, pairs, known)
    program = program.requiring(given) if is_model else program
    with arguments.loop_limit(max_loop_steps), progress.working("running"), prefixed(str(file)):
        values = (_model_arguments if is_model else _rule_arguments)(program, given)
        result = program(*values) if backend == "numpy" else _on_onnxruntime(program, values)
    leaves = enumerate(tree.leaves(result))
    arrays = {f"output_{k}": np.asarray(leaf) for k, leaf in leaves if core.is_numeric(leaf)}
    if output is not None:
        write_arrays(output, arrays)
        return
    for name, array in arrays.items():
        click.echo(f"{name}: {core.asarray(array).describe()}")
        click.echo(np.array2string(array, threshold=_LARGEST_PRINTED))
