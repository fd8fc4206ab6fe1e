"""The words, operators and literals of the text form.

Whatever a file calls things, the result is one line of printable characters: an unusual name goes
in backquotes, with escapes.
"""

import hashlib
import math
import re
import struct
from typing import Any

import numpy as np

from irc import dtypes
from irc.ir.builtins import ARITY, TYPE_NAMES
from irc.ir.nodes import ArrayType, Builtin, Class, Namespace, Prim, Symbol, Token
from irc.ir.spelling import DTYPE_NAMES, dtype_named
from irc.support.external_data import AbsentArray

# Python's precedences.
LOOSEST, NOT, COMPARISON, UNARY, POWER, ATOM = 0, 1, 2, 9, 10, 11
INFIX = {
    "equal": ("==", COMPARISON),
    "not_equal": ("!=", COMPARISON),
    "less": ("<", COMPARISON),
    "less_equal": ("<=", COMPARISON),
    "greater": (">", COMPARISON),
    "greater_equal": (">=", COMPARISON),
    "in": ("in", COMPARISON),
    "not_in": ("not in", COMPARISON),
    "is_": ("is", COMPARISON),
    "is_not": ("is not", COMPARISON),
    "bitwise_or": ("|", 3),
    "bitwise_xor": ("^", 4),
    "bitwise_and": ("&", 5),
    "left_shift": ("<<", 6),
    "right_shift": (">>", 6),
    "add": ("+", 7),
    "sub": ("-", 7),
    "mul": ("*", 8),
    "div": ("/", 8),
    "floordiv": ("//", 8),
    "mod": ("%", 8),
    "matmul": ("@", 8),
    "pow": ("**", POWER),
}
PREFIX = {
    "logical_not": ("not ", NOT),
    "negative": ("-", UNARY),
    "positive": ("+", UNARY),
    "invert": ("~", UNARY),
}

WORDS: dict[str, Any] = {
    "None": None,
    "True": True,
    "False": False,
    "true": True,
    "false": False,
    "inf": math.inf,
    "nan": math.nan,
    "token": Token("U"),
    "io_token": Token("IO"),
    "switch": Builtin("Switch"),
}
DTYPE_WORDS = {"bool_" if name == "bool" else name: name for name in DTYPE_NAMES}
# `P.Name` is a class, and `builtin.name` a built-in whose bare name would mean something else.
QUALIFIERS = {"P": Class, "builtin": Builtin, "namespace": Namespace, "symbol": Symbol}
KEYWORDS = frozenset(["fn", "return", "not", "in", "is", "float_bits"])
RESERVED = frozenset([*KEYWORDS, *WORDS, *DTYPE_WORDS, *QUALIFIERS])

IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
DOTTED = re.compile(rf"{IDENTIFIER.pattern}(?:\.{IDENTIFIER.pattern})*")
WEIGHT_NAME = re.compile(r"[A-Za-z0-9_]+(?:\.[A-Za-z0-9_]+)*")
SHOWN_ELEMENTS = 16


def global_named(name: str) -> Builtin | Class | Prim:
    """What a name means when nothing binds it and it is not reserved."""
    if name in TYPE_NAMES:
        return Class(name)
    is_operator = name.startswith("onnx.") or (name[0].isupper() and "." not in name)
    return Prim(name) if is_operator and name not in ARITY else Builtin(name)


def printable(text: str) -> str:
    """The text with escapes in place of control and invisible characters."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(text: str, quote: str = '"') -> str:
    return quote + printable(text.replace("\\", "\\\\").replace(quote, "\\" + quote)) + quote


def spelled(name: str, pattern: re.Pattern[str] = IDENTIFIER) -> str:
    return name if pattern.fullmatch(name) else quoted(name, "`")


def _is_free(name: str) -> bool:
    return bool(DOTTED.fullmatch(name)) and name.partition(".")[0] not in RESERVED


def literal(value: Any, abbreviate: bool = False, called: bool = False) -> str:
    """A constant other than a graph. Where it is `called`, any built-in may go by its bare name."""
    match value:
        case Builtin(name):
            is_plain = called or name in ARITY or "." in name
            if is_plain and _is_free(name) and global_named(name) == value:
                return name
            return f"builtin.{spelled(name)}"
        case Prim():
            return _operator(value, abbreviate)
        case np.ndarray() | np.generic():
            return _array(np.asanyarray(value), abbreviate)
        case str():
            return quoted(value)
        case float():
            return _float(value)
        case complex():
            return f"complex[{_float(value.real)}, {_float(value.imag)}]"
        case tuple():
            return _tuple([literal(item, abbreviate) for item in value])
        case list():
            return f"[{', '.join(literal(item, abbreviate) for item in value)}]"
        case np.dtype():
            return _dtype(value)
        case Class(name):
            return name if name in TYPE_NAMES else f"P.{spelled(name)}"
        case Namespace(name):
            return f"namespace.{spelled(name)}"
        case Symbol(name):
            return f"symbol.{spelled(name)}"
        case Token(kind):
            return "token" if kind == "U" else "io_token"
    return repr(value)


def type_text(declared: Any) -> str:
    if isinstance(declared, tuple):
        return _tuple([type_text(item) for item in declared])
    if not isinstance(declared, ArrayType):
        return literal(declared)
    if declared.shape is None:
        return f"{_dtype(declared.dtype)}[...]"
    sizes = (
        "?" if size is None else spelled(size) if isinstance(size, str) else str(size)
        for size in declared.shape
    )
    return f"{_dtype(declared.dtype)}[{', '.join(sizes)}]"


def array_type_text(array: np.ndarray[Any, Any]) -> str:
    return type_text(ArrayType(array.dtype, array.shape))


def _tuple(items: list[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def _dtype(dtype: np.dtype[Any]) -> str:
    return "bool_" if dtypes.is_bool(dtype) else dtype.name


def _float(value: float) -> str:
    bits = struct.pack(">d", value)
    if math.isnan(value) and bits != struct.pack(">d", math.nan):
        return "-nan" if bits == struct.pack(">d", -math.nan) else f'float_bits("{bits.hex()}")'
    return repr(float(value))


def _operator(prim: Prim, abbreviate: bool) -> str:
    name = prim.name if _is_free(prim.name) else quoted(prim.name, "`")
    settings = [
        f"{spelled(key)}={literal(prim.attributes[key], abbreviate)}"
        for key in sorted(prim.attributes)
    ] + ["..."] * prim.settings_trail
    if not settings and name == prim.name and isinstance(global_named(name), Prim):
        return name
    return f"{name}{{{', '.join(settings)}}}"


def _array(array: np.ndarray[Any, Any], abbreviate: bool) -> str:
    kind = array_type_text(array)
    if isinstance(array, AbsentArray):
        return f"{kind}(in a data file that is missing)"
    array = array.astype(array.dtype.newbyteorder("<"), copy=False)
    data = array.tobytes()
    if abbreviate and array.size > SHOWN_ELEMENTS:
        return f"{kind}(sha256 {hashlib.sha256(data).hexdigest()[:16]})"
    flat = np.frombuffer(data, array.dtype)
    with np.errstate(all="ignore"):
        if dtypes.kind(array.dtype) in "biu":
            items = flat.tolist()
        else:  # the fewest digits that give the same element
            items = [float(str(part)) for part in flat.view(flat.real.dtype)]
        if elements_to_array(items, array.dtype.name).tobytes() != data:
            return f'{kind}("{data.hex()}")'  # a NaN with a payload, say
    return f"{kind}({', '.join(map(literal, items))})"


def elements_to_array(items: list[Any], dtype_name: str) -> np.ndarray[Any, Any]:
    """A flat array. A complex element is written as two numbers."""
    dtype = dtype_named(dtype_name)
    return np.array(items, np.zeros(0, dtype).real.dtype).view(dtype)
