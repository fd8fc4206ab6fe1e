"""Read a file of either format for looking at, whether or not irc can run its operators."""

from irc.ir.nodes import Module
from irc.mindir.reader import from_bytes
from irc.mindir.sniff import detect_format
from irc.support.external_data import ExternalData
from irc.support.files import StrPath, read_bytes


def read_any(path: StrPath, external: ExternalData | None = None) -> Module:
    data = read_bytes(path)
    if detect_format(data, path) == "mindir":
        return from_bytes(data, path, external)
    from irc.onnx.inspection import structure_from_bytes  # importing onnx is slow

    return structure_from_bytes(data, path, external)
