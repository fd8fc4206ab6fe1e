"""The difference between two modules, as lines of their text form.

Paired nodes get one name and one layout on both sides. Lines are then compared with their partners
and not by position, so a line that only moved is no change and nothing is renumbered.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from irc.commands.diff.align import Alignment, Side
from irc.commands.diff.interface import WeightChange, interface_notes, weight_changes
from irc.ir.nodes import Apply, Graph, Module
from irc.ir.text.printer import Line, Listing

CONTEXT = 2
_REPEATS_SHOWN = 3


class Row(NamedTuple):
    mark: str  # " ", "-" or "+"
    line: Line
    scope: str  # the name of the function that it is in
    repeats: bool = False  # its only change is a replacement that earlier rows have shown


@dataclass
class Change:
    """False when the two modules mean the same."""

    notes: list[str] = field(default_factory=list)
    weights: list[WeightChange] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)  # every line; none when the nodes are the same
    alignment: Alignment | None = None

    def __bool__(self) -> bool:
        return bool(self.notes or self.weights or self.rows)

    def count(self, mark: str) -> int:
        return sum(row.mark == mark for row in self.rows)

    def hunks(self, repeats: bool = True, context: int = CONTEXT) -> list[list[Row]]:
        """Runs of changed rows, with their context."""
        hunks: list[list[Row]] = []
        end = -1
        for at, row in enumerate(self.rows):
            if row.mark != " " and (repeats or not row.repeats):
                if at - context > end or not hunks:
                    hunks.append([])
                hunks[-1] += self.rows[max(end, at - context, 0) : at + context + 1]
                end = at + context + 1
        return hunks if repeats else [[r for r in hunk if not r.repeats] for hunk in hunks]


def compare(old: Module, new: Module) -> Change:
    change = Change(list(interface_notes(old, new)), list(weight_changes(old, new)))
    numbers: dict[Hashable, int] = {}
    sides = Side(old, numbers), Side(new, numbers)
    if sides[0].fingerprint() != sides[1].fingerprint():
        change.alignment = Alignment(*sides)
        change.rows = _rows(change.alignment)
    return change


def added(module: Module) -> Change:
    """Every line of a new rule or definition. A model is too long to review so."""
    if module.weights or any(param.type is not None for param in module.entry.params):
        return Change()
    listing = Listing(module, abbreviate=True)
    listing.assign_names()
    lines = listing.lines()
    return Change(rows=[Row("+", x._replace(item=None), _scope(listing, x)) for x in lines])


def paired_listings(alignment: Alignment, **layout: Any) -> tuple[Listing, Listing]:
    old, new = (
        Listing(s.module, abbreviate=True, **layout) for s in (alignment.old, alignment.new)
    )
    for a, b in alignment.to_new.items():
        if (a in old.statements or b in new.statements) and a in old.forms and b in new.forms:
            old.statements.add(a)
            new.statements.add(b)
    new.assign_names(avoid=frozenset(old.global_names()))
    for a, b in alignment.to_new.items():
        if b in new.names and (not isinstance(a, Apply) or a in old.statements):
            old.names[a] = new.names[b]
    old.assign_names(avoid=frozenset([*new.names.values(), *new.global_names()]))
    return old, new


def _rows(alignment: Alignment) -> list[Row]:
    old, new = paired_listings(alignment)
    new_lines = new.lines()
    new_keys = {line.key for line in new_lines}
    partners: dict[Hashable, Line] = {}
    removed: dict[Hashable, list[Row]] = defaultdict(list)  # by the line that they follow
    previous = None
    for line in old.lines():
        key = (line.kind, alignment.to_new.get(line.item))
        if key in new_keys:
            partners[key], previous = line, key
        else:
            removed[previous].append(Row("-", line, _scope(old, line)))

    replacements = _replacements(alignment, new)
    shown: Counter[Hashable] = Counter()
    rows: list[Row] = []
    for line in new_lines:
        partner, scope = partners.get(line.key), _scope(new, line)
        if partner is None:
            rows.append(Row("+", line, scope))
        elif partner.text == line.text and not _moved(alignment, line):
            rows.append(Row(" ", line, scope))
        else:
            edits = replacements[line.item] if line.kind != "fn" else {None}
            repeats = bool(edits) and all(e and shown[e] >= _REPEATS_SHOWN for e in edits)
            shown.update(edits)
            rows += [Row("-", partner, scope, repeats), Row("+", line, scope, repeats)]
        rows += removed[line.key]
    return rows


def _moved(alignment: Alignment, line: Line) -> bool:
    return line.kind == "statement" and None in alignment.edits(line.item)


def _scope(listing: Listing, line: Line) -> str:
    return listing.names[listing.order.owner.get(line.item, line.item)]


def _replacements(alignment: Alignment, new: Listing) -> dict[Any, set[Any]]:
    """For each line, the constants and operators swapped in it, and None for any other change."""
    found: dict[Any, set[Any]] = defaultdict(set)
    hosts = new.hosts()
    for item in new.order.finished:
        edits = alignment.edits(item) if item in alignment.to_old else [None]
        for edit in edits:
            is_replacement = edit is not None and all(isinstance(side, int) for side in edit)
            found[item if isinstance(item, Graph) else hosts[item]].add(
                edit if is_replacement else None
            )
    return found
