"""Checks the runtime against the output of `irc vectors`.

python -m minimal_runtime.vectors EXPORTED_FOLDER VECTORS_FOLDER
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from minimal_runtime.language import TYPES
from minimal_runtime.runtime import Runtime
from minimal_runtime.tensor import Tensor

Row = dict[str, Any]
_TOLERANCES = {2: 2e-2, 4: 2e-4, 8: 1e-8}  # by the size of a real element


def _number(value: Any) -> Any:
    if isinstance(value, list):
        return complex(*map(float, value))
    return float(value) if isinstance(value, str) else value


def decode(runtime: Runtime, value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "dtype" in value:
        array = np.array([_number(element) for element in value["data"]], value["dtype"])
        return Tensor(array.reshape(value["shape"]), value.get("weak", False))
    if "call" in value:
        function, *args = (decode(runtime, item) for item in [value["call"], *value["args"]])
        return function(*args, **{k: decode(runtime, v) for k, v in value["keywords"].items()})
    ((kind, content),) = value.items()
    if kind in ("tuple", "list"):
        return TYPES[kind](decode(runtime, item) for item in content)
    if kind == "dict":
        return {decode(runtime, key): decode(runtime, item) for key, item in content}
    if kind == "function":
        return TYPES.get(content) or runtime.function("MetaFuncGraph", content)
    if kind == "constant":
        return runtime.core[content]()
    if kind in ("slice", "range"):
        return runtime.core[f"make_{kind}"](*content)
    return np.dtype(content) if kind == "type" else _number(content)


def compare(got: Any, want: Any) -> None:
    if isinstance(want, tuple | list):
        assert isinstance(got, tuple | list), f"got {got!r:.80}, expected a sequence"
        for pair in zip(got, want, strict=True):
            compare(*pair)
    elif isinstance(want, dict):
        compare(list(got.items()), list(want.items()))
    elif isinstance(want, Tensor):
        assert isinstance(got, Tensor), f"got {got!r:.80}, expected a tensor"
        assert (got.dtype, got.shape) == (want.dtype, want.shape), f"{got.dtype} {got.shape}"
        if want.dtype.kind in "fc":
            tolerance = _TOLERANCES[want.array.real.itemsize]
            scale = np.abs(want.array[np.isfinite(want.array)]).max(initial=1)
            np.testing.assert_allclose(got.array, want.array, tolerance, tolerance * float(scale))
        else:
            np.testing.assert_array_equal(got.array, want.array)
    elif isinstance(want, float | complex):
        np.testing.assert_allclose(complex(got), want, 1e-6)
    else:
        is_bare = type(want).__eq__ is object.__eq__
        assert type(got) is type(want) and (is_bare or got == want), f"got {got!r:.80}"


def check(runtime: Runtime, row: Row) -> None:
    """Raises unless the runtime gives the row's result."""
    if "error" in row:
        with np.testing.assert_raises_regex(RuntimeError, row["error"]):
            decode(runtime, row["expression"])
        return
    want = decode(runtime, row["result"])
    if "expression" in row:
        got = decode(runtime, row["expression"])
        assert getattr(got, "weak", None) == getattr(want, "weak", None), "its weakness differs"
    else:
        attributes = {key: decode(runtime, value) for key, value in row["attributes"].items()}
        operator, inputs = (
            runtime.operator(row["name"], **attributes),
            decode(runtime, row["inputs"]),
        )
        if "dout" in row:
            out, dout = decode(runtime, row["out"]), decode(runtime, row["dout"])
            got = runtime.gradients(operator, inputs, out, dout)
        else:
            got = operator(*inputs)
    compare(got, want)


def main(exported: str, vectors: str) -> int:
    runtime, failed, count = Runtime(Path(exported)), 0, 0
    for path in sorted(Path(vectors).glob("*.jsonl")):
        for row in map(json.loads, path.read_text().splitlines()):
            count += 1
            try:
                check(runtime, row)
            except Exception as error:
                failed += 1
                message = " ".join(str(error).split())
                print(f"{path.stem} {row['name']}: {type(error).__name__}: {message:.200}")
    print(f"{count - failed} of {count} vectors pass")
    return int(bool(failed) or not count)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
