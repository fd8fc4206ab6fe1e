"""What a step needs of its data, and what a batch counts for among others."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.primitives.indexing import TAKE
from irc.core.primitives.reductions import SUM
from irc.core.spec import Spec
from irc.core.tensor import Equation, NDArray
from irc.errors import ArgumentError, did_you_mean
from irc.runtime.model import conformed
from irc.training.provenance import VIEWS, last_maker, origin
from irc.training.rewriting import inlined
from irc.training.step import Step


def check_names(specs: Mapping[str, Spec], given: Mapping[str, object]) -> None:
    for name in specs:
        if name not in given:
            hint = did_you_mean(name, given.keys() - specs.keys())
            raise ArgumentError(
                f"there is no array {name!r}; the step takes {', '.join(specs)}{hint}"
            )


def conformed_batch(specs: Mapping[str, Spec], batch: Mapping[str, Any]) -> dict[str, NDArray]:
    """The batch as contiguous arrays of the step's types."""
    check_names(specs, batch)
    for name in batch.keys() - specs.keys():
        raise ArgumentError(f"the step has no input {name!r}; it takes {', '.join(specs)}")
    sizes: dict[str, dims.Size] = {}
    arrays = {k: conformed(k, batch[k], spec, sizes).concrete() for k, spec in specs.items()}
    return {name: np.asarray(array, order="C") for name, array in arrays.items()}


def table_sizes(step: Step) -> dict[str, int]:
    """For each input that indexes a table, such as an embedding, the number of its rows."""
    names = {x: name for name, x in step.inputs.items() if dtypes.is_integer(x.dtype)}
    views, found = set(names), {}
    for equation in step.graph(list(step.outputs.values())).equations:
        if views.isdisjoint(equation.inputs):
            continue
        if equation.primitive in VIEWS:
            views.update(equation.outputs)
        elif (take := last_maker(equation.outputs[0])) and take.primitive is TAKE:
            rows, indices = take.inputs[0].shape[take.params["axis"]], origin(take.inputs[1])
            if indices in names and isinstance(rows, int):
                found[names[indices]] = rows
    return found


def weight_of_batch(step: Step) -> Tensor | None:
    """The number of terms that the loss is the mean of, or None if it is their sum.

    With these weights, the mean over several batches is the loss of them all together. Where the
    loss shows no count, the number of examples stands in.
    """
    if step.count is not None:
        return step.count
    (loss,) = (step.outputs[name] for name in step.cotangents)
    equation = last_maker(loss)
    while equation and equation.primitive is core.negative.primitive:
        equation = last_maker(equation.inputs[0])
    if _sums_a_batch(equation):
        return None
    if equation and equation.primitive is core.divide.primitive:
        total, count = equation.inputs
        if _sums_a_batch(last_maker(total)) and not _depends_on_targets(step, count):
            return None if count.value is not None else core.absolute(core.reshape(count, ()))
    return core.asarray(next((x.shape[0] for x in step.inputs.values() if x.ndim), 1))


def _depends_on_targets(step: Step, x: Tensor) -> bool:
    equations = step.graph(inlined(step.graph([x]))).equations
    read = {operand for equation in equations for operand in equation.inputs}
    return any(step.weights.get(name) in read for name in step.targets)


def _sums_a_batch(equation: Equation | None) -> bool:
    """Whether it adds up a number of terms that only run time knows."""
    if equation is None or equation.primitive is not SUM:
        return False
    return not dims.is_static(equation.inputs[0].shape)
