"""ONNX's element types and stored tensors, as NumPy's."""

import math
import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import Message
from onnx import ModelProto, SparseTensorProto, TensorProto, helper

from irc import dims, dtypes, limits
from irc.core.tensor import NDArray
from irc.dims import Shape
from irc.dtypes import DType
from irc.errors import FormatError, LimitError, UnsupportedError, prefixed
from irc.onnx.tensor_data import checked_shape, read_array
from irc.support.external_data import locate_external

TYPE_CODES = {
    dtype: helper.np_dtype_to_tensor_dtype(dtype)
    for dtype in dtypes.SUPPORTED
    if not dtypes.is_complex(dtype)
}
DTYPES: dict[int, DType] = {code: dtype for dtype, code in TYPE_CODES.items()}
STRINGS = np.empty(0, str)
_MOST_GROWTH = 4096


def type_name(code: int) -> str:
    known = code in TensorProto.DataType.values()
    return TensorProto.DataType.Name(code).lower() if known else f"number {code}"


def dtype_for(code: int) -> DType:
    if code not in DTYPES:
        raise UnsupportedError(f"the element type {type_name(code)} is not supported")
    return DTYPES[code]


def check_filled(shape: Shape, source: Any) -> None:
    """Refuse to blow a small array up, so that a tiny file cannot ask for all of the memory."""
    if dims.is_static((*shape, *source.shape)):
        count, given = math.prod(shape), math.prod(source.shape)
        if count * source.dtype.itemsize > limits.FILLED_BYTES and count > _MOST_GROWTH * given:
            raise LimitError(
                f"it fills an array of shape {shape}, which is over the "
                f"{limits.FILLED_BYTES:,} bytes of irc.limits.FILLED_BYTES"
            )


class TensorReader:
    """Reads the tensors of one model. External data is mapped, so it costs memory only in use."""

    def __init__(self, model: Path | None) -> None:
        self._model = model
        self._mapped: dict[Path, mmap.mmap | bytes] = {}

    @property
    def data_files(self) -> list[Path]:
        return list(self._mapped)

    def dense(self, proto: TensorProto) -> NDArray:
        """Strings are not read. They matter only to a node that needs them, and that is refused."""
        if proto.data_type == TensorProto.STRING:
            return STRINGS
        with prefixed(f"tensor {proto.name!r}"):
            return read_array(proto, dtype_for(proto.data_type), self._external)

    def sparse(self, proto: SparseTensorProto) -> NDArray:
        values, indices = self.dense(proto.values), self.dense(proto.indices)
        if values is STRINGS:
            return STRINGS
        shape = checked_shape(proto.dims)
        check_filled(shape, values)
        dense = np.zeros(shape, values.dtype)
        try:
            if indices.ndim == 2:
                dense[tuple(indices.T)] = values
            else:
                dense.reshape(-1)[indices] = values
        except (IndexError, ValueError):
            raise FormatError(f"the sparse tensor {proto.values.name!r} has bad indices") from None
        return dense

    def _external(self, location: str, offset: int, length: int) -> NDArray:
        if self._model is None:
            raise FormatError("its data is external, but the model is not a file")
        data = self._map(locate_external(self._model, location), location)
        if offset < 0 or offset + length > len(data):
            raise FormatError(
                f"its data file {location!r} has {len(data)} bytes, "
                f"but the tensor takes {length} from offset {offset}"
            )
        return np.frombuffer(data, np.uint8, length, offset)

    def _map(self, path: Path, location: str) -> mmap.mmap | bytes:
        if path not in self._mapped:
            try:
                with path.open("rb") as file:
                    size = path.stat().st_size
                    self._mapped[path] = (
                        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else b""
                    )
            except OSError as error:
                raise FormatError(
                    f"cannot read its data file {location!r}: {error.strerror}"
                ) from error
        return self._mapped[path]


def stored_tensors(model: ModelProto) -> Iterator[TensorProto]:
    """Every tensor message in a model, starting with the main graph's initializers."""
    yield from model.graph.initializer
    pending: list[Any] = [model.graph.node, model.graph.sparse_initializer, model.functions]
    while pending:
        item = pending.pop()
        if isinstance(item, TensorProto):
            yield item
        elif isinstance(item, Message):
            pending += [value for field, value in item.ListFields() if field.message_type]
        else:
            pending += item
