"""Constants and operator attributes, to and from `AttributeProto`, bit for bit.

A scalar sits in a singular field (`i`), but in the plural one (`ints`) when it is an element of a
tuple or list. Reading accepts either.
"""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from irc import limits
from irc.errors import FormatError, LimitError, UnsupportedError
from irc.ir.nodes import Builtin, Class, Namespace, Prim, Symbol, Token
from irc.mindir import tensors
from irc.mindir.mind_ir_pb2 import AttributeProto as Attribute
from irc.mindir.mind_ir_pb2 import TensorProto
from irc.support.external_data import ExternalData

_INTEGERS = {
    getattr(Attribute, f"{sign}INT{bits}") for sign in ("", "U") for bits in (8, 16, 32, 64)
}


def read_value(
    attribute: Any, external: ExternalData, function: Callable[[str], Any], depth: int = 0
) -> Any:
    """`function` gives the operator or built-in that a reference names."""
    if depth > limits.NESTING:
        raise LimitError(f"a constant is nested more than {limits.NESTING} deep")
    kind = attribute.type
    match kind:
        case Attribute.NONE:
            return None
        case Attribute.BOOL:
            return bool(_scalar(attribute, "i", "ints"))
        case Attribute.UINT64:
            return _scalar(attribute, "i", "ints") % 2**64
        case _ if kind in _INTEGERS:
            return _scalar(attribute, "i", "ints")
        case Attribute.FLOAT:
            return _scalar(attribute, "f", "floats")
        case Attribute.DOUBLE:
            return _scalar(attribute, "d", "doubles")
        case Attribute.COMPLEX128 if len(attribute.doubles) == 2:
            return complex(*attribute.doubles)
        case Attribute.STRING:
            return _string(attribute)
        case Attribute.TUPLE | Attribute.LIST:
            if attribute.ints or attribute.floats or attribute.doubles or attribute.strings:
                raise FormatError("a tuple or list has elements outside its `values` field")
            items = [read_value(item, external, function, depth + 1) for item in attribute.values]
            return tuple(items) if kind == Attribute.TUPLE else items
        case Attribute.TENSORS | Attribute.TENSOR:
            stored = [attribute.t] if attribute.HasField("t") else attribute.tensors
            if len(stored) != 1:
                raise FormatError(f"a tensor constant holds {len(stored)} tensors")
            if tensors.is_dtype(stored[0]):
                return tensors.read_dtype(stored[0])
            return tensors.read_array(stored[0], external)
        case Attribute.UMONAD | Attribute.IOMONAD:
            return Token(tensors.TOKEN_KINDS[kind])
        case Attribute.CLASS_TYPE:
            return Class(_string(attribute).rpartition(".")[2])
        case Attribute.NAME_SPACE:
            return Namespace(_string(attribute))
        case Attribute.SYMBOL:
            return Symbol(_string(attribute))
        case Attribute.PRIMITIVECLOSURE:
            return function(_string(attribute))
        case Attribute.UNDEFINED:
            raise FormatError("a value has no type, or one from a newer version of MindIR")
    # Kept as an operator that nothing knows, so that the file can still be shown and compared.
    stored = np.frombuffer(attribute.SerializePartialToString(deterministic=True), np.uint8)
    return Prim(f"unsupported.{Attribute.AttributeType.Name(kind)}", {"bytes": stored})


def _scalar(attribute: Any, singular: str, plural: str) -> Any:
    items = getattr(attribute, plural)
    if len(items) + attribute.HasField(singular) != 1:
        kind = Attribute.AttributeType.Name(attribute.type)
        raise FormatError(f"a value of type {kind} does not hold exactly one item")
    return items[0] if items else getattr(attribute, singular)


def _string(attribute: Any) -> str:
    data: bytes = _scalar(attribute, "s", "strings")
    return data.decode("utf-8", "surrogateescape")


def write_value(
    attribute: Any, value: Any, reference: Callable[[Any], str], element: bool = False
) -> None:
    """`reference` gives the name by which the file knows an operator or a built-in."""
    if type(value) is str:  # the commonest constant by far
        attribute.type, data = Attribute.STRING, value.encode("utf-8", "surrogateescape")
        if element:
            attribute.strings.append(data)
        else:
            attribute.s = data
        return

    def store(kind: int, singular: str, plural: str, item: Any) -> None:
        attribute.type = kind
        if element:
            getattr(attribute, plural).append(item)
        else:
            setattr(attribute, singular, item)

    def store_name(kind: int, name: str) -> None:
        attribute.type, attribute.s = kind, name.encode("utf-8", "surrogateescape")

    match value:
        case None:
            attribute.type = Attribute.NONE
        case np.ndarray() | np.generic():  # first, because np.float64 is also a float
            attribute.type, array = Attribute.TENSORS, np.asarray(value)
            tensor = attribute.tensors.add(name="value0", raw_data=tensors.array_bytes(array))
            tensors.describe_array(tensor, array)
        case np.dtype():
            attribute.type = Attribute.TENSORS
            code = TensorProto.FLOAT64 if value.name == "float64" else tensors.dtype_code(value)
            attribute.tensors.add(name="value0", data_type=code)
        case bool():
            store(Attribute.BOOL, "i", "ints", int(value))
        case int() if -(2**63) <= value < 2**63:
            store(Attribute.INT64, "i", "ints", value)
        case int() if 0 < value < 2**64:
            store(Attribute.UINT64, "i", "ints", value - 2**64)
        case int():
            raise UnsupportedError("an integer constant does not fit in 64 bits; write a float")
        case float() if _fits_float32(value):
            store(Attribute.FLOAT, "f", "floats", value)
        case float():
            store(Attribute.DOUBLE, "d", "doubles", value)
        case complex():
            attribute.type = Attribute.COMPLEX128
            attribute.doubles.extend((value.real, value.imag))
        case str():
            write_value(attribute, str(value), reference, element)
        case tuple() | list():
            attribute.type = Attribute.TUPLE if isinstance(value, tuple) else Attribute.LIST
            for item in value:
                write_value(attribute.values.add(), item, reference, element=True)
        case Token(kind):
            attribute.type = tensors.TOKEN_TYPES[kind]
        case Class(name):
            store_name(Attribute.CLASS_TYPE, name)
        case Namespace(name):
            store_name(Attribute.NAME_SPACE, name)
        case Symbol(name):
            store_name(Attribute.SYMBOL, name)
        case Builtin() | Prim():
            store_name(Attribute.PRIMITIVECLOSURE, reference(value))
        case _:
            raise UnsupportedError(f"MindIR cannot hold a constant of type {type(value).__name__}")


def _fits_float32(value: float) -> bool:
    try:
        (narrowed,) = struct.unpack("<f", struct.pack("<f", value))
    except OverflowError:
        return False
    return struct.pack("<d", narrowed) == struct.pack("<d", value)
