"""The nodes at which a gradient stops."""

from collections.abc import Collection, Iterator

from irc.onnx.importer.graph import Definition, Graph, Node
from irc.onnx.importer.operators import OPERATORS
from irc.onnx.importer.support import listing

_READ_ONLY_THE_TYPE = ("Shape", "Size", "EyeLike", "RandomUniformLike", "RandomNormalLike")
_STEPWISE = (
    "ArgMax ArgMin Bernoulli Ceil Equal Floor Greater GreaterOrEqual Hardmax IsInf IsNaN Less "
    "LessOrEqual NonZero Round Sign"
).split()
_FLOAT_CODES = (1, 10, 11)


def barriers(
    model: Definition, sources: Collection[str], sinks: Collection[str], *, stepwise: bool
) -> str:
    """A listing of the quantizing nodes between the names, and of `stepwise` ones if asked."""
    nodes = dict.fromkeys(_between(model, model.graph, set(sources), set(sinks)))
    return listing(
        (f"{node.op_type} has no gradient", node)
        for node in nodes
        if (node.operator in OPERATORS and OPERATORS[node.operator].quantizes)
        or (stepwise and _is_stepwise(node))
    )


def _is_stepwise(node: Node) -> bool:
    if node.op_type == "Cast":
        return node.attributes["to"].value not in _FLOAT_CODES
    return node.op_type in _STEPWISE


def _between(model: Definition, graph: Graph, varied: set[str], needed: set[str]) -> Iterator[Node]:
    downstream = []
    for node in graph.nodes:
        if node.op_type not in _READ_ONLY_THE_TYPE and not varied.isdisjoint(node.reads):
            varied.update(node.outputs)
            downstream.append(node)
    on_path = []
    for node in reversed(downstream):
        if not needed.isdisjoint(node.outputs):
            needed.update(node.reads)
            on_path.append(node)
    for node in reversed(on_path):
        yield node
        for body in node.subgraphs:
            inner = {*body.inputs, *(varied & set(body.captures))}
            yield from _between(model, body, inner, set(body.outputs))
        if function := model.functions.get(node.callee):
            pairs = zip(function.body.inputs, node.inputs, strict=False)
            inner = {formal for formal, actual in pairs if actual in varied}
            yield from _between(model, function.body, inner, set(function.body.outputs))
