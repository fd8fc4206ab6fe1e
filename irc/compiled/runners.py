"""A staged program as a function of arrays, on either back end."""

from collections.abc import Callable, Sequence
from typing import Any

from irc.core.graph import execute
from irc.core.primitives.convert import unwrap
from irc.core.staged import Staged
from irc.core.tensor import NDArray, constant
from irc.transforms.optimize import tune

BACKENDS = ("onnxruntime", "numpy")
Runner = Callable[[Sequence[NDArray]], list[NDArray]]


def _numpy_runner(staged: Staged) -> Runner:
    graph, weights = tune(staged.graph), list(staged.weights.values())

    def run(arrays: Sequence[NDArray]) -> list[NDArray]:
        given = [*arrays, *weights]
        return unwrap(list(map(constant, execute(graph, given))), given)

    return run


def runner(
    staged: Staged,
    backend: str = "onnxruntime",
    threads: int | None = None,
    providers: Sequence[Any] | None = None,
    *,
    keeps_buffers: bool = True,
) -> Runner:
    """A function from the program's data inputs to its outputs."""
    if backend == "numpy" or not staged.graph.outputs:
        return _numpy_runner(staged)
    from irc.onnx.session import Session

    return Session(staged, threads, providers, keeps_buffers=keeps_buffers)
