"""Loading programs from files, and writing functions to them."""

from pathlib import Path
from typing import Any

from irc import files
from irc.errors import ArgumentError
from irc.files import StrPath
from irc.mindir import reader
from irc.mindir.sniff import detect_format
from irc.runtime.program import Program, Rule, Untyped


def load(path: StrPath) -> Program:
    """A rule, a MindIR model or an ONNX model. The contents decide which, not the suffix."""
    data = files.read_bytes(path)
    if detect_format(data, path) == "onnx":
        from irc.runtime.onnx_model import load_onnx

        del data
        return load_onnx(path)
    module = reader.from_bytes(data, path)
    return (Rule if module.is_rule else Untyped)(module, str(path))


def to_onnx(f: Any, *examples: Any, opset: int | None = None) -> Any:
    """An `onnx.ModelProto` of `f`. Each example is a value, or an `irc.Spec` for an array."""
    from irc.onnx.export import to_model
    from irc.runtime.staging import stage

    return to_model(stage(f, examples), opset=opset)


def format_for(path: StrPath) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".onnx", ".mindir"):
        raise ArgumentError(f"{path}: the name must end in .onnx or .mindir, to pick the format")
    return suffix[1:]


def write(staged: Any, path: StrPath, opset: int | None = None) -> None:
    """Write a staged function in the format that the suffix picks."""
    from irc.onnx.export import write_model

    write_model(staged, path, opset=opset)


def save(f: Any, path: StrPath, *examples: Any, opset: int | None = None) -> None:
    """Write `f`, specialized to the examples, as ONNX or runnable MindIR: the suffix picks."""
    from irc.runtime.staging import stage

    format_for(path)
    write(stage(f, examples), path, opset)
