"""The nodes at which a gradient stops."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from irc import dtypes
from irc.onnx.importer import straight_through
from irc.onnx.importer.graph import Definition, Graph, Node
from irc.onnx.importer.support import listing
from irc.onnx.importer.tensors import TYPE_CODES

_READ_ONLY_THE_TYPE = ("Shape", "Size", "EyeLike", "RandomUniformLike", "RandomNormalLike")
_STEPWISE = (
    "ArgMax ArgMin Bernoulli Binarizer Ceil Equal Floor Greater GreaterOrEqual Hardmax IsInf IsNaN "
    "Less LessOrEqual NonZero Round Sign"
).split()
_FLOAT_CODES = [code for dtype, code in TYPE_CODES.items() if dtypes.is_float(dtype)]


class _Way(NamedTuple):
    """The nodes of one graph that lie between the sources and the sinks."""

    graph: Graph
    nodes: list[Node]


def barriers(
    model: Definition,
    sources: Collection[str],
    sinks: Collection[str],
    *,
    stepwise: bool,
    passes_quantizers: bool = False,
    stops: Collection[str] = (),
) -> str:
    """A listing of the quantizing nodes between the names, and of `stepwise` ones if asked.

    Where the gradient `passes_quantizers`, those nodes are listed that lose the levels instead.
    """
    graphs = [model.graph, *(function.body for function in model.functions.values())]
    every_node = (node for graph in graphs for node in graph.all_nodes())
    if not (stepwise or passes_quantizers or any(map(straight_through.quantizes, every_node))):
        return ""
    findings, with_levels = {}, set[str]()
    for graph, nodes in _ways(model, model.graph, set(sources), set(sinks), stops):
        for node in nodes:
            reads_levels = not with_levels.isdisjoint(node.reads)
            if straight_through.quantizes(node):
                cuts = not passes_quantizers
            else:
                cuts = stepwise and _is_stepwise(node)
            if cuts:
                findings[node] = f"{node.op_type} has no gradient"
            elif reads_levels and not straight_through.takes_levels(node):
                findings[node] = f"{node.op_type} has no gradient for quantized values"
            if passes_quantizers:
                made = straight_through.results_with_levels(node, reads_levels)
                with_levels.update(made)
                if graph is not model.graph and not set(made).isdisjoint(graph.outputs):
                    findings[node] = f"{node.op_type} gives quantized values out of its body"
    return listing((finding, node) for node, finding in findings.items())


def _is_stepwise(node: Node) -> bool:
    if node.operator == ("", "Cast"):
        return node.attributes["to"].value not in _FLOAT_CODES
    return node.op_type in _STEPWISE


def _ways(
    model: Definition, graph: Graph, varied: set[str], needed: set[str], stops: Collection[str] = ()
) -> Iterator[_Way]:
    downstream = []
    for node in graph.nodes:
        if node.op_type not in _READ_ONLY_THE_TYPE and not varied.isdisjoint(node.reads):
            varied.update(name for name in node.outputs if name not in stops)
            downstream.append(node)
    on_path = []
    for node in reversed(downstream):
        if any(name in needed and name not in stops for name in node.outputs):
            needed.update(node.reads)
            on_path.append(node)
    yield _Way(graph, on_path[::-1])
    for node in reversed(on_path):
        for body in node.subgraphs:
            inner = {*body.inputs, *(varied & set(body.captures))}
            yield from _ways(model, body, inner, set(body.outputs))
        if function := model.functions.get(node.callee):
            pairs = zip(function.body.inputs, node.inputs, strict=False)
            inner = {formal for formal, actual in pairs if actual in varied}
            yield from _ways(model, function.body, inner, set(function.body.outputs))
