"""The losses of a run: as a CSV log that grows with it, and as a plot."""

import csv
import importlib.util
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from irc.errors import ArgumentError, Error, FormatError
from irc.support import files

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


class Entry(NamedTuple):
    step: int
    epoch: int
    loss: float
    learning_rate: float
    validation_loss: float | None = None


def _lines(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def start_log(path: Path, steps: int) -> list[Entry]:
    """Cut a log back to the first steps, which a resumed run does not take again, and give them."""
    entries = []
    if steps and path.exists():
        try:
            with path.open(newline="", encoding="utf-8-sig") as file:
                # A killed run may have left half a line.
                rows = list(csv.reader(line for line in file if line.endswith("\n")))[1:]
            entries = [
                Entry(int(step), int(epoch), float(loss), float(rate), float(v) if v else None)
                for step, epoch, loss, rate, v in rows
                if int(step) <= steps
            ]
        except (ValueError, csv.Error) as error:
            raise FormatError(f"{path}: it is not the log of this run; name a new file") from error
    files.write_bytes(path, _lines([Entry._fields, *entries]).encode())
    return entries


def add_to_log(path: Path, entry: Entry) -> None:
    with path.open("a", newline="", encoding="utf-8") as file:
        file.write(_lines([entry]))


def check_plot(path: Path) -> None:
    if path.suffix.lower() not in _PLOT_SUFFIXES:
        raise ArgumentError(f"{path}: the name must end in .png, .svg or .pdf, to pick the format")
    if importlib.util.find_spec("matplotlib") is None:
        raise Error("a plot needs matplotlib: pip install 'irc-compiler[plot]'")


def plot(path: Path, entries: Sequence[Entry]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="step", ylabel="loss")
    axes.plot([e.step for e in entries], [e.loss for e in entries], linewidth=1, label="training")
    if checked := [(e.step, e.validation_loss) for e in entries if e.validation_loss is not None]:
        axes.plot(*zip(*checked, strict=True), marker="o", label="validation")
    axes.legend()
    with files.replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower())
