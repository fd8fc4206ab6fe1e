"""A step on onnxruntime, with its state in arrays that the runtime reads and writes in place.

The state exists twice. A step reads one copy and writes the other, and then the two change roles.
So nothing is copied, and a step that fails or gives NaN leaves the state as it was.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from irc import core, dtypes
from irc.core import Tensor
from irc.core.graph import placeholder
from irc.core.tensor import NDArray
from irc.distributed import group
from irc.errors import Error
from irc.onnx.bound_session import BoundSession
from irc.training.batches import weight_of_batch
from irc.training.optimizers import check_weights, clip, update
from irc.training.options import Options
from irc.training.step import LEARNING_RATE, Step

Arrays = Mapping[str, NDArray]
Open = Callable[[Step, Sequence[str], Sequence[Tensor]], BoundSession]  # state names, outputs
_ALIGNMENT = 16  # elements, so that each gradient starts on a cache line of the buffer


class DivergedError(Error):
    """The loss or the weights are no longer finite."""


class State:
    def __init__(self, step: Step) -> None:
        first = {name: np.array(step.stored[name], order="C") for name in step.updates}
        self.copies = first, {name: np.empty_like(array) for name, array in first.items()}
        self.side = 0

    @property
    def current(self) -> dict[str, NDArray]:
        return self.copies[self.side]

    def both_ways(self) -> list[tuple[dict[str, NDArray], list[NDArray]]]:
        """For each side, the arrays that a step reads and those that it writes."""
        return [(self.copies[k], list(self.copies[1 - k].values())) for k in (0, 1)]


def loss_and_weight(step: Step) -> tuple[list[Tensor], bool]:
    """The loss and what its batch counts for, as float64 scalars; and whether the loss is a sum."""
    (loss,) = (step.outputs[name] for name in step.cotangents)
    weight = weight_of_batch(step)
    scalars = core.reshape(loss, ()), core.asarray(1 if weight is None else weight)
    return [core.cast(x, dtypes.FLOAT64) for x in scalars], weight is None


def _check_finite(loss: float) -> None:
    if not math.isfinite(loss):
        raise DivergedError(f"the loss is {loss}, so the weights were left as they were")


class Fused:
    """The gradient and the update in one graph, for one batch on one process."""

    def __init__(self, step: Step, options: Options, open_session: Open) -> None:
        scalars, _ = loss_and_weight(step)
        step = update(clip(step, options), options)
        session = open_session(step, list(step.updates), [*scalars, *step.updates.values()])
        self.state = State(step)
        self._loss, self._weight, self._rate = np.zeros(()), np.zeros(()), np.zeros((), "float32")
        self._runs = [
            session.bind({**old, LEARNING_RATE: self._rate}, [self._loss, self._weight, *new])
            for old, new in self.state.both_ways()
        ]

    def step(self, batch: Arrays | None, rate: float) -> float:
        if batch is None:
            return math.nan
        self._rate[()] = rate
        self._runs[self.state.side](batch)
        if not self._weight:  # every label is ignored
            return math.nan
        _check_finite(loss := float(self._loss))
        self.state.side ^= 1
        return loss


class Split:
    """One graph for the gradient and one for the update, with a sum in between.

    The sum runs over batches and processes. Each gradient enters it times its batch's weight.
    """

    def __init__(self, step: Step, options: Options, open_session: Open) -> None:
        scalars, self._is_sum = loss_and_weight(step)
        gradients = [core.cast(scalars[1], g.dtype) * g for g in step.gradients.values()]
        second = _update_by_sums(step, options)
        self.state = State(second)
        self._statistics = {name: np.empty_like(self.state.current[name]) for name in step.updates}
        read = [name for name in second.updates if name in step.weights]
        session = open_session(step, read, [*scalars, *step.updates.values(), *gradients])
        self._loss, self._weight = np.zeros(()), np.zeros(())
        small = [self._loss, self._weight, *self._statistics.values()]
        self.sums, views = _packed(gradients)
        self._addends, addend_views = _packed(gradients)  # untouched pages take no memory
        # The first batch after an update is written straight to the sums.
        self._first, self._later = (
            [session.bind({k: old[k] for k in read}, [*small, *to]) for old in self.state.copies]
            for to in (views, addend_views)
        )
        self.total_weight = 0.0  # of the batches in the sums, on all processes
        self._is_empty = True
        self._rate, self._divisor = np.zeros((), "float32"), np.zeros(())
        given = dict(zip(second.inputs, [*views, self._divisor, self._rate], strict=True))
        session = open_session(second, list(second.updates), list(second.updates.values()))
        self._updates = [session.bind(old | given, new) for old, new in self.state.both_ways()]

    def add(self, batch: Arrays | None) -> float:
        """Add a batch's gradient to the sums, and give the loss over all processes."""
        weight = 0.0
        if batch is not None:
            (self._first if self._is_empty else self._later)[self.state.side](batch)
            weight = float(self._weight)
        loss, total = self._exchange(weight)
        if not total:
            return math.nan
        if weight and not self._is_empty:
            for sums, addends in zip(self.sums, self._addends, strict=True):
                sums += addends
        self._is_empty = self._is_empty and not weight
        self.total_weight += total
        return loss

    def _exchange(self, weight: float) -> tuple[float, float]:
        """The loss and the weight of all processes. Running statistics move to their mean."""
        own = [np.ones(()), self._loss, *self._statistics.values()]
        flat = np.concatenate([x.reshape(-1) for x in own], dtype="float64")
        flat = flat * weight if weight else np.zeros_like(flat)
        group.sum_in_place(flat)
        if not (total := float(flat[0])):
            return math.nan, 0
        loss = float(flat[1] if self._is_sum else flat[1] / total)
        _check_finite(loss)
        start = 2
        for name, like in self._statistics.items():
            mean = flat[start : start + like.size] / total
            self.state.current[name][...] = mean.reshape(like.shape)
            start += like.size
        return loss, 1 if self._is_sum else total

    def gather_sums(self) -> None:
        """Make every process's sums those of all."""
        for sums in self.sums:
            if self._is_empty:
                sums.fill(0)
            group.sum_in_place(sums)

    def resume(self, total_weight: float) -> None:
        """Go on from sums that every process holds. Only the first keeps them."""
        self.total_weight, self._is_empty = total_weight, not total_weight or group.rank() > 0

    def apply(self, rate: float) -> None:
        if self.total_weight:
            self.gather_sums()
            self._rate[()], self._divisor[()] = rate, self.total_weight
            self._updates[self.state.side]({})
            self.state.side ^= 1
        self.resume(0)


def _update_by_sums(step: Step, options: Options) -> Step:
    """A step that only updates. It takes sums of gradients, their divisor, and the rate."""
    check_weights(step)
    changing = [name for name in step.weights if name in step.gradients or name in step.updates]
    second = Step().with_weights({name: step.stored[name] for name in changing})
    sums = {f"sum of {name}": placeholder(g) for name, g in step.gradients.items()}
    divisor = placeholder(np.zeros(()))
    means = [x * core.cast(1 / divisor, x.dtype) for x in sums.values()]
    second = replace(
        second,
        inputs={**sums, "divisor of the sums": divisor},
        gradients=dict(zip(step.gradients, means, strict=True)),
        updates={name: second.weights[name] for name in step.updates},
    )
    return update(clip(second, options), options)


def _packed(likes: Sequence[Tensor]) -> tuple[list[NDArray], list[NDArray]]:
    """One vector for each dtype, and a view into it for each tensor."""
    ends = dict.fromkeys((x.dtype for x in likes), 0)
    starts = []
    for x in likes:
        starts.append(ends[x.dtype])
        ends[x.dtype] += x.size + -x.size % _ALIGNMENT
    flat = {dtype: np.zeros(end, dtype) for dtype, end in ends.items()}
    pairs = zip(likes, starts, strict=True)
    return list(flat.values()), [flat[x.dtype][k : k + x.size].reshape(x.shape) for x, k in pairs]
