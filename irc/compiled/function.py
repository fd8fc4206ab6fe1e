"""A compiled function: its signatures, and the cache of what was compiled for each."""

import functools
import inspect
import itertools
import threading
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from irc import dims, dtypes, limits
from irc.compiled import memory
from irc.compiled.runners import BACKENDS, Runner, runner
from irc.core import asarray, is_array, repeats
from irc.core.graph import Graph
from irc.core.scope import is_tracing
from irc.core.spec import Spec
from irc.core.staged import Staged
from irc.core.tensor import NDArray, Tensor
from irc.errors import ArgumentError, did_you_mean
from irc.nn import random
from irc.runtime.model import Model, conformed
from irc.runtime.outer_state import OuterState
from irc.runtime.staging import stage
from irc.support import tree
from irc.transforms.optimize.simplify import value_key

Specs = Sequence[Any] | Mapping[str, Any]  # for each argument: a Spec, None, or these nested
Arguments = tuple[tuple[Any, ...], dict[str, Any]]

_MOST_SIGNATURES = 64  # each has threads of its own
_LARGE = 2**24  # bytes of weights or buffers that only the first signature keeps for itself
_QUIET_RETRACES = 8
_RUN_INDEX = Spec("uint32")


class _Declared(NamedTuple):
    spec: Spec
    array: NDArray


class _Traced(Exception):
    """An argument belongs to an enclosing transform."""


def _signature(value: Any, arrays: list[NDArray]) -> Hashable:
    """What a trace may depend on. The arrays on the way are added to `arrays`."""
    kind = type(value)
    if kind is np.ndarray and value.dtype in dtypes.SUPPORTED:
        arrays.append(value)
        return value.dtype, value.shape
    if kind is _Declared:
        arrays.append(value.array)
        return value.spec
    if isinstance(value, tuple | list):
        return kind, *[_signature(item, arrays) for item in value]
    if isinstance(value, dict):
        return dict, *[(value_key(key), _signature(item, arrays)) for key, item in value.items()]
    if tree.is_registered(value):
        leaves, structure = tree.flatten(value)
        return structure, _signature(leaves, arrays)
    if isinstance(value, Tensor | dims.Dim):
        raise _Traced
    if is_array(value):
        return _signature(asarray(value).concrete(), arrays)
    if isinstance(value, Spec):
        raise ArgumentError("a compiled function takes arrays; give a Spec to compile, in `specs`")
    return None, value_key(value)


def _specs_by_key(f: Callable[..., Any], specs: Specs) -> dict[int | str, Any]:
    """Each under its argument's position and under its name."""
    if isinstance(f, Model):
        names, takes_any = list(f.inputs), True
    else:
        parameters = inspect.signature(f).parameters.values()
        names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        takes_any = any(p.kind in (p.KEYWORD_ONLY, p.VAR_KEYWORD) for p in parameters)
    if isinstance(specs, Spec) or not all(isinstance(s, Spec | None) for s in tree.leaves(specs)):
        raise ArgumentError("specs must be a list or a dict, with a Spec or None for each argument")
    if not isinstance(specs, Mapping):
        return {**dict(enumerate(specs)), **dict(zip(names, specs, strict=False))}
    for name in specs:
        if name not in names and not takes_any:
            raise ArgumentError(f"specs names no parameter {name!r}{did_you_mean(name, names)}")
    by_position = [(k, specs[name]) for k, name in enumerate(names) if name in specs]
    return dict([*specs.items(), *by_position])


def _declared(value: Any, specs: Any, name: str, sizes: dict[str, dims.Size], keep: bool) -> Any:
    """The argument with each array that has a Spec checked; without `keep`, replaced by it."""
    if specs is None:
        return value
    leaves, structure = tree.flatten(value)
    found = tree.flatten_as(structure, specs, f"the Spec of {name}", spread=True)
    for k, (leaf, spec) in enumerate(zip(leaves, found, strict=True)):
        if isinstance(leaf, Tensor):
            raise _Traced
        if spec is not None:
            array = conformed(name, leaf, spec, sizes).concrete()
            leaves[k] = _Declared(spec, array) if keep else spec
    return tree.unflatten(structure, leaves)


@dataclass(eq=False)
class _Specialization:
    staged: Staged  # without its graph
    run: Runner
    weights: list[NDArray]
    draws: bool
    communicates: bool
    outer_state: OuterState
    held: list[Any]  # a key may hold the addresses of these, which nothing else may take over
    size: int
    last_use: int = 0


class Compiled:
    """Arguments that are not arrays are constants: each new value is a new signature."""

    def __init__(
        self, f: Callable[..., Any], build: Callable[..., Runner], specs: Specs | None = None
    ) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f, self._build, self._given_specs = f, build, specs
        self._specs = _specs_by_key(f, specs) if specs is not None else {}
        self._cache: dict[Hashable, _Specialization] = {}
        self._weights = memory.SharedWeights()
        self._calls, self._retraces = itertools.count(), 0
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Compiled, (self._f, self._build, self._given_specs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        arrays: list[NDArray] = []
        try:
            given = self._with_specs(args, kwargs, keep=True) if self._specs else (args, kwargs)
            key = _signature(given, arrays)
        except _Traced:
            return self._f(*args, **kwargs)
        found = self._cache.get(key)
        if found is None or found.outer_state.changed():
            found = self._specialize(key, args, kwargs)
        found.last_use = call = next(self._calls)
        if found.communicates and is_tracing():  # its messages must take their turn in that graph
            return self._f(*args, **kwargs)
        if found.draws:
            if repeats.enclosing():  # that graph must not keep the numbers of this one call
                return self._f(*args, **kwargs)
            arrays += [np.array(n, np.uint32) for n in (call % 2**32, random.entropy())]
        return found.staged.result(found.run(arrays + found.weights))

    def _with_specs(self, args: Sequence[Any], kwargs: dict[str, Any], keep: bool) -> Arguments:
        sizes: dict[str, dims.Size] = {}

        def declared(key: int | str, value: Any) -> Any:
            name = key if isinstance(key, str) else f"argument {key}"
            return _declared(value, self._specs.get(key), name, sizes, keep)

        positional = tuple(itertools.starmap(declared, enumerate(args)))
        return positional, {key: declared(key, value) for key, value in kwargs.items()}

    def _specialize(self, key: Hashable, args: Sequence[Any], kwargs: Any) -> _Specialization:
        with self._lock:
            if (old := self._cache.get(key)) is not None:
                if (changed := old.outer_state.changed()) is None:
                    return old
                self._note_retrace(changed)
                del self._cache[key], old
            new = self._compiled(args, kwargs)
            while self._cache and not self._has_room(new):
                del self._cache[min(self._cache, key=lambda k: self._cache[k].last_use)]
            self._cache[key] = new
            return new

    def _note_retrace(self, changed: str) -> None:
        self._retraces += 1
        if self._retraces == _QUIET_RETRACES:
            warnings.warn(
                f"irc.compile has compiled its function again {self._retraces} times, this time "
                f"because {changed} changed; pass what changes as an array argument",
                RuntimeWarning,
                stacklevel=4,
            )

    def _has_room(self, new: _Specialization) -> bool:
        kept = [*self._cache.values(), new]
        shared = {id(array): array.nbytes for other in kept for array in other.weights}
        size = sum(other.size for other in kept) + sum(shared.values())
        return len(kept) <= _MOST_SIGNATURES and size <= limits.COMPILED_BYTES

    def _traced(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Staged, bool]:
        """The program, and whether it draws. Then its last two inputs number the run."""
        runs: list[repeats.Repeat] = []

        def call(args: Sequence[Any], kwargs: dict[str, Any], run: Sequence[Tensor]) -> Any:
            with random.numbered(*run) as repeat:
                runs.append(repeat)
                return self._f(*args, **kwargs)

        examples = self._with_specs(args, kwargs, keep=False)
        staged = stage(call, (*examples, (_RUN_INDEX, _RUN_INDEX)))
        if runs[0].is_used:
            return staged, True
        graph = Graph(staged.graph.inputs[:-2], staged.graph.equations, staged.graph.outputs)
        return replace(staged, graph=graph, input_names=staged.input_names[:-2]), False

    def _compiled(self, args: Sequence[Any], kwargs: dict[str, Any]) -> _Specialization:
        held = [x for x in tree.leaves((args, kwargs)) if not is_array(x)]
        outer_state = OuterState(self._f, held)
        staged, draws = self._traced(args, kwargs)
        outer_state.settle()
        # The first signature is often the only one, and a runtime is fastest on what it owns.
        graph, weights, is_first = staged.graph, list[NDArray](), not self._cache
        buffers = memory.buffer_bytes(graph)
        keeps_buffers = is_first or buffers < _LARGE
        if not is_first and memory.weight_bytes(graph) >= _LARGE:
            graph, weights = self._weights.taken_from(graph)
        names = [*staged.input_names, *(f"weight {k}" for k in range(len(weights)))]
        staged = replace(staged, graph=graph, input_names=names)
        run = self._build(staged, keeps_buffers=keeps_buffers)
        size = memory.own_bytes(graph) + (buffers if keeps_buffers else 0)
        staged = replace(staged, graph=Graph([], [], []))
        return _Specialization(
            staged, run, weights, draws, graph.effect.is_kept, outer_state, held, size
        )


def compile(
    f: Callable[..., Any],
    backend: str = "onnxruntime",
    *,
    threads: int | None = None,
    providers: Sequence[Any] | None = None,
    specs: Specs | None = None,
) -> Compiled:
    """A function that is called as `f` is, and is optimized once for each signature.

    `threads` and `providers` go to onnxruntime; the default is every core of the CPU. `specs`
    declares arguments by position or name, so that one signature serves all their unknown sizes.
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
    build = functools.partial(runner, backend=backend, threads=threads, providers=providers)
    return Compiled(f, build, specs)
