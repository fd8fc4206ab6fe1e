"""Writing new weights into a copy of a MindIR file.

The file's own message is edited, so its graph, names and metadata stay as they are.
"""

from collections.abc import Mapping
from pathlib import Path

from irc.core.tensor import NDArray
from irc.mindir import reader
from irc.mindir.mind_ir_pb2 import ModelProto, TensorProto
from irc.mindir.tensors import array_bytes
from irc.support import files

_ALIGNMENT = 4096  # lets a runtime map a tensor from the data file
_LITTLE_ENDIAN = b"\x01"  # how a data file starts
_DATA_FIELDS = ("raw_data", "float_data", "int32_data", "double_data")


def replace_weights(path: Path, new: Mapping[str, NDArray], output: files.StrPath) -> None:
    data, external = files.read_bytes(path), []
    weights, message = reader.from_bytes(data, path).weights, ModelProto.FromString(data)
    tensors = [t for graph in (message.graph, *message.functions) for t in graph.parameter]
    for weight, tensor in zip(weights, tensors, strict=True):
        value = new.get(weight.name, weight.value)
        if value.shape != weight.value.shape:
            tensor.dims[:] = value.shape
        if tensor.HasField("external_data"):
            external.append((tensor, value))
        elif weight.name in new:
            for field in _DATA_FIELDS:
                tensor.ClearField(field)
            tensor.raw_data = array_bytes(value)
    if external:
        _write_with_data(output, message, external)
    else:
        files.write_bytes(output, message.SerializeToString())


def _write_with_data(
    output: files.StrPath, message: ModelProto, external: list[tuple[TensorProto, NDArray]]
) -> None:
    spans = []

    def write_data(path: Path) -> None:
        with path.open("wb") as file:
            file.write(_LITTLE_ENDIAN)
            for _, array in external:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                spans.append((file.tell(), file.write(array_bytes(array))))

    def write_model(path: Path, location: str) -> None:
        for (tensor, _), (offset, length) in zip(external, spans, strict=True):
            where = tensor.external_data
            where.Clear()
            where.location, where.offset, where.length = location, offset, length
        path.write_bytes(message.SerializeToString())

    files.write_with_data(output, write_data, write_model)
