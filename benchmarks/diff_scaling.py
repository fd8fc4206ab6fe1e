"""Show that `irc diff` and the text form take time about linear in the size of a graph.

Each size is a residual network of identical blocks, the hardest case for alignment, with ten nodes
changed. Times are CPU seconds, the best of three. It fails if the time for each node doubles.
"""

import argparse
import sys
import time
from collections.abc import Callable

from irc.commands.diff import compare, describe_change
from irc.ir.nodes import Graph, Module, Node, Param, Prim
from irc.ir.text import parse, to_text
from irc.mindir.reader import from_bytes
from irc.mindir.writer import to_bytes

EDITS = 10


def network(nodes: int, edited: bool) -> bytes:
    x, w = Param("x"), Param("w")
    graph = Graph(params=[x, w])
    blocks = nodes // 3
    changed = range(blocks // (2 * EDITS), blocks, blocks // EDITS)
    value: Node = x
    for block in range(blocks):
        activation = Prim("Tanh" if edited and block in changed else "ReLU")
        hidden = graph.apply(activation, graph.apply(Prim("MatMul"), value, w))
        value = graph.apply(Prim("Add"), value, hidden)
    graph.output = value
    return to_bytes(Module(graph))


def best_time(job: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        started = time.process_time()
        job()
        times.append(time.process_time() - started)
    return min(times)


def measure(nodes: int) -> tuple[float, float]:
    old, new = network(nodes, edited=False), network(nodes, edited=True)
    module = from_bytes(new)
    marked = compare(from_bytes(old), module).count("+")
    diff = best_time(lambda: describe_change(from_bytes(old), from_bytes(new)))
    text = best_time(lambda: parse(to_text(module)))
    each = [seconds / nodes * 1e6 for seconds in (diff, text)]
    print(f"{nodes:8,} {diff:8.2f} {each[0]:8.0f} {text:8.2f} {each[1]:8.0f} {marked:6}")
    return each[0], each[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sizes", nargs="*", type=int, default=[3_000, 7_500, 15_000, 30_000])
    print("   nodes   diff s  us/node   text s  us/node  changed lines")
    first, *_, last = [measure(nodes) for nodes in parser.parse_args().sizes]
    growth = [after / before for before, after in zip(first, last, strict=True)]
    print(f"time for each node, largest over smallest: diff {growth[0]:.2f}, text {growth[1]:.2f}")
    sys.exit(max(growth) > 2)


if __name__ == "__main__":
    main()
