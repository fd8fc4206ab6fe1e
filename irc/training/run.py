"""A whole run of training, as `irc train` makes it: epochs, validation and checkpoints.

The order of the examples follows from the seed and the epoch, and the place in it from the number
of updates. So a checkpoint needs nothing of the loop but the settings that this depends on.
"""

import math
import signal
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from irc.distributed import group
from irc.errors import ArgumentError, prefixed
from irc.runtime.model import Model
from irc.support import files
from irc.support.mapped_arrays import open_arrays
from irc.training import history
from irc.training.dataset import Dataset, checked_dataset, fixed_batch_size
from irc.training.engines import DivergedError
from irc.training.schedules import schedule
from irc.training.step import listed, warn
from irc.training.trainer import Trainer
from irc.training.write_back import check_destination

_BATCH_SIZE = 32
_CHECKPOINT_STEPS, _CHECKPOINT_SECONDS = 100, 60  # whichever comes first


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Each is the option of `irc train` with the same name."""

    data: Path
    output: Path
    epochs: int
    batch_size: int | None
    learning_rate: float
    schedule: str
    warmup: int
    seed: int
    shuffle: bool
    validation: Path | None
    validation_split: float | None
    checkpoint: Path | None
    checkpoint_every: int | None
    log: Path | None
    plot: Path | None
    quiet: bool

    def check(self, model: Model) -> None:
        """Refuse now what would otherwise fail when the training is over."""
        if self.validation and self.validation_split:
            raise ArgumentError("give --validation or --validation-split, not both")
        if self.checkpoint_every and not self.checkpoint:
            raise ArgumentError("--checkpoint-every needs --checkpoint FILE")
        if self.plot:
            history.check_plot(self.plot)
        check_destination(model, self.output)
        read = [Path(model.name), *model.data_files, *filter(None, (self.data, self.validation))]
        written = list(filter(None, (self.output, self.checkpoint, self.log, self.plot)))
        if len({path.resolve() for path in written}) < len(written):
            raise ArgumentError("the model, checkpoint, log and plot each need a file of their own")
        for path in written:
            files.check_output(path, read)


class Run:
    def __init__(self, trainer: Trainer, plan: Plan, stack: ExitStack) -> None:
        """The stack keeps the data open."""
        self.trainer, self.plan = trainer, plan
        self._size = self._batch_size()
        self._data = self._dataset(plan.data, stack)
        self._validation = self._dataset(plan.validation, stack) if plan.validation else None
        if plan.validation_split:
            self._data, self._validation = self._data.split(plan.validation_split, plan.seed)
        for path, data in ((plan.data, self._data), (plan.validation, self._validation)):
            if data and not data.batch_count(self._size):
                raise ArgumentError(
                    f"{path or plan.data}: {len(data.rows)} examples do not fill a batch of "
                    f"{self._size}, which is the model's fixed batch size for each process"
                )
        self._per_epoch = math.ceil(self._data.batch_count(self._size) / trainer.accumulate)
        self.total = plan.epochs * self._per_epoch
        self._rate = schedule(plan.schedule, plan.learning_rate, plan.warmup, self.total)
        trainer.learning_rate = self._rate
        self._settings = {
            "--data": self._data.checksum,
            "--batch-size": self._size,
            "--accumulate": trainer.accumulate,
            "--seed": plan.seed,
            "--shuffle": plan.shuffle,
            "--validation-split": plan.validation_split,
        }
        self._resume()
        self._saved_at, self._saved_step = time.monotonic(), trainer.updates
        self._entries: list[history.Entry] = []

    def _batch_size(self) -> int:
        fixed, given = fixed_batch_size(self.trainer.inputs), self.plan.batch_size
        if fixed is None:
            return given or _BATCH_SIZE
        size = fixed * group.size()
        if given not in (None, size):
            raise ArgumentError(
                f"the model was exported for {fixed} examples at a time, so --batch-size must be "
                f"{size}; --accumulate makes larger batches"
            )
        return size

    def _dataset(self, path: Path, stack: ExitStack) -> Dataset:
        found = open_arrays(path, stack)
        with prefixed(str(path)):
            dataset = checked_dataset(found, self.trainer.inputs, self.trainer.bounds)
        if unused := [name for name in found if name not in dataset.arrays]:
            warn(f"{path}: the step has no use for {listed(unused)}")
        return dataset

    def _resume(self) -> None:
        path = self.plan.checkpoint
        if path is None or not group.gathered(path.exists())[0]:
            return
        notes = self.trainer.restore(path)
        if changed := [key for key, value in self._settings.items() if notes.get(key) != value]:
            raise ArgumentError(
                f"{path}: it is from a run with another {' and '.join(changed)}; "
                "remove it to start again"
            )
        if self.trainer.updates > self.total:
            raise ArgumentError(f"{path}: it is past the end of epoch {self.plan.epochs}")

    def train(self, report: Callable[[str], None]) -> None:
        """Take the remaining steps and write the model. The first process reports each epoch."""
        plan, is_first = self.plan, group.rank() == 0
        if plan.log and is_first:
            self._entries = history.start_log(plan.log, self.trainer.updates)
        # With `disable=None`, only a terminal gets the bar.
        hidden = True if plan.quiet or not is_first else None
        bar = tqdm(total=self.total, initial=self.trainer.updates, unit="step", disable=hidden)
        with bar, _deferring_signals(plan.checkpoint is not None) as signals:
            for entry in self._steps():
                self._entries.append(entry)
                if plan.log and is_first:
                    history.add_to_log(plan.log, entry)
                bar.set_postfix_str(f"loss {entry.loss:.4g}", refresh=False)
                bar.update()
                if entry.step % self._per_epoch == 0:
                    with tqdm.external_write_mode():
                        report(self._summary(entry))
                self._checkpoint_if_due(signals)
        self.trainer.save(plan.output)
        if plan.plot and is_first:
            history.plot(plan.plot, self._entries)

    def _steps(self) -> Iterator[history.Entry]:
        trainer, count = self.trainer, self._data.batch_count(self._size)
        for epoch in range(trainer.updates // self._per_epoch, self.plan.epochs):
            data = self._data.shuffled(self.plan.seed, epoch) if self.plan.shuffle else self._data
            first = trainer.updates % self._per_epoch * trainer.accumulate
            for start in range(first, count, trainer.accumulate):
                rate, end = self._rate(trainer.updates), min(start + trainer.accumulate, count)
                with self._explaining_divergence():
                    losses = [trainer.step(**data.batch(k, self._size)) for k in range(start, end)]
                trainer.flush()
                entry = history.Entry(trainer.updates, epoch + 1, _mean(losses), rate)
                if self._validation and end == count:
                    loss = trainer.evaluate(self._validation.batches(self._size))
                    entry = entry._replace(validation_loss=loss)
                yield entry

    @contextmanager
    def _explaining_divergence(self) -> Iterator[None]:
        try:
            yield
        except DivergedError as error:
            kept = (
                f"; {self.plan.checkpoint} has step {self._saved_step}" if self._saved_step else ""
            )
            raise DivergedError(
                f"training diverged in step {self.trainer.updates + 1}, to NaN or infinity{kept}. "
                "Try a lower --learning-rate, or --clip-norm 1"
            ) from error

    def _checkpoint_if_due(self, signals: list[int]) -> None:
        plan, step = self.plan, self.trainer.updates
        if plan.checkpoint is None:
            return
        is_due = step % (plan.checkpoint_every or _CHECKPOINT_STEPS) == 0 or step == self.total
        is_late = time.monotonic() - self._saved_at > _CHECKPOINT_SECONDS
        wishes = group.gathered((is_due or (is_late and not plan.checkpoint_every), signals))
        received = [number for _, numbers in wishes for number in numbers]
        if received or any(wish for wish, _ in wishes):
            with self._explaining_divergence():
                self.trainer.checkpoint(plan.checkpoint, self._settings)
            self._saved_at, self._saved_step = time.monotonic(), step
        if received:
            raise SystemExit(128 + received[0])

    def _summary(self, last: history.Entry) -> str:
        losses = [entry.loss for entry in self._entries[-self._per_epoch :]]
        text = f"epoch {last.epoch}/{self.plan.epochs}: loss {_mean(losses):.6g}"
        if last.validation_loss is None:
            return text
        return f"{text}, validation loss {last.validation_loss:.6g}"


def _mean(losses: list[float]) -> float:
    """A batch in which no label counts has no loss."""
    return statistics.fmean([loss for loss in losses if not math.isnan(loss)] or [math.nan])


@contextmanager
def _deferring_signals(defers: bool) -> Iterator[list[int]]:
    """Note the first Ctrl-C or SIGTERM, so that the step can end and be saved. A second acts."""
    received: list[int] = []
    handlers = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if defers}

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def note(number: int, frame: Any) -> None:
        received.append(number)
        restore()

    for number in handlers:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
