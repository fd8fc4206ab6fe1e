"""Running a staged program on onnxruntime."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from irc import dtypes
from irc.core.staged import Staged
from irc.core.tensor import NDArray, Tensor
from irc.errors import ArgumentError, Error
from irc.onnx.export.complex import from_pairs, to_pairs
from irc.onnx.export.narrow_types import with_native_interface
from irc.onnx.export.writer import lower

_FATAL_ONLY = 4  # a failure is reported once, as an exception
_LARGEST_IN_MEMORY = 2**26  # bytes of weights; a session made from bytes keeps those too


def check_providers(providers: Sequence[Any]) -> None:
    """onnxruntime would only warn, and run on the CPU."""
    available = onnxruntime.get_available_providers()
    for provider in providers:
        name = provider[0] if isinstance(provider, tuple) else provider
        if name not in available:
            raise ArgumentError(
                f"onnxruntime has no provider {name!r} here; it has {', '.join(available)}"
            )


def failure(error: Exception) -> Error:
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", " ".join(str(error).split()))
    text = re.sub(
        r"\S+\.(cc|h):\d+ .*?\) ", "", text.rpartition("Non-zero status code returned ")[2]
    )
    return Error(f"onnxruntime failed: {text:.400}")


def _passes_as_is(x: Tensor) -> bool:
    return x.dtype in dtypes.NATIVE and not dtypes.is_complex(x.dtype)


def _for_runtime(array: NDArray) -> NDArray:
    return to_pairs(array.astype(dtypes.carrier(array.dtype), copy=False))


class Session:
    """Takes the data inputs in order, and gives the outputs. Threads may share one."""

    def __init__(
        self,
        staged: Staged,
        threads: int | None = None,
        providers: Sequence[Any] | None = None,
        *,
        takes_turns: bool = False,
        keeps_buffers: bool = True,
    ) -> None:
        """The threads of one that `takes_turns` with another stop spinning when a run ends."""
        lowered = lower(with_native_interface(staged))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        options.log_severity_level = _FATAL_ONLY
        options.enable_cpu_mem_arena = keeps_buffers
        if takes_turns:
            options.add_session_config_entry("session.force_spinning_stop", "1")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            source: bytes | Path
            if sum(x.nbytes for x in lowered.tensors.values()) <= _LARGEST_IN_MEMORY:
                source = b"".join(lowered.chunks())
            else:
                lowered.write(source := Path(folder, "model.onnx"))
            try:
                self._session = onnxruntime.InferenceSession(
                    source,
                    options,
                    providers=list(providers or ["CPUExecutionProvider"]),
                    # Folding would keep each array that the graph fills with one value.
                    disabled_optimizers=[] if keeps_buffers else ["ConstantFolding"],
                )
            except Exception as error:  # onnxruntime's errors have no common base
                raise failure(error) from error
        self._session.disable_fallback()
        self._inputs = staged.input_names
        self._outputs = [x.name for x in lowered.model.graph.output]
        graph = staged.graph
        self._converts = not all(map(_passes_as_is, graph.inputs[: len(self._inputs)]))
        self._converted = {k: y.dtype for k, y in enumerate(graph.outputs) if not _passes_as_is(y)}

    def __call__(self, arrays: Sequence[NDArray]) -> list[NDArray]:
        given = map(_for_runtime, arrays) if self._converts else arrays
        feed = dict(zip(self._inputs, map(np.asarray, given), strict=True))
        try:
            results = self._session.run(self._outputs, feed)
        except Exception as error:
            raise failure(error) from error
        for position, dtype in self._converted.items():
            y = results[position]
            results[position] = from_pairs(y) if dtypes.is_complex(dtype) else y.astype(dtype)
        return results
