"""Writing trained weights into a copy of the model that they came from.

The file's own message is edited, so its graph, names and metadata stay exactly as they are.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from irc.core.spec import Spec
from irc.core.tensor import NDArray
from irc.errors import ArgumentError, did_you_mean, prefixed
from irc.mindir import reader
from irc.mindir.mind_ir_pb2 import ModelProto
from irc.onnx.model import OnnxModel
from irc.runtime.model import Model, conformed
from irc.support import files
from irc.support.array_files import read_arrays
from irc.training.gradient import as_model
from irc.training.optimizers import is_state
from irc.training.step import GRAD, LABELS, LEARNING_RATE, LOSS, NEW

_ALIGNMENT = 4096  # lets a runtime map a tensor from the data file
_LITTLE_ENDIAN = b"\x01"  # how a MindIR data file starts
_DATA_FIELDS = ("raw_data", "float_data", "int32_data", "double_data")

Place = Callable[[str, int, int], None]  # notes a tensor's data file, offset and length
External = list[tuple[NDArray, Place]]


def update_weights(
    model: files.StrPath, weights: Mapping[str, Any] | files.StrPath, output: files.StrPath
) -> list[str]:
    """Write the model with new weights to `output`, and give the names of those that were set.

    `weights` is a mapping or an .npz file. A key is a weight's name, or NAME_new as a training step
    gives it. The other inputs and outputs of a step are passed over.
    """
    source, data = as_model(model), Path(f"{output}.data")
    given = [] if isinstance(weights, Mapping) else [weights]
    for written in (output, data):
        files.check_output(written, [model, *source.data_files, *given])
    is_onnx = isinstance(source, OnnxModel)
    if Path(output).suffix.lower() == (".mindir" if is_onnx else ".onnx"):
        raise ArgumentError(f"{output}: the format stays that of {model}; irc lower converts")
    new = _new_values(source, weights)
    if isinstance(source, OnnxModel):
        source.replace_weights(new, output)
        return list(new)
    message, external = _edited_mindir(Path(model), new)
    if external:
        _write_with_data(output, message, external)
    else:
        files.write_bytes(output, message.SerializeToString())
    return list(new)


def _new_values(model: Model, weights: Mapping[str, Any] | files.StrPath) -> dict[str, NDArray]:
    loaders: Mapping[Any, Callable[[], Any]] = (
        {key: (lambda value=value: value) for key, value in weights.items()}
        if isinstance(weights, Mapping)
        else read_arrays(Path(weights))
    )
    stored, new = {**model.weights, **model.constants}, {}
    others = {LOSS, LABELS, LEARNING_RATE, *model.inputs, *model.output_names}
    others |= {name + GRAD for name in model.output_names}
    with prefixed(model.name):
        for key in sorted(loaders, key=lambda key: key not in stored):  # NAME_new wins over NAME
            name = key if key in stored else str(key).removesuffix(NEW)
            if name in stored:
                like = Spec(stored[name].dtype, stored[name].shape)
                new[name] = conformed(key, loaders[key](), like, {}).concrete()
                if not np.isfinite(new[name]).all() and np.isfinite(stored[name]).all():
                    raise ArgumentError(
                        f"the new {name!r} holds NaN or infinity: training diverged"
                    )
            elif name not in others and not is_state(name):
                raise ArgumentError(f"it has no weight {key!r}{did_you_mean(name, stored)}")
        if not new:
            raise ArgumentError("none of the arrays is one of its weights")
    return new


def _raw(array: NDArray) -> NDArray:
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)


def _set_inline(tensor: Any, array: NDArray) -> None:
    for name in _DATA_FIELDS:
        tensor.ClearField(name)
    tensor.raw_data = _raw(array).tobytes()


def _edited_mindir(path: Path, new: Mapping[str, NDArray]) -> tuple[Any, External]:
    data, external = files.read_bytes(path), External()
    weights, message = reader.from_bytes(data, path).weights, ModelProto.FromString(data)
    tensors = [t for graph in (message.graph, *message.functions) for t in graph.parameter]
    for weight, tensor in zip(weights, tensors, strict=True):

        def place(location: str, offset: int, length: int, tensor: Any = tensor) -> None:
            where = tensor.external_data
            where.Clear()
            where.location, where.offset, where.length = location, offset, length

        if tensor.HasField("external_data"):
            external.append((new.get(weight.name, weight.value), place))
        elif weight.name in new:
            _set_inline(tensor, new[weight.name])
    return message, external


def _write_with_data(output: files.StrPath, message: Any, external: External) -> None:
    offsets = []

    def write_data(path: Path) -> None:
        with path.open("wb") as file:
            file.write(_LITTLE_ENDIAN)
            for array, _ in external:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                offsets.append(file.tell())
                file.write(_raw(array).data)

    def write_model(path: Path, location: str) -> None:
        for (array, place), offset in zip(external, offsets, strict=True):
            place(location, offset, array.nbytes)
        path.write_bytes(message.SerializeToString())

    files.write_with_data(output, write_data, write_model)
