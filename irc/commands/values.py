"""Values and attributes as people type them on a command line."""

import ast
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from irc.ir.spelling import DTYPE_NAMES

_WORDS = {"true": True, "false": False, "none": None, "null": None, "inf": np.inf, "nan": np.nan}


def parse_value(text: str) -> Any:
    """A number, truth value, None, dtype or sequence of these; anything else is a string."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Tuple(items) | ast.List(items):
                return tuple(map(value, items))
            case ast.Name(word) if word in DTYPE_NAMES - {"bfloat16"}:
                return np.dtype(word)
            case ast.Name(word):
                return _WORDS.get(word.lower(), word)
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
        return ast.literal_eval(node)

    text = text.strip()
    spelled = text.replace("x", ",") if re.fullmatch(r"[1-9]\d*(x\d+)+", text) else text
    try:
        return value(ast.parse(spelled, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return text


def parse_attributes(texts: Mapping[str, str], defaults: Mapping[str, object]) -> dict[str, object]:
    """`defaults` are the operator's. They show that `reduction=none` is a word, and not None."""
    values = {key: parse_value(text) for key, text in texts.items()}
    words = [key for key in texts if values[key] is None and isinstance(defaults.get(key), str)]
    return values | {key: texts[key].strip().lower() for key in words}
