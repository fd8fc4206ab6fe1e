"""Training a model on onnxruntime, one batch at a time."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from irc import dtypes
from irc.core import Tensor
from irc.core.graph import Graph
from irc.core.staged import Staged
from irc.core.tensor import NDArray
from irc.distributed import group
from irc.errors import ArgumentError, prefixed
from irc.onnx.bound_session import BoundSession
from irc.onnx.session import check_providers
from irc.runtime.model import Model
from irc.support import files
from irc.training import checkpoints
from irc.training.batches import conformed_batch, table_sizes
from irc.training.engines import DivergedError, Fused, Split, loss_and_weight
from irc.training.gradient import about, as_model, differentiated, with_checks, with_objective
from irc.training.optimizers import is_state
from irc.training.options import Options
from irc.training.step import GRAD, RANDOM_KEY, Step, spec_of
from irc.training.write_back import update_weights

Schedule = Callable[[int], float]


class Trainer:
    """Trains a model, given as its file or as what `irc.load` made of one.

    `learning_rate` is a number, or a function of the number of updates so far. The other keywords
    are those of `irc.grad_model`. After `irc.distributed.init()`, every process makes the same
    calls, each with its own share of every batch.
    """

    def __init__(
        self,
        model: Model | files.StrPath,
        optimizer: str = "adamw",
        learning_rate: float | Schedule = 1e-3,
        accumulate: int = 1,
        *,
        threads: int | None = None,
        providers: Sequence[Any] | None = None,
        **grad_options: Any,
    ) -> None:
        if optimizer is None:
            raise ArgumentError("a trainer needs an optimizer: sgd, adam or adamw")
        for name, count in {"accumulate": accumulate, "threads": threads or 1}.items():
            if not isinstance(count, int | np.integer) or count < 1:
                raise ArgumentError(f"{name} must be a positive integer, got {count!r}")
        check_providers(providers or ())
        self.learning_rate, self.accumulate = learning_rate, accumulate
        self.updates = 0  # of the weights, so far
        self._batches = 0  # in all; it is part of the key of the random numbers
        self._pending = 0  # batches since the last update
        self._rate()
        self._options = Options.from_keywords({**grad_options, "optimizer": optimizer})
        self._model, self._providers = as_model(model), providers
        self._threads = threads or group.cores_for_each()
        self._is_split = accumulate > 1 or group.size() > 1
        with about(self._model):
            step = _trainable(differentiated(self._model, self._options, keyed=True))
            self._engine = (Split if self._is_split else Fused)(step, self._options, self._open)
        self.inputs = {k: spec_of(x) for k, x in step.inputs.items() if k != RANDOM_KEY}
        self._step = step
        self._checked: set[tuple[object, ...]] = set()
        self._key = np.array([self._options.seed, 0, group.rank()], np.int64)

    def step(self, /, **batch: Any) -> float:
        """Take a batch and give its loss. Every `accumulate` calls, update by the mean gradient.

        The loss is NaN if no label counts. If it is not finite otherwise, that is an error, and
        the weights stay as they were.
        """
        with prefixed(self._model.name):
            feed = self._feed(batch)
            if isinstance(self._engine, Fused):
                loss = self._engine.step(feed, self._rate())
            else:
                loss = self._engine.add(feed)
        self._batches += 1
        self._pending += 1
        if self._pending >= self.accumulate or not self._is_split:
            self.flush()
        return loss

    def flush(self) -> None:
        """Update now by the batches that have accumulated, as at the end of an epoch."""
        if self._pending:
            if isinstance(self._engine, Split):
                self._engine.apply(self._rate())
            self.updates, self._pending = self.updates + 1, 0

    def evaluate(self, batches: Any) -> float:
        """The mean loss over some batches, each a mapping, with Dropout and BatchNorm as stored."""
        runs, scalars, is_sum = self._evaluation
        sums = np.zeros(2)
        for batch in batches:
            with prefixed(self._model.name):
                if (feed := self._feed(batch)) is not None:
                    runs[self._engine.state.side](feed)
                    loss, weight = map(float, scalars)
                    sums += [loss * weight, weight] if weight else 0
        group.sum_in_place(sums)
        total, weight = map(float, sums)
        if is_sum:
            return total
        return total / weight if weight else math.nan

    @property
    def weights(self) -> dict[str, NDArray]:
        """Copies of the weights that train, and of the running statistics, by name."""
        return {k: x.copy() for k, x in self._engine.state.current.items() if not is_state(k)}

    def save(self, path: files.StrPath) -> None:
        """Write the original model with the new weights, and with adapters merged into them."""
        alpha = self._options.lora_alpha if self._options.lora else None
        group.on_first(lambda: update_weights(self._model, self.weights, path, lora_alpha=alpha))

    def checkpoint(self, path: files.StrPath, notes: Mapping[str, Any] | None = None) -> None:
        """Write all that `restore` needs to go on as if nothing had happened.

        `notes` holds anything of the caller's that JSON can, and `restore` gives it back.
        """
        files.check_output(path, [self._model.name, *self._model.data_files])
        state, total = self._engine.state.current, 0.0
        for name, array in state.items():
            if not np.isfinite(array).all() and np.isfinite(self._step.stored.get(name, 0)).all():
                raise DivergedError(f"{name!r} holds NaN or infinity, so {path} was not written")
        sums = []
        if isinstance(self._engine, Split) and (total := self._engine.total_weight):
            self._engine.gather_sums()
            self._engine.resume(total)
            sums = self._engine.sums
        counters = checkpoints.Counters(self.updates, self._batches, self._pending, total)
        saved = checkpoints.Checkpoint(state, sums, counters, self._identity, dict(notes or {}))
        group.on_first(lambda: checkpoints.write(path, saved))

    def restore(self, path: files.StrPath) -> dict[str, Any]:
        """Go back to a checkpoint of a trainer like this one, and give its notes."""
        saved = checkpoints.read(path)
        sums = self._engine.sums if isinstance(self._engine, Split) else None
        with prefixed(str(path)):
            saved.check_fits(self._engine.state.current, sums, self._identity)
        for name, array in saved.state.items():
            self._engine.state.current[name][...] = array
        self.updates, self._batches, self._pending, total = saved.counters
        if isinstance(self._engine, Split):
            for own, array in zip(self._engine.sums, saved.sums, strict=False):
                own[...] = array
            self._engine.resume(total)
        return saved.notes

    @property
    def description(self) -> str:
        values = sum(self._step.stored[name].size for name in self._step.gradients)
        return f"training {values:,} values to lower {self._step.objective}"

    @functools.cached_property
    def bounds(self) -> dict[str, range]:
        """The values that an integer input may take, where it holds classes or indexes a table."""
        tables = {name: range(-rows, rows) for name, rows in table_sizes(self._step).items()}
        return tables | dict(self._step.bounds)

    @functools.cached_property
    def _identity(self) -> dict[str, Any]:
        """What a checkpoint does not hold, and is wrong without."""
        checksum = 0
        for name, array in self._step.stored.items():
            if name not in self._engine.state.current:
                checksum = checkpoints.with_checksum(checksum, array)
        alpha = self._options.lora_alpha if self._options.lora else None
        return {"frozen weights": checksum, checkpoints.LORA_ALPHA: alpha}

    def _rate(self) -> float:
        given = self.learning_rate
        rate = given(self.updates) if callable(given) else given
        if not isinstance(rate, int | float | np.number) or not 0 <= rate < math.inf:
            raise ArgumentError(f"the learning rate must be a number of 0 or more, got {rate!r}")
        return float(rate)

    def _feed(self, batch: Mapping[str, Any]) -> dict[str, NDArray] | None:
        """The batch as the graph takes it, or None if it has no examples."""
        arrays = {name: _as_array(value) for name, value in batch.items()}
        signature = tuple((name, x.dtype, x.shape) for name, x in arrays.items())
        if signature not in self._checked:
            if all(x.shape[:1] in ((), (0,)) for x in arrays.values()) and _has_rows(arrays):
                return None
            arrays = conformed_batch(self.inputs, arrays)
            arrays = {k: x.astype(dtypes.carrier(x.dtype), copy=False) for k, x in arrays.items()}
            if all(arrays[name].dtype == dtype for name, dtype, _ in signature):
                self._checked.add(signature)
        self._key[1] = self._batches
        return {**arrays, RANDOM_KEY: self._key}

    def _open(self, step: Step, state: Sequence[str], outputs: Sequence[Tensor]) -> BoundSession:
        """Frozen weights become constants of the session, which packs them once."""
        graph = step.graph(outputs)
        frozen = {name: value for name, value in step.stored.items() if name not in state}
        inputs = [*step.inputs.values(), *(step.weights[name] for name in (*state, *frozen))]
        staged = Staged(
            Graph(inputs, graph.equations, graph.outputs),
            [*step.inputs, *state],
            [f"result {k}" for k in range(len(outputs))],
            frozen,
            fast_convolutions=self._options.has_fast_convolutions,
            remat=self._options.has_remat,
        )
        return BoundSession(staged, self._threads, self._providers, takes_turns=self._is_split)

    @functools.cached_property
    def _evaluation(self) -> tuple[list[Callable[..., None]], list[NDArray], bool]:
        """The loss as a function of a batch for each side of the state, and where it puts it."""
        state, scalars = self._engine.state, [np.zeros(()), np.zeros(())]
        options = replace(self._options, train_mode=False)
        with about(self._model):
            _, step = with_objective(self._model, options, keyed=True, targets=list(self.weights))
            outputs, is_sum = loss_and_weight(with_checks(step))
            read = [name for name in step.weights if name in state.current]
            session = self._open(step, read, outputs)
        runs = [session.bind({name: copy[name] for name in read}, scalars) for copy in state.copies]
        return runs, scalars, is_sum


def _trainable(step: Step) -> Step:
    if any(name + GRAD in step.inputs for name in step.cotangents):
        raise ArgumentError(
            "its output is not a loss. Attach one with --loss, or pick the model's own with --of"
        )
    return with_checks(step)


def _has_rows(arrays: Mapping[str, NDArray]) -> bool:
    return any(x.ndim for x in arrays.values())


def _as_array(value: Any) -> NDArray:
    try:
        return np.asarray(value, order="C")
    except ValueError as error:
        raise ArgumentError("an input is not a rectangular array; pad its rows") from error
