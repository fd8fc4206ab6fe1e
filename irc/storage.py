"""Loading programs from files, and writing functions to them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from irc.errors import ArgumentError
from irc.mindir import reader
from irc.mindir.sniff import detect_format
from irc.runtime.origin import Origin
from irc.runtime.program import Program, Rule, Untyped
from irc.support import files
from irc.support.files import StrPath
from irc.support.gc_pause import gc_paused


@gc_paused()
def load(path: StrPath) -> Program:
    """A rule, a MindIR model or an ONNX model. The contents decide which, not the suffix."""
    data = files.read_bytes(path)
    if detect_format(data, path) == "onnx":
        from irc.onnx.model import load_onnx

        del data
        return load_onnx(path)
    return _restored(Origin.of(path, data, _restored), str(path), data)


def _restored(origin: Origin, name: str, data: bytes) -> Program:
    is_same_folder = Path(name).absolute() == origin.path  # data files lie beside the model
    program = _from_mindir(data, name if is_same_folder else origin.path)
    program.name, program.origin = name, origin
    return program


def _from_mindir(data: bytes, path: StrPath) -> Program:
    module = reader.from_bytes(data, path)
    if module.defines:
        raise ArgumentError(
            f"{path}: it is the definition of {module.defines}, for other runtimes; "
            "irc has its own, and runs only rules and models"
        )
    if module.is_rule:
        return Rule(module, str(path))
    from irc.mindspore.model import MindirModel, is_typed

    return (MindirModel if is_typed(module) else Untyped)(module, str(path))


def to_onnx(f: Any, *examples: Any, opset: int | None = None) -> Any:
    """An `onnx.ModelProto` of `f`. Each example is a value, or an `irc.Spec` for an array."""
    from irc.onnx.export.writer import to_model
    from irc.runtime.staging import stage

    return to_model(stage(f, examples, keep_weights=True), opset=opset)


def format_for(path: StrPath) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".onnx", ".mindir"):
        raise ArgumentError(f"{path}: the name must end in .onnx or .mindir, to pick the format")
    return suffix[1:]


def write(
    staged: Any,
    path: StrPath,
    opset: int | None = None,
    *,
    portable: bool = False,
    trainable: Sequence[str] | None = None,
) -> list[str]:
    """Write a staged program in the format that the suffix picks.

    MindIR keeps operator calls, so that their rules still apply; `portable` MindIR has MindSpore's
    basic operators instead. The result lists what in a portable file MindSpore still lacks.
    """
    if format_for(path) == "onnx":
        from irc.onnx.export.writer import write_model

        write_model(staged, path, opset=opset)
        return []
    from irc.mindspore.model import write_mindir

    if opset is not None:
        raise ArgumentError(f"{path}: an opset is for ONNX, and this is MindIR")
    return write_mindir(staged, path, portable, trainable)


def save(
    f: Any, path: StrPath, *examples: Any, opset: int | None = None, portable: bool = False
) -> None:
    """Write `f`, specialized to the examples, as ONNX or runnable MindIR: the suffix picks.

    `portable` MindIR is written in MindSpore's own operators, so that MindSpore runs it too.
    """
    from irc.runtime.staging import stage

    format_for(path)
    trainable = None if examples else getattr(f, "trainable", None)
    write(
        stage(f, examples, keep_weights=True), path, opset, portable=portable, trainable=trainable
    )
