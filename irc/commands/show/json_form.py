"""A module as JSON, for scripts: flat graphs of applications. docs/diffs.md has the layout."""

import hashlib
import json
import math
from typing import Any

import numpy as np

from irc.ir import nodes
from irc.ir.nodes import Const, Graph, Module, Node, Prim, Weight
from irc.ir.text.printer import Listing
from irc.ir.text.syntax import SHOWN_ELEMENTS, type_text
from irc.support.external_data import AbsentArray


def to_json(module: Module, abbreviate: bool = False) -> str:
    listing = Listing(module, abbreviate=True)
    order = listing.order
    listing.statements.update(node for graph in order.graphs for node in order.nodes[graph])
    listing.assign_names()
    names = listing.names

    def operand(node: Node) -> dict[str, Any]:
        if isinstance(node, Weight):
            return {"weight": node.name}
        if not isinstance(node, Const):
            return {"node": names[node]}
        if isinstance(node.value, Graph):
            return {"graph": names[node.value]}
        return _value(node.value, abbreviate)

    graphs = [
        {
            "name": names[graph],
            "parent": parent and names[parent],
            "params": [
                {
                    "name": names[p],
                    "label": p.name,
                    "type": None if p.type is None else type_text(p.type),
                }
                for p in graph.params
            ],
            "nodes": [
                {"name": names[n], "callee": operand(n.callee), "args": list(map(operand, n.args))}
                for n in order.nodes[graph]
            ],
            "output": operand(graph.output),
        }
        for graph, parent in listing.parents.items()
    ]
    document = {
        "kind": "rule" if module.is_rule else "model",
        "operator": module.operator,
        "takes_self": module.takes_self,
        "producer": f"{module.producer} {module.producer_version}".strip(),
        "metadata": module.metadata,
        "weights": {weight.name: _array(weight.value, abbreviate) for weight in module.weights},
        "graphs": graphs,
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def _value(value: Any, abbreviate: bool) -> dict[str, Any]:
    """An object whose first key is the value's type."""
    match value:
        case np.ndarray() | np.generic():
            return {"array": _array(np.asanyarray(value), abbreviate)}
        case np.dtype():
            return {"dtype": value.name}
        case tuple() | list():
            return {type(value).__name__: [_value(item, abbreviate) for item in value]}
        case Prim(name, attributes, settings_trail):
            settings = {key: _value(attributes[key], abbreviate) for key in sorted(attributes)}
            return {"operator": name, "attributes": settings, "settings_trail": settings_trail}
        case nodes.Builtin() | nodes.Class() | nodes.Namespace() | nodes.Symbol():
            return {type(value).__name__.lower(): value.name}
        case nodes.Token(kind):
            return {"token": kind}
    return {"none" if value is None else type(value).__name__: _scalar(value)}


def _scalar(value: Any) -> Any:
    if isinstance(value, complex):
        return [_scalar(value.real), _scalar(value.imag)]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _array(array: np.ndarray[Any, Any], abbreviate: bool) -> dict[str, Any]:
    described: dict[str, Any] = {"dtype": array.dtype.name, "shape": list(array.shape)}
    if isinstance(array, AbsentArray):
        return described
    if abbreviate and array.size > SHOWN_ELEMENTS:
        return described | {"sha256": hashlib.sha256(array.tobytes()).hexdigest()}
    return described | {"values": [_scalar(item) for item in array.reshape(-1).tolist()]}
