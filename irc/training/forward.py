"""The first stages of a step: declaring its inputs, and tracing the model or the user's loss."""

import runpy
import traceback
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from irc import core, dims, dtypes
from irc.core import Tensor, user_code
from irc.core.primitive import alias
from irc.core.spec import Spec
from irc.errors import ArgumentError, Error, did_you_mean
from irc.nn import random
from irc.runtime.model import Model, Tap, conformed
from irc.support import files
from irc.training.options import LossFunction
from irc.training.step import LOSS, RANDOM_KEY, Step, Tensors


def declare(
    model: Model, specs: Mapping[str, Spec], targets: Sequence[str]
) -> tuple[Step, Tensors]:
    """A step that has only inputs and weights, and the inputs as the model is to see them."""
    step, named, inputs = Step(), dict[str, dims.Dim](), {}
    for name, spec in specs.items():
        step, inputs[name] = step.with_input(name, spec.to_type(named))
    constants = {name: value for name, value in model.constants.items() if name in targets}
    return step.with_weights(model.weights | constants), inputs


def input_specs(model: Model, given: Mapping[str, Spec] | None) -> dict[str, Spec]:
    """The model's inputs, of which those that are given have that type instead."""
    given = given or {}
    for name in given.keys() - model.inputs.keys():
        raise ArgumentError(
            f"it has no input {name!r}, and only a loss written in Python can have inputs of its "
            f"own{did_you_mean(name, model.inputs)}"
        )
    if unshaped := model.any_rank - given.keys():
        raise ArgumentError(
            f"the input {min(unshaped)!r} declares no shape; give it as --input NAME:DTYPE:DIMS"
        )
    return {**model.inputs, **given}


class Traced(Model):
    """The model on a step's weights. It notes inner tensors, and the state that each call moves."""

    def __init__(
        self,
        model: Model,
        step: Step,
        targets: Sequence[str] = (),
        kept: Sequence[str] | None = None,
        adapting: Callable[[Tensors, Tensors], Tap | None] = lambda inputs, weights: None,
        stops: Collection[str] = (),
    ) -> None:
        """A `kept` of None keeps every inner tensor. `adapting` gives a tap for each call."""
        self.name, self.inputs, self.any_rank = model.name, model.inputs, model.any_rank
        self.weights, self.output_names = model.weights, model.output_names
        self._model, self._weights = model, step.weights
        self._targets = set(targets) - {*step.inputs, *step.weights}
        self._all_targets, self._kept, self._adapting = targets, kept, adapting
        self._stops = stops
        self.inner: dict[str, Tensor] = {}
        self.moved: dict[str, Tensor] = {}
        self.calls = 0

    def apply(self, inputs: Tensors, weights: Tensors, tap: Tap | None = None) -> list[Tensor]:
        statistics = {new: old for old, new in self._model.running.items()}
        wanted = {*self._targets, *(self._kept or ())}

        adapt = self._adapting(inputs, self._weights)

        def note(name: str, x: Tensor) -> Tensor:
            x = adapt(name, x) if adapt else x
            x = core.stop_gradient(x) if name in self._stops else x
            if name in statistics:
                self.moved[statistics[name]] = x
            if (self._kept is None or name in wanted) and dtypes.is_inexact(x.dtype):
                x = self.inner[name] = alias(x) if name in self._targets else x
            return x

        self.calls += 1
        if self.calls > 1 and wanted:
            raise ArgumentError(f"the loss calls it twice, so {min(wanted)!r} is not one tensor")
        needs_tap = self._kept is None or wanted or statistics or adapt or self._stops
        values = {**self._weights, **self.moved, **weights}
        return self._model.apply(inputs, values, note if needs_tap else None)

    def _call(self, /, *args: Any, **kwargs: Any) -> Any:
        """Sizes of one name need to agree within a call, and not from one call to the next."""
        given, sizes = self._by_name(args, kwargs), dict[str, dims.Size]()
        inputs = {
            name: conformed(name, given.pop(name), spec, sizes, name in self.any_rank)
            for name, spec in self.inputs.items()
        }
        return self._result(inputs, {name: core.asarray(x) for name, x in given.items()})

    def recorded_in(self, step: Step, inputs: Tensors) -> Step:
        known, targets = {**self.inner, **inputs, **step.weights}, self._all_targets
        for name in targets:
            if name not in known:
                raise ArgumentError(f"the loss does not compute {name!r}")
        chosen = {name: known[name] for name in targets}
        return replace(step, inner=self.inner, targets=chosen, updates=self.moved)


def _drawing(step: Step) -> AbstractContextManager[object]:
    return random.keyed(step.inputs[RANDOM_KEY]) if RANDOM_KEY in step.inputs else random.anew()


def trace_model(step: Step, inputs: Tensors, traced: Traced) -> Step:
    """The step with the model's outputs."""
    with _drawing(step):
        outputs = dict(zip(traced.output_names, traced.apply(inputs, {}), strict=True))
    return replace(traced.recorded_in(step, inputs), outputs=outputs)


def trace_whole(model: Model, given: Mapping[str, Spec] | None = None) -> Step:
    """The model by itself, with every stored float as a weight and every inner tensor kept."""
    model = model.for_outputs(()).requiring(given or ())
    step, inputs = declare(model, input_specs(model, given), list(model.constants))
    return trace_model(step, inputs, Traced(model, step))


def trace_loss(step: Step, inputs: Tensors, traced: Traced, function: LossFunction) -> Step:
    """The step with the one output `function(model, **inputs)`."""
    name = getattr(function, "__name__", "loss")
    try:
        with _drawing(step):
            loss = user_code.call(function, traced, **inputs)
    except Error:
        raise
    except Exception as error:
        raise ArgumentError(f"the loss {name} failed: {_located(error)}") from error
    if not (
        isinstance(loss, Tensor)
        and dtypes.is_float(loss.dtype)
        and all(dims.same(size, 1) for size in loss.shape)
    ):
        what = loss.describe() if isinstance(loss, Tensor) else f"a {type(loss).__name__}"
        raise ArgumentError(f"the loss {name} must return one float, but returns {what}")
    loss = core.reshape(loss, ())
    return replace(
        traced.recorded_in(step, inputs),
        outputs={LOSS: loss},
        cotangents={LOSS: core.ones_like(loss)},
        objective=f"the loss {name}",
    )


def load_loss(reference: str) -> LossFunction:
    """The function that FILE.py:NAME refers to. This runs the file."""
    file, colon, name = reference.rpartition(":")
    if not colon or not name.isidentifier():
        raise ArgumentError(f"the loss {reference!r} must name its function, as in FILE.py:NAME")
    files.read_bytes(file)
    try:
        defined = runpy.run_path(file, run_name=Path(file).stem)
    except Exception as error:
        raise ArgumentError(f"{file}: running it failed: {_located(error)}") from error
    if not callable(defined.get(name)):
        raise ArgumentError(f"{file}: it has no function {name!r}{did_you_mean(name, defined)}")
    function: LossFunction = defined[name]
    return function


def _located(error: Exception) -> str:
    """The error, with the outermost line of the user's code on the way to it."""
    frames, own = traceback.extract_tb(error.__traceback__), ("<", str(Path(__file__).parents[1]))
    places = [f" ({f.filename}:{f.lineno})" for f in frames if not f.filename.startswith(own)]
    return f"{type(error).__name__}: {error}{places[0] if places else ''}"
