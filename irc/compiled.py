"""`irc.compile`: trace a function once for each signature, and run the optimized graph."""

import functools
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from irc import dtypes
from irc.core import asarray, is_array
from irc.core.graph import execute
from irc.core.primitives.convert import unwrap
from irc.core.spec import Spec
from irc.core.staged import Staged
from irc.core.tensor import NDArray, Tensor, constant
from irc.errors import ArgumentError
from irc.runtime.staging import stage
from irc.support import tree
from irc.transforms.optimize import tune
from irc.transforms.optimize.simplify import value_key

BACKENDS = ("onnxruntime", "numpy")
Runner = Callable[[Sequence[NDArray]], list[NDArray]]
_MOST_SIGNATURES = 64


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
) -> Runner:
    """A function from the program's data inputs to its outputs."""
    if backend == "numpy" or not staged.graph.outputs:
        return _numpy_runner(staged)
    from irc.onnx.session import Session

    return Session(staged, threads, providers)


def _signature(value: Any, arrays: list[NDArray]) -> Hashable:
    """What a trace may depend on. The arrays on the way are added to `arrays`."""
    kind = type(value)
    if kind is np.ndarray and value.dtype in dtypes.SUPPORTED:
        arrays.append(value)
        return value.dtype, value.shape
    if isinstance(value, tuple | list):
        return kind, *[_signature(item, arrays) for item in value]
    if isinstance(value, dict):
        return dict, *[(value_key(key), _signature(item, arrays)) for key, item in value.items()]
    if isinstance(value, Tensor):
        raise _Traced
    if is_array(value):
        return _signature(asarray(value).concrete(), arrays)
    if isinstance(value, Spec):
        raise ArgumentError("a compiled function takes arrays; a Spec is for to_onnx and save")
    return None, value_key(value)


class _Traced(Exception):
    """An argument belongs to an enclosing transform."""


class Compiled:
    """Arguments that are not arrays are constants: each new value is a new signature."""

    def __init__(self, f: Callable[..., Any], build: Callable[[Staged], Runner]) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f, self._build = f, build
        self._cache: dict[Hashable, tuple[Staged, Runner, Any]] = {}
        self._lock = threading.RLock()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        arrays: list[NDArray] = []
        try:
            key = _signature((args, kwargs), arrays)
        except _Traced:
            return self._f(*args, **kwargs)
        staged, run, _ = self._cache.get(key) or self._specialize(key, args, kwargs)
        return staged.result(run(arrays))

    def _specialize(self, key: Hashable, args: Any, kwargs: Any) -> tuple[Staged, Runner, Any]:
        with self._lock:
            if key not in self._cache:
                staged = stage(lambda args, kwargs: self._f(*args, **kwargs), (args, kwargs))
                # A key may hold the addresses of these, which nothing else may take over.
                held = [x for x in tree.leaves((args, kwargs)) if not is_array(x)]
                if len(self._cache) >= _MOST_SIGNATURES:
                    del self._cache[next(iter(self._cache))]
                self._cache[key] = staged, self._build(staged), held
            return self._cache[key]


def compile(
    f: Callable[..., Any],
    backend: str = "onnxruntime",
    *,
    threads: int | None = None,
    providers: Sequence[Any] | None = None,
) -> Compiled:
    """A function that is called as `f` is, and is optimized once for each signature.

    `threads` and `providers` go to onnxruntime; the default is every core of the CPU.
    """
    if not callable(f):
        raise ArgumentError(f"expected a function, an operator or a Program, got {f!r:.60}")
    if backend not in BACKENDS:
        raise ArgumentError(f"the back end must be 'onnxruntime' or 'numpy', got {backend!r}")
    if threads is not None and (type(threads) is not int or threads < 1):
        raise ArgumentError(f"threads must be a positive integer, got {threads!r}")
    if backend == "numpy" and (threads or providers):
        raise ArgumentError("threads and providers are for the onnxruntime back end")
    if providers is not None:
        from irc.onnx.session import check_providers

        providers = [providers] if isinstance(providers, str) else list(providers)
        check_providers(providers)
    return Compiled(f, lambda staged: runner(staged, backend, threads, providers))
