"""Names that the text form and the file format share."""

from typing import Any

import numpy as np

DTYPE_NAMES = frozenset(
    [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
    + ["bool", "float16", "float32", "float64", "bfloat16", "complex64", "complex128"]
)


def dtype_named(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(name)


def rule_parameter_names(count: int, takes_self: bool) -> list[str]:
    """A rule's file keeps no names from its source, so its parameters are named by position."""
    inputs = count - takes_self - 2
    forward = ["x"] if inputs == 1 else [f"x{i}" for i in range(inputs)]
    return [*["self"] * takes_self, *forward, "out", "dout"]
