"""Checking a whole model before it runs, so that all that is unsupported is reported at once."""

import graphlib
from collections import defaultdict
from collections.abc import Iterable

from irc import limits
from irc.errors import FormatError, LimitError, UnsupportedError
from irc.onnx.importer.graph import Definition, Node
from irc.onnx.importer.operators import OPERATORS
from irc.onnx.importer.schemas import has_body, schema_for, signature_fault

_NAMES_SHOWN = 5


def listing(findings: Iterable[tuple[str, Node]]) -> str:
    """A line for each distinct finding, with the nodes that it is about."""
    groups = defaultdict(list)
    for finding, node in findings:
        groups[finding].append(node.label)
    lines = []
    for finding, labels in groups.items():
        more = f" and {len(labels) - _NAMES_SHOWN} more" * (len(labels) > _NAMES_SHOWN)
        word = "node" if len(labels) == 1 else "nodes"
        lines.append(f"\n  {finding} ({word} {', '.join(labels[:_NAMES_SHOWN])}{more})")
    return "".join(lines)


def check_supported(model: Definition) -> None:
    scopes = [(model.graph, model.opset)]
    scopes += [(model.functions[key].body, model.functions[key].opset) for key in _called(model)]
    findings = [
        (f"{node.qualified_type}: {fault}", node)
        for graph, opset in scopes
        for node in graph.all_nodes()
        if (fault := _fault(model, node, opset))
    ]
    if findings:
        raise UnsupportedError(f"irc cannot use these nodes:{listing(findings)}")


def _fault(model: Definition, node: Node, opset: int) -> str | None:
    if node.callee in model.functions:
        body = model.functions[node.callee].body
        fits = len(node.inputs) <= len(body.inputs) and len(node.outputs) <= len(body.outputs)
        return None if fits else "it has more inputs or outputs than its function"
    if node.domain:
        return "operators outside the standard domain are not supported"
    schema, operator = schema_for(node.op_type, opset), OPERATORS.get(node.operator)
    if schema is None:
        return f"opset {opset} has no such operator"
    if operator is None:
        return signature_fault(node, schema) if has_body(schema) else "it is not supported"
    if opset < operator.since:
        return f"it is supported from opset {operator.since}, and the model has {opset}"
    unknown = sorted(node.attributes.keys() - operator.keywords)
    if unknown and not has_body(schema):
        return f"its attribute {unknown[0]!r} is not supported"
    return signature_fault(node, schema)


def _called(model: Definition) -> list[tuple[str, str, str]]:
    """The local functions in use. Their calls must end, and expand to a size that can be run."""
    main = ("", "", "the graph")
    bodies = {main: model.graph} | {key: f.body for key, f in model.functions.items()}
    calls, pending = {}, [main]
    while pending:
        if (key := pending.pop()) not in calls:
            calls[key] = [n.callee for n in bodies[key].all_nodes() if n.callee in model.functions]
            pending += calls[key]
    try:
        order = list(graphlib.TopologicalSorter(calls).static_order())
    except graphlib.CycleError as error:
        raise FormatError(f"the function {error.args[1][0][1]!r} calls itself") from None
    depth, size = dict[object, int](), dict[object, int]()
    for key in order:
        depth[key] = 1 + max((depth[callee] for callee in calls[key]), default=0)
        size[key] = sum(size.get(node.callee, 0) + 1 for node in bodies[key].all_nodes())
        if depth[key] > limits.NESTING:
            raise LimitError(f"its functions are nested more than {limits.NESTING} deep")
        if size[key] > limits.MODEL_NODES:
            raise LimitError(f"its functions expand to more than {limits.MODEL_NODES:,} nodes")
    return [key for key in order if key != main]
