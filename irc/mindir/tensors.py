"""Arrays, dtypes and the types of inputs, to and from their messages."""

import json
import math
from typing import Any

import numpy as np

from irc import dtypes
from irc.errors import FormatError, UnsupportedError
from irc.ir.nodes import ArrayType, Token
from irc.ir.spelling import dtype_named
from irc.mindir.mind_ir_pb2 import AttributeProto, TensorProto
from irc.support.external_data import ExternalData

Array = np.ndarray[Any, Any]

_CODES = {
    "float32": TensorProto.FLOAT,
    "uint8": TensorProto.UINT8,
    "int8": TensorProto.INT8,
    "uint16": TensorProto.UINT16,
    "int16": TensorProto.INT16,
    "int32": TensorProto.INT32,
    "int64": TensorProto.INT64,
    "bool": TensorProto.BOOL,
    "float16": TensorProto.FLOAT16,
    "float64": TensorProto.DOUBLE,
    "uint32": TensorProto.UINT32,
    "uint64": TensorProto.UINT64,
    "complex64": TensorProto.COMPLEX64,
    "complex128": TensorProto.COMPLEX128,
    "bfloat16": TensorProto.BFLOAT16,
}
_NAMES = {code: name for name, code in _CODES.items()} | {TensorProto.FLOAT64: "float64"}
_TYPED_FIELDS = {
    "float32": "float_data",
    "float64": "double_data",
    "int32": "int32_data",
    "int64": "int64_data",
    "uint64": "uint64_data",
}
_UNKNOWN_SIZE, _UNKNOWN_RANK = -1, -2
TOKEN_KINDS = {AttributeProto.UMONAD: "U", AttributeProto.IOMONAD: "IO"}
TOKEN_TYPES = {kind: code for code, kind in TOKEN_KINDS.items()}


def text_of(field: str | bytes) -> str:
    """protobuf hands over a string field as bytes when it is not UTF-8."""
    if isinstance(field, bytes):
        raise FormatError(f"the name {field[:60]!r} is not UTF-8 text")
    return field


def read_dtype(tensor: Any) -> np.dtype[Any]:
    if tensor.data_type not in _NAMES:
        raise UnsupportedError(f"element type number {tensor.data_type} is not supported")
    return dtype_named(_NAMES[tensor.data_type])


def dtype_code(dtype: np.dtype[Any]) -> int:
    if dtype.name not in _CODES:
        raise UnsupportedError(f"MindIR has no element type {dtype}")
    code: int = _CODES[dtype.name]
    return code


def is_dtype(tensor: Any) -> bool:
    """A dtype is stored as a tensor with neither dimensions nor data."""
    stored = {field.name for field, _ in tensor.ListFields()}
    return not stored & {"dims", "raw_data", "external_data", *_TYPED_FIELDS.values()}


def read_array(tensor: Any, external: ExternalData) -> Array:
    dtype, shape = read_dtype(tensor), tuple(tensor.dims[:65])
    if tensor.compression_type != TensorProto.NO_COMPRESSION or tensor.quant_params:
        raise UnsupportedError("compressed and quantized tensors are not supported")
    if len(shape) > 64 or any(size < 0 for size in shape):
        raise FormatError(f"the dimensions {list(shape)} are not valid")
    needed = math.prod(shape) * dtype.itemsize

    def check(length: int) -> None:
        if length != needed:
            raise FormatError(
                f"its dimensions {list(shape)} of {dtype} need {needed} bytes, but it has {length}"
            )

    if tensor.HasField("external_data"):
        where = tensor.external_data
        check(where.length)
        if (absent := external.absent(text_of(where.location), dtype, shape)) is not None:
            return absent
        data = external.read(text_of(where.location), where.offset, where.length)
    elif not tensor.HasField("raw_data") and dtype.name in _TYPED_FIELDS:
        data = array_bytes(np.array(getattr(tensor, _TYPED_FIELDS[dtype.name]), dtype))
    else:
        data = tensor.raw_data
    check(len(data))
    if dtypes.is_bool(dtype):
        flat = np.frombuffer(data, np.uint8) != 0
    else:
        flat = np.frombuffer(data, dtype.newbyteorder("<")).astype(dtype, copy=False)
    try:
        return flat.reshape(shape)
    except ValueError:  # an empty array whose other sizes overflow
        raise FormatError(f"the dimensions {list(shape)} are too large") from None


def array_bytes(array: Array) -> bytes:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()


def describe_array(tensor: Any, array: Array) -> None:
    tensor.data_type = dtype_code(array.dtype)
    tensor.dims.extend(array.shape)


def read_input_type(info: Any) -> Any:
    if info.tensor:
        return _read_array_type(info.tensor[0])
    return _read_type(info.attr_info)


def _read_type(attribute: Any) -> Any:
    if attribute.type in TOKEN_KINDS:
        return Token(TOKEN_KINDS[attribute.type])
    if attribute.type in (AttributeProto.TUPLE, AttributeProto.LIST):
        return tuple(map(_read_type, attribute.values))
    if attribute.type == AttributeProto.TENSORS and attribute.tensors:
        return _read_array_type(attribute.tensors[0])
    if attribute.type == AttributeProto.SCALAR and attribute.tensors:
        return ArrayType(read_dtype(attribute.tensors[0]), ())
    return None


def _read_array_type(tensor: Any) -> ArrayType:
    sizes = list(tensor.dims)
    if sizes == [_UNKNOWN_RANK]:
        return ArrayType(read_dtype(tensor), None)
    if len(sizes) > 64 or any(size < _UNKNOWN_SIZE for size in sizes):
        raise FormatError(f"the dimensions {sizes[:65]} are not valid")
    names = _size_names(tensor.doc_string, len(sizes))
    shape = (name if size < 0 else size for size, name in zip(sizes, names, strict=True))
    return ArrayType(read_dtype(tensor), tuple(shape))


def _size_names(doc_string: str | bytes, rank: int) -> list[str | None]:
    """irc keeps the names of unknown sizes as a JSON list; other producers write anything."""
    try:
        names = json.loads(doc_string or "null")
    except (ValueError, RecursionError):
        names = None
    if not isinstance(names, list) or len(names) != rank:
        return [None] * rank
    return [name if isinstance(name, str) else None for name in names]


def write_input_type(info: Any, declared: Any) -> None:
    if isinstance(declared, ArrayType):
        _write_array_type(info.tensor.add(), declared)
    elif declared is not None:
        info.denotation = f"{declared.kind}MonadType" if isinstance(declared, Token) else "Tuple"
        info.attr_info.name = "shape"
        _write_type(info.attr_info, declared)


def _write_type(attribute: Any, declared: Any) -> None:
    if isinstance(declared, ArrayType):
        attribute.type = AttributeProto.TENSORS
        _write_array_type(attribute.tensors.add(), declared)
    elif isinstance(declared, Token):
        attribute.type = TOKEN_TYPES[declared.kind]
    elif declared is None:
        attribute.type = AttributeProto.NONE
    else:
        attribute.type = AttributeProto.TUPLE
        for item in declared:
            _write_type(attribute.values.add(), item)


def _write_array_type(tensor: Any, declared: ArrayType) -> None:
    tensor.data_type = dtype_code(declared.dtype)
    if declared.shape is None:
        tensor.dims.append(_UNKNOWN_RANK)
        return
    tensor.dims.extend(_UNKNOWN_SIZE if isinstance(n, str | None) else n for n in declared.shape)
    names = [size if isinstance(size, str) else None for size in declared.shape]
    if any(name is not None for name in names):
        tensor.doc_string = json.dumps(names)
