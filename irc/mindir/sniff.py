"""Tell MindIR from ONNX by content, and say what a file is when it is neither.

Both are protobuf messages with no header and the graph in field 7. They differ in the wire types of
their other top-level fields, so those are walked here without parsing what is inside them.
"""

from typing import Literal

from irc.errors import FormatError
from irc.support.files import LFS_POINTER, StrPath

Format = Literal["mindir", "onnx"]

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_GRAPH = (7, _BYTES)
_MINDIR_ONLY = {(1, _BYTES), (5, _BYTES), (10, _VARINT), (12, _BYTES), (13, _VARINT)}
_ONNX_ONLY = {(1, _VARINT), (5, _VARINT)}
_MOST_FIELDS = 100_000  # enough to decide; the parser checks the rest

_ENCRYPTED = "it is an encrypted MindIR model; export it again without enc_key"
_SIGNATURES = [  # offset, bytes, cause
    (0, LFS_POINTER, "it is a Git LFS pointer, not the model; run `git lfs pull`"),
    (0, b"\xd8\x5e\x3a\x7f", _ENCRYPTED),
    (0, b"\xd9\x5e\x3a\x7f", _ENCRYPTED),
    (0, b"\xda\x5e\x3a\x7f", _ENCRYPTED),
    (4, b"MSL1", "it is a MindSpore Lite model; use the .mindir file that it was made from"),
    (4, b"MSL2", "it is a MindSpore Lite model; use the .mindir file that it was made from"),
    (4, b"TFL3", "it is a TensorFlow Lite model, not MindIR or ONNX"),
    (4, b"ORTM", "it is in onnxruntime's own format; use the .onnx file that it was made from"),
    (0, b"PK\x03\x04", "it is a zip archive (an .npz or a checkpoint?), not MindIR or ONNX"),
    (0, b"\x93NUMPY", "it is a NumPy array, not MindIR or ONNX"),
    (0, b"\x1f\x8b", "it is compressed with gzip; unpack it first"),
]
_LINE_ENDS = (
    "it was damaged by line-end conversion; mark it as binary in .gitattributes "
    "(`*.mindir -text`) and check it out again"
)


def detect_format(data: bytes, path: StrPath | None = None) -> Format:
    """The format of a file's contents. An error starts with `path`, if that is given."""
    cause = _foreign_signature(data)
    if cause is None:
        fields, ending = _top_level_fields(data)
        if ending == "whole" and _GRAPH in fields:
            return "onnx" if fields & _ONNX_ONLY and not fields & _MINDIR_ONLY else "mindir"
        cause = _damage(data, fields, ending)
    raise FormatError(cause if path is None else f"{path}: {cause}")


def _foreign_signature(data: bytes) -> str | None:
    if not data:
        return "the file is empty"
    return next((cause for at, magic, cause in _SIGNATURES if data.startswith(magic, at)), None)


def _damage(data: bytes, fields: set[tuple[int, int]], ending: str) -> str:
    # A graph is full of byte 10, a field tag; chance does not put a 13 before each one.
    if data.count(b"\r\n") == data.count(b"\n") > 0:
        mended, mended_ending = _top_level_fields(data.replace(b"\r\n", b"\n"))
        if _GRAPH in mended and mended_ending != "invalid":
            return _LINE_ENDS
    known = fields & (_MINDIR_ONLY | _ONNX_ONLY | {(2, _BYTES), _GRAPH})
    if known and ending == "cut":
        return "it is truncated, or its line ends were converted: it stops in the middle of a field"
    if known and ending == "whole":
        return "it holds no graph: it is truncated, or not a model (a checkpoint?)"
    if _GRAPH in fields and len(known) > 1:
        return "it is damaged: its contents do not parse (were its line ends converted?)"
    return "it is not a MindIR or ONNX file, or it is encrypted or damaged"


def _top_level_fields(data: bytes) -> tuple[set[tuple[int, int]], str]:
    """The (number, wire type) pairs, and how the walk ended: "whole", "cut" or "invalid"."""
    fields: set[tuple[int, int]] = set()
    at = 0
    try:
        for _ in range(_MOST_FIELDS):
            if at >= len(data):
                break
            tag, at = _varint(data, at)
            number, wire_type = tag >> 3, tag & 7
            if not 0 < number < 1000 or wire_type not in (_VARINT, _FIXED64, _BYTES, _FIXED32):
                return fields, "invalid"
            fields.add((number, wire_type))
            if wire_type in (_VARINT, _BYTES):
                value, at = _varint(data, at)
                at += value if wire_type == _BYTES else 0
            else:
                at += 8 if wire_type == _FIXED64 else 4
    except IndexError:
        return fields, "cut"
    except OverflowError:
        return fields, "invalid"
    return fields, "cut" if at > len(data) else "whole"


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for count in range(10):
        value |= (data[at + count] & 0x7F) << 7 * count
        if data[at + count] < 0x80:
            return value, at + count + 1
    raise OverflowError
