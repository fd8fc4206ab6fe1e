"""A small runtime for the rule files of irc, which never imports irc.

It implements the functions of docs/core-functions.md and no named operator: whatever else a file
calls is run from its definition, as docs/format.md and docs/runtimes.md describe.

    gradient = load_rule("generated", "ReduceSum", keep_dims=True)
    dx, _ = gradient(x, (1,), out, dout)
"""

from collections.abc import Callable
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from minimal_runtime.runtime import Runtime
from minimal_runtime.tensor import to_arrays, to_tensors

Folder = str | PathLike[str]
_runtime = cache(Runtime)


def load_rule(folder: Folder, name: str, /, **attributes: Any) -> Callable[..., Any]:
    """The function of `(*inputs, out, dout)` that gives a gradient for each input."""
    runtime = _runtime(Path(folder).resolve())
    operator = runtime.operator(name, **to_tensors(attributes))
    runtime.rule(name)  # a missing file is reported now

    def gradients(*args: Any) -> Any:
        *inputs, out, dout = to_tensors(args)
        return to_arrays(runtime.gradients(operator, inputs, out, dout))

    return gradients


def load_operator(folder: Folder, name: str, /, **attributes: Any) -> Callable[..., Any]:
    """The operator itself, run from its definition."""
    operator = _runtime(Path(folder).resolve()).operator(name, **to_tensors(attributes))
    return lambda *inputs: to_arrays(operator(*to_tensors(inputs)))
