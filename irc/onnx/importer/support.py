"""Checking a whole model before it runs, so that all that is unsupported is reported at once."""

import graphlib
import inspect
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, get_origin

from irc import limits
from irc.errors import FormatError, LimitError, UnsupportedError
from irc.onnx.importer.graph import Definition, Graph, Node
from irc.onnx.importer.operators import OPERATORS
from irc.onnx.importer.registry import SUPPLIED, Body, Operator
from irc.onnx.importer.schemas import has_body, schema_for, signature_fault
from irc.onnx.importer.tensors import STRINGS

_NAMES_SHOWN = 5


def listing(findings: Iterable[tuple[str, Node]]) -> str:
    """A line for each distinct finding, with the nodes that it is about."""
    groups = defaultdict(list)
    for finding, node in findings:
        groups[finding].append(node.label)
    lines = []
    for finding, labels in groups.items():
        more = f" and {len(labels) - _NAMES_SHOWN} more" if labels[_NAMES_SHOWN:] else ""
        word = "node" if len(labels) == 1 else "nodes"
        lines.append(f"\n  {finding} ({word} {', '.join(labels[:_NAMES_SHOWN])}{more})")
    return "".join(lines)


def refused_nodes(model: Definition) -> dict[Node, UnsupportedError]:
    """The nodes of the main graph that cannot run. It raises if every output needs one of them."""
    graph, findings = model.graph, []
    for key in _called(model):
        function = model.functions[key]
        findings += _findings(model, function.body.nodes, function.opset, set())
    is_spoiled, strings = bool(findings), _strings_in(graph)
    refused, lacking = [], set[str]()
    for node in graph.nodes:
        if found := _findings(model, [node], model.opset, strings):
            findings += found
            refused.append(node)
        if found or (lacking and not lacking.isdisjoint(node.reads)):
            lacking.update(node.outputs)
    error = UnsupportedError(f"irc cannot use these nodes:{listing(findings)}")
    if is_spoiled or lacking.issuperset(graph.outputs):
        raise error
    return dict.fromkeys(refused, error)


def _strings_in(graph: Graph) -> set[str]:
    return {name for name, value in graph.initializers.items() if value is STRINGS}


def _findings(
    model: Definition, nodes: list[Node], opset: int, strings: set[str]
) -> list[tuple[str, Node]]:
    findings = []
    for node in nodes:
        fault = _fault(model, node, opset)
        holds_strings = any(a.value is STRINGS for a in node.attributes.values())
        if not fault and (holds_strings or not strings.isdisjoint(node.inputs)):
            fault = "the element type string is not supported"
        if fault:
            findings.append((f"{node.qualified_type}: {fault}", node))
        for body in node.subgraphs:
            findings += _findings(model, body.nodes, opset, strings | _strings_in(body))
    return findings


def _fault(model: Definition, node: Node, opset: int) -> str | None:
    if node.callee in model.functions:
        body = model.functions[node.callee].body
        fits = len(node.inputs) <= len(body.inputs) and len(node.outputs) <= len(body.outputs)
        return None if fits else "it has more inputs or outputs than its function"
    schema = None if node.domain else schema_for(node.op_type, opset)
    operator = OPERATORS.get(node.operator)
    if operator is None and schema is None:
        return "it is not supported" if node.domain else f"opset {opset} has no such operator"
    if operator is None:
        return signature_fault(node, schema) if has_body(schema) else "it is not supported"
    unknown = sorted(k for k in node.attributes if k not in operator.keywords or k in SUPPLIED)
    if unknown and not (schema and has_body(schema)):
        return f"its attribute {unknown[0]!r} is not supported"
    if schema is None:
        return _fault_by_signature(node, operator)
    if opset < operator.since and schema.since_version < operator.since:
        return f"it is supported from opset {operator.since}, and the model has {opset}"
    return signature_fault(node, schema)


def _fault_by_signature(node: Node, operator: Operator) -> str | None:
    """The onnx package has no schema for a runtime's own operators."""
    parameters = inspect.signature(operator.function).parameters.values()
    formals = [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    is_variadic = any(p.kind is p.VAR_POSITIONAL for p in parameters)
    if any(node.inputs[len(formals) :]) and not is_variadic:
        return f"only its first {len(formals)} inputs are supported"
    for formal, name in zip(formals, (*node.inputs, *[""] * len(formals)), strict=False):
        if not name and formal.default is formal.empty:
            return f"its input {formal.name} is missing"
    for name, formal in operator.keywords.items():
        attribute = node.attributes.get(name)
        if attribute is None:
            if formal.default is formal.empty and name not in SUPPLIED:
                return f"its attribute {name} is missing"
        elif not attribute.reference and not _is_of_type(attribute.value, formal.annotation):
            return f"its attribute {name} has the wrong type"
    return None


def _is_of_type(value: object, annotation: Any) -> bool:
    if get_origin(annotation) is tuple:
        return isinstance(value, tuple)
    if annotation is Body:
        return isinstance(value, Graph)
    return annotation is Any or isinstance(value, annotation)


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
