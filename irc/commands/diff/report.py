"""Reports of a comparison: for a terminal, for a pull request and for a program."""

import json
import math
import re
from collections import Counter
from dataclasses import asdict
from typing import Any

import click

from irc.commands.diff.change import Change, Row
from irc.commands.diff.outcome import Outcome
from irc.ir.text.syntax import printable

_STATUSES = ("changed", "added", "removed", "damaged", "unchanged")
_COLOURS = {"-": "red", "+": "green", "@": "cyan", "!": "yellow"}
_COMMENT_CHARACTERS = 60_000  # GitHub refuses a comment of more than 65,536
_COMMENT_LINES = 200  # of one file
_COMMENT_ROWS = 100


def change_lines(change: Change) -> list[str]:
    lines = [f"! {note}" for note in [*change.notes, *change.weights]]
    for hunk in change.hunks(repeats=False):
        lines.append(f"@@ in {_scope(hunk)}")
        lines += [f"{row.mark} {row.line.indented}" for row in _removals_first(hunk)]
    if repeated := sum(row.repeats and row.mark == "+" for row in change.rows):
        lines.append(f"! and the same replacement in {_count(repeated, 'more line')}")
    return lines


def _scope(hunk: list[Row]) -> str:
    return next(row.scope for row in hunk if row.mark != " ")


def _removals_first(hunk: list[Row]) -> list[Row]:
    ordered: list[Row] = []
    added: list[Row] = []
    for row in hunk:
        if row.mark == " ":
            ordered += added
            added = []
        (added if row.mark == "+" else ordered).append(row)
    return ordered + added


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _listed(outcomes: list[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.status != "unchanged"]


def _summary(outcomes: list[Outcome]) -> str:
    counts = Counter[str](outcome.status for outcome in outcomes)
    files = _count(len(outcomes), "file")
    if not _listed(outcomes):
        return f"No differences in {files}."
    return f"{files}: {', '.join(f'{counts[s]} {s}' for s in _STATUSES if counts[s])}."


def _details(outcome: Outcome) -> list[str]:
    lines = [*(f"! {error}" for error in outcome.errors), *change_lines(outcome.change)]
    if outcome.numeric is not None:
        lines.append(f"! numeric: {outcome.numeric.message}")
        lines += [f"    {detail}" for detail in outcome.numeric.details]
    return [printable(line) for line in lines]


def _stat(outcome: Outcome) -> str:
    change, parts = outcome.change, []
    if change.rows and outcome.status == "changed":
        parts.append(f"+{change.count('+')} -{change.count('-')}")
    if change.weights:
        parts.append(_count(len(change.weights), "weight"))
    if change.notes:
        parts.append("interface")
    if outcome.numeric is not None:
        parts.append(f"results: {outcome.numeric.status}")
    return ", ".join(parts)


def as_text(outcomes: list[Outcome], stat: bool = False, colour: bool = False) -> str:
    def paint(line: str, **style: Any) -> str:
        return click.style(line, **style) if colour and any(style.values()) else line

    lines = []
    width = max((len(printable(outcome.name)) for outcome in _listed(outcomes)), default=0)
    for outcome in _listed(outcomes):
        name = printable(outcome.name)
        if stat:
            lines.append(f"{outcome.status:<7} {name:<{width}}  {_stat(outcome)}".rstrip())
        else:
            lines.append(paint(f"{outcome.status} {name}", bold=True))
            details = [paint(line, fg=_COLOURS.get(line[0])) for line in _details(outcome)]
            lines += [*details, ""] if details else []
    return "\n".join([*lines, _summary(outcomes)])


def as_json(outcomes: list[Outcome], stat: bool = False) -> str:
    counts = Counter[str](outcome.status for outcome in outcomes)
    files = [_file_json(outcome, stat) for outcome in _listed(outcomes)]
    return json.dumps({"files": files, "summary": {s: counts[s] for s in _STATUSES}}, indent=2)


def _file_json(outcome: Outcome, stat: bool) -> dict[str, Any]:
    change = outcome.change
    weights = [asdict(weight) for weight in change.weights]
    for weight in weights:
        if not math.isfinite(weight["largest_change"] or 0):  # JSON has neither NaN nor infinity
            weight["largest_change"] = str(weight["largest_change"])
    hunks = [
        {
            "function": _scope(hunk),
            "lines": [{"mark": r.mark, "text": r.line.indented} for r in _removals_first(hunk)],
        }
        for hunk in ([] if stat else change.hunks())
    ]
    return {
        "path": outcome.name,
        "status": outcome.status,
        "errors": outcome.errors,
        "notes": change.notes,
        "weights": weights,
        "lines_added": change.count("+"),
        "lines_removed": change.count("-"),
        "hunks": hunks,
        "numeric": outcome.numeric and asdict(outcome.numeric),
    }


def as_markdown(outcomes: list[Outcome], stat: bool = False) -> str:
    """Whatever comes from a file is inside a code span or block that it cannot close."""
    listed = _listed(outcomes)
    blocks = ["### Graph changes", _summary(outcomes)]
    if listed:
        rows = [f"| {_cell(o.name)} | {o.status} | {_stat(o)} |" for o in listed[:_COMMENT_ROWS]]
        if len(listed) > _COMMENT_ROWS:
            rows.append(f"| and {len(listed) - _COMMENT_ROWS} more | | |")
        blocks.append("\n".join(["| File | Status | Change |", "|---|---|---|", *rows]))
    room, left_out = _COMMENT_CHARACTERS - sum(map(len, blocks)), 0
    for outcome in [] if stat else listed:
        lines = _details(outcome)
        if len(lines) > _COMMENT_LINES:
            lines[_COMMENT_LINES:] = [f"! and {_count(len(lines) - _COMMENT_LINES, 'more line')}"]
        if lines:
            body = "\n".join(lines)
            fence = _fence(body, 3)
            block = f"#### {_span(outcome.name)}\n\n{fence}diff\n{body}\n{fence}"
            if len(block) > room:
                left_out += 1
            else:
                blocks.append(block)
                room -= len(block) + 2
    if left_out:
        blocks.append(f"No room for {_count(left_out, 'more file')}; `irc diff` prints them all.")
    return "\n\n".join(blocks)


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _span(text: str) -> str:
    text = printable(text)
    fence, space = _fence(text, 1), " " if "`" in text else ""
    return f"{fence}{space}{text}{space}{fence}"


def _cell(text: str) -> str:
    # A table splits at a bar even inside a code span, and parsers disagree about escaping one.
    return _span(text.replace("|", "\\x7c"))
