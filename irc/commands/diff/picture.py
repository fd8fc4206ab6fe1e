"""A picture of each new graph: added boxes are green, changed ones amber and removed ones red."""

from typing import Any

from irc.commands.diff.align import Alignment
from irc.commands.diff.change import paired_listings
from irc.commands.diff.outcome import Outcome
from irc.commands.show.dot import BOX_WIDTH, Picture, named_listing, sources
from irc.ir.nodes import Module
from irc.ir.text.printer import Line, Listing

Marks = dict[Any, tuple[str, ...]]


def as_dot(outcomes: list[Outcome]) -> str:
    picture = Picture()
    listed = [outcome for outcome in outcomes if outcome.status != "unchanged"]
    if not listed:
        picture.box(object(), "return", "No differences")
    for outcome in listed:
        picture.open_cluster(f"{outcome.status} {outcome.name}", fill="white")
        change = outcome.change
        notes = [*outcome.errors, *change.notes, *map(str, change.weights)]
        notes += [outcome.numeric.message] if outcome.numeric else []
        if notes:
            picture.box(object(), "changed", *notes)
        if outcome.module is not None:
            _draw(picture, outcome, outcome.module)
        picture.close_cluster()
    return picture.dot()


def _draw(picture: Picture, outcome: Outcome, module: Module) -> None:
    edited = {w.name: "changed" if w.old_type else "added" for w in outcome.change.weights}
    marks: Marks = {w: (edited[w.name],) for w in module.weights if w.name in edited}
    if outcome.change.alignment is not None:
        _draw_aligned(picture, outcome.change.alignment, marks)
        return
    listing = named_listing(module)
    if outcome.status != "changed":
        marks = dict.fromkeys(_boxes(listing), (outcome.status,))
    picture.draw(listing, marks)


def _boxes(listing: Listing) -> dict[Any, Line]:
    return {line.item: line for line in listing.lines() if line.kind in ("statement", "return")}


def _draw_aligned(picture: Picture, alignment: Alignment, marks: Marks) -> None:
    old, new = paired_listings(alignment, width=BOX_WIDTH)
    olds, news = _boxes(old), _boxes(new)
    for item, line in news.items():
        partner = olds.get(alignment.to_old.get(item))
        if partner is None:
            marks[item] = ("added",)
        elif partner.text != line.text:
            marks[item] = ("changed", f"- {partner.text}", f"+ {line.text}")
        elif None in alignment.edits(item):
            marks[item] = ("changed", line.text, "(moved from another function)")
    marks.update({p: ("added",) for p in new.module.entry.params if p not in alignment.to_old})
    picture.draw(new, marks)

    drawn = {*new.module.entry.params, *news}
    drawn.update(source for line in news.values() for source in sources(new, line))
    place = {item: partner for item, partner in alignment.to_new.items() if partner in drawn}
    for item, line in olds.items():
        if item not in place:
            picture.box(item, "removed", line.text)
    for item, line in olds.items():
        for source in sources(old, line):
            if source in place or source in olds:
                picture.edge(place.get(source, source), place.get(item, item), removed=True)
