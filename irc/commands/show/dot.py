"""Pictures of a module: a box for each statement of its text form, a cluster for each function."""

import subprocess
import textwrap
from collections.abc import Iterator
from typing import Any

from irc.errors import Error
from irc.ir.nodes import Apply, Const, Graph, Module, Node, Param, Weight
from irc.ir.text.printer import Line, Listing
from irc.ir.text.syntax import array_type_text, printable

BOX_WIDTH = 28  # of an expression: narrow, so that the picture shows the flow and not the text
_WRAP, _MOST_LINES = 56, 12
_FILLS = {
    "input": "#dbeafe",
    "weight": "#ede9fe",
    "statement": "#ffffff",
    "return": "#e5e7eb",
    "added": "#bbf7d0",
    "removed": "#fecaca",
    "changed": "#fde68a",
}
_PREAMBLE = [
    "digraph irc {",
    'graph [bgcolor="white", fontname="Helvetica", fontsize=11, labeljust=l, nodesep=0.3,'
    " ranksep=0.3, pad=0.15];",
    'node [shape=box, style="rounded,filled", color="#6b7280", fontname="Courier", fontsize=10,'
    ' height=0.3, width=0.4, margin="0.12,0.05"];',
    'edge [color="#6b7280", arrowsize=0.6];',
]


def _label(*texts: str) -> str:
    """A DOT string that shows the texts as they are: Graphviz expands `\\N` and `&lt;`."""
    lines = []
    for text in texts:
        shortened = printable(text)[: _WRAP * (_MOST_LINES + 1)]
        wrapped = textwrap.wrap(shortened, _WRAP, subsequent_indent="  ", break_on_hyphens=False)
        lines += wrapped[:_MOST_LINES] + ["  ..."] * (len(wrapped) > _MOST_LINES)
    escaped = [t.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for t in lines]
    return '"' + "".join(text + "\\l" * (len(lines) > 1) for text in escaped) + '"'


class Picture:
    """DOT under construction. Identifiers are numbers, so a name appears only in a label."""

    def __init__(self) -> None:
        self._lines = list(_PREAMBLE)
        self._ids: dict[Any, str] = {}
        self._edges: dict[tuple[str, str], str] = {}
        self._clusters = 0

    def _id(self, item: Any) -> str:
        return self._ids.setdefault(item, f"n{len(self._ids)}")

    def open_cluster(self, title: str, fill: str = "#00000008") -> None:
        self._clusters += 1
        style = f'style="rounded,filled"; color="#9ca3af"; fillcolor="{fill}";'
        self._lines.append(f"subgraph cluster_{self._clusters} {{ label={_label(title)}; {style}")

    def close_cluster(self) -> None:
        self._lines.append("}")

    def box(self, item: Any, kind: str, *texts: str) -> None:
        self._lines.append(
            f'{self._id(item)} [label={_label(*texts)}, fillcolor="{_FILLS[kind]}"];'
        )

    def edge(self, source: Any, target: Any, removed: bool = False) -> None:
        style = ' [style=dashed, color="#dc2626"]' if removed else ""
        if not style and isinstance(source, Graph):
            style = " [style=dashed]"  # a function, not its result
        self._edges.setdefault((self._id(source), self._id(target)), style)

    def draw(self, listing: Listing, marks: dict[Any, tuple[str, ...]] | None = None) -> None:
        """`marks` gives an item a kind, and lines to show in place of its own, if any."""

        def box(item: Any, kind: str, text: str) -> None:
            kind, *texts = (marks or {}).get(item, (kind,))
            self.box(item, kind, *(texts or [text]))

        for weight in listing.module.weights:
            box(weight, "weight", f"{listing.expression(weight)}: {array_type_text(weight.value)}")
        used = {node for graph in listing.order.graphs for node in listing.order.uses(graph)}
        for line in listing.lines():
            is_entry = line.item is listing.module.entry
            if line.kind == "fn":
                if not is_entry:
                    self.open_cluster(line.text.removeprefix("fn ").removesuffix(" {"))
                for param in line.item.params:
                    if is_entry or param in used:
                        box(param, "input", listing.declaration(param))
            elif line.kind != "end":
                box(line.item, line.kind, line.text)
                for source in sources(listing, line):
                    self.edge(source, line.item)
            elif not is_entry:
                self.close_cluster()

    def dot(self) -> str:
        edges = (f"{source} -> {target}{style};" for (source, target), style in self._edges.items())
        return "\n".join([*self._lines, *edges, "}"]) + "\n"


def sources(listing: Listing, line: Line) -> Iterator[Param | Weight | Apply | Graph]:
    """The items with boxes of their own that a statement or a return names."""
    pending: list[Node] = (
        [line.item.output] if line.kind == "return" else [*line.item.operands[::-1]]
    )
    while pending:
        node = pending.pop()
        if isinstance(node, Apply) and node not in listing.statements:
            pending += node.operands[::-1]
        elif not isinstance(node, Const):
            yield node
        elif isinstance(node.value, Graph):
            yield node.value


def named_listing(module: Module) -> Listing:
    listing = Listing(module, abbreviate=True, width=BOX_WIDTH)
    listing.assign_names()
    return listing


def to_dot(module: Module) -> str:
    picture = Picture()
    picture.draw(named_listing(module))
    return picture.dot()


def to_svg(dot: str) -> str:
    try:
        done = subprocess.run(
            ["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=False
        )
    except OSError as error:
        raise Error(
            "SVG needs Graphviz, and its `dot` program was not found; "
            "install Graphviz, or use --format dot"
        ) from error
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise Error(f"Graphviz could not draw the graph: {printable(cause)[:200]}")
    return done.stdout.decode()
