"""Writing trained weights into a copy of the model that they came from."""

import functools
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from irc import core
from irc.core.spec import Spec
from irc.core.tensor import NDArray
from irc.errors import ArgumentError, FormatError, did_you_mean, prefixed
from irc.runtime.model import NEW, Model, conformed
from irc.support import files, tensor_files
from irc.support.array_files import read_arrays
from irc.training import adapters, head
from irc.training.checkpoints import LORA_ALPHA, SUMS
from irc.training.forward import trace_whole
from irc.training.gradient import as_model
from irc.training.optimizers import is_state
from irc.training.options import DEFAULT_ALPHA
from irc.training.step import GRAD, LABELS, LEARNING_RATE, LOSS, listed, spec_of, warn

Loaders = Mapping[Any, Callable[[], Any]]


def update_weights(
    model: Model | files.StrPath,
    weights: Mapping[str, Any] | files.StrPath,
    output: files.StrPath,
    *,
    lora_alpha: float | None = None,
) -> list[str]:
    """Write the model with new weights to `output`, and give the names of those that were set.

    `weights` is a mapping, or an .npz or .safetensors file. A key is a weight's name, or NAME_new
    as a training step gives it. The other inputs and outputs of a step are passed over. Adapters
    are merged with `lora_alpha`, which irc's own .safetensors files record.
    """
    source = as_model(model)
    check_destination(source, output, *(() if isinstance(weights, Mapping) else (weights,)))
    loaders, recorded_alpha = _opened(weights)
    with prefixed(source.name):
        arrays = _by_name(source, loaders)
        factors = _take_adapters(source, arrays)
        source, reshaped = _with_new_layer(source, arrays)
        stored = {**source.weights, **source.constants}
        new = {name: _conformed(name, array, stored[name]) for name, array in arrays.items()}
        if factors:
            alpha = _alpha(lora_alpha, recorded_alpha)
            merged = adapters.merged(source, factors, stored | new, alpha)
            new |= {name: _conformed(name, x, stored.get(name, x)) for name, x in merged.items()}
    source.replace_weights(new, output, reshaped)
    return [*arrays, *(name for name in factors if name not in arrays)]


def check_destination(model: Model, output: files.StrPath, *inputs: files.StrPath) -> None:
    if model.suffix is None:
        raise ArgumentError(f"{model.name}: it was not read from a file, which could be copied")
    for written in (output, f"{output}.data"):
        files.check_output(written, [model.name, *model.data_files, *inputs])
    if Path(output).suffix.lower() in {".onnx", ".mindir"} - {model.suffix}:
        raise ArgumentError(f"{output}: the format stays that of {model.name}; irc lower converts")


def _opened(weights: Mapping[str, Any] | files.StrPath) -> tuple[Loaders, float | None]:
    """What gives each array, and the alpha that a file records."""
    metadata: Mapping[str, str] = {}
    if not isinstance(weights, Mapping):
        if not tensor_files.is_one(weights):
            return read_arrays(Path(weights)), None
        arrays, metadata = tensor_files.read(weights)
    else:
        arrays = dict(weights)
    try:
        alpha = float(metadata[LORA_ALPHA]) if LORA_ALPHA in metadata else None
    except ValueError:
        raise FormatError(f"{weights}: it is damaged: its {LORA_ALPHA} is no number") from None
    return {key: functools.partial(arrays.get, key) for key in arrays}, alpha


def _by_name(model: Model, loaders: Loaders) -> dict[str, NDArray]:
    """The arrays that are weights or adapters. NAME_new wins over NAME."""
    stored, found = [*model.weights, *model.constants], {}
    known = {*stored, *(name + end for name in stored for end in (adapters.A, adapters.B))}
    known |= {name + end for name in model.output_names for end in head.APPENDED}
    others = {LOSS, LABELS, LEARNING_RATE, *model.inputs, *model.output_names}
    others |= {name + GRAD for name in model.output_names}
    for key in sorted(loaders, key=lambda key: key not in known):
        name = key if key in known else str(key).removesuffix(NEW)
        if name in known:
            with prefixed(f"input {key!r}"):
                found[name] = core.asarray(loaders[key]()).concrete()
        elif name not in others and not is_state(name) and not name.startswith(SUMS):
            raise ArgumentError(f"it has no weight {key!r}{did_you_mean(name, stored)}")
    if not found:
        raise ArgumentError("none of the arrays is one of its weights")
    return found


def _take_adapters(model: Model, arrays: dict[str, NDArray]) -> dict[str, tuple[NDArray, NDArray]]:
    """Move the adapters out of the arrays, in pairs."""
    own = {*model.weights, *model.constants}
    loose = {
        name: arrays.pop(name)
        for name in list(arrays)
        if name not in own and not name.endswith(head.APPENDED)
    }
    names = dict.fromkeys(name.rpartition(".")[0] for name in loose)
    for key in (name + end for name in names for end in (adapters.A, adapters.B)):
        if key not in loose:
            raise ArgumentError(f"the adapter {key!r} is missing")
        _check_finite(key, loose[key])
    return {name: (loose[name + adapters.A], loose[name + adapters.B]) for name in names}


def _with_new_layer(
    model: Model, arrays: Mapping[str, NDArray]
) -> tuple[Model, dict[str, Spec] | None]:
    """If the arrays have a last layer from `--classes`, the model with it, and its new outputs."""
    stored = {**model.weights, **model.constants}
    if all(name in stored and x.shape == stored[name].shape for name, x in arrays.items()):
        return model, None
    if (changed := head.with_trained_layer(model, arrays)) is not None:
        return changed, {name: spec_of(y) for name, y in trace_whole(changed).outputs.items()}
    if strays := [name for name in arrays if name not in stored]:
        raise ArgumentError(f"{listed(strays)} is not a whole last layer that fits it")
    return model, None  # the wrong shape is reported with the weight


def _conformed(name: str, array: NDArray, old: NDArray) -> NDArray:
    if np.isfinite(old).all():
        _check_finite(name, array)
    return conformed(name, array, Spec(old.dtype, old.shape), {}).concrete()


def _check_finite(name: str, array: NDArray) -> None:
    if not np.isfinite(array).all():
        raise ArgumentError(f"the new {name!r} holds NaN or infinity: training diverged")


def _alpha(given: float | None, recorded: float | None) -> float:
    if given is None and recorded is None:
        warn(
            f"the adapters are merged with alpha {DEFAULT_ALPHA}. "
            "If they were trained with another, give it as --lora-alpha"
        )
    if given is not None and recorded not in (None, given):
        raise ArgumentError(f"the adapters were trained with alpha {recorded:g}, not {given:g}")
    alpha = next(value for value in (given, recorded, DEFAULT_ALPHA) if value is not None)
    if not 0 < alpha < math.inf:
        raise ArgumentError(f"lora_alpha must be positive, got {alpha}")
    return alpha
