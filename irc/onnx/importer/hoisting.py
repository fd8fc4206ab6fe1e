"""Making each stored weight an initializer of the main graph.

A file may also keep weights in Constant nodes, in the attributes of a linear model, and in the
bodies of If, Loop and Scan. After this step they are named, trained and replaced like any other,
and `Definition.places` says where the file has them.
"""

import itertools
from dataclasses import replace

import numpy as np
from onnx import AttributeProto

from irc import dtypes
from irc.core.tensor import NDArray
from irc.onnx.importer.graph import Definition, Graph, GraphPath, Node, Place
from irc.onnx.importer.registry import ML

_LINEAR_MODELS = ((ML, "LinearClassifier"), (ML, "LinearRegressor"))


def _may_be_weight(value: object) -> bool:
    if not isinstance(value, np.ndarray) or value.dtype not in dtypes.SUPPORTED:
        return False
    if dtypes.is_float(value.dtype):
        return value.ndim > 0
    return value.ndim > 1 and value.itemsize == 1 and not dtypes.is_bool(value.dtype)


def _constant_weight(node: Node) -> NDArray | None:
    if node.operator != ("", "Constant") or list(node.attributes) != ["value"]:
        return None
    value = node.attributes["value"].value
    is_plain = not node.inputs and len(node.outputs) == 1 and node.outputs[0]
    return value if is_plain and _may_be_weight(value) else None


def hoisted(model: Definition) -> Definition:
    stored = dict(model.graph.initializers)
    places = {name: [Place((), name)] for name in stored}
    from_constants: set[str] = set()

    def new_name(name: str, value: NDArray, taken: set[str]) -> str:
        """Sibling bodies may use one name. Where their values agree, they share the weight."""
        for candidate in itertools.chain([name], (f"{name}@{k}" for k in itertools.count(2))):
            known = stored.get(candidate, value)
            if candidate not in taken and known.dtype == value.dtype and _equal(known, value):
                break
        return candidate

    def rewritten(graph: Graph, path: GraphPath, outer: set[str]) -> Graph:
        own = {*graph.inputs, *graph.initializers, *(y for n in graph.nodes for y in n.outputs)}
        local = {k: v for k, v in graph.initializers.items() if k not in graph.inputs}
        weights = {name: value for name, value in local.items() if path and _may_be_weight(value)}
        nodes, visible = [], outer | own
        for node in graph.nodes:
            if (value := _constant_weight(node)) is None:
                node = with_coefficients_as_inputs(node, path, visible)
                nodes.append(with_bodies_rewritten(node, path, visible))
            else:
                weights[node.outputs[0]] = value
        renamings = []
        for name, value in weights.items():
            new = new_name(name, value, visible if name in outer else visible - {name})
            stored[new] = value
            places.setdefault(new, []).append(Place(path, name))
            if name not in graph.initializers:
                from_constants.add(new)
            if new != name:
                renamings.append(Node("Identity", "", "", "", (new,), (name,), {}))
        rest = {k: v for k, v in graph.initializers.items() if k not in weights}
        return replace(graph, initializers=rest, nodes=renamings + nodes)

    def with_coefficients_as_inputs(node: Node, path: GraphPath, visible: set[str]) -> Node:
        if node.operator not in _LINEAR_MODELS or len(node.inputs) != 1 or not any(node.outputs):
            return node
        result, attributes, names = next(filter(None, node.outputs)), dict(node.attributes), []
        for key in ("coefficients", "intercepts"):
            if key not in attributes or attributes[key].kind != AttributeProto.FLOATS:
                break
            value = np.array(attributes.pop(key).value, dtypes.FLOAT32)
            taken = visible | stored.keys()
            names.append(new_name(f"{node.name or result}.{key}", value, taken))
            stored[names[-1]], places[names[-1]] = value, [Place(path, result, attribute=key)]
        return replace(node, inputs=(*node.inputs, *names), attributes=attributes)

    def with_bodies_rewritten(node: Node, path: GraphPath, visible: set[str]) -> Node:
        if not node.subgraphs or not any(node.outputs):
            return node
        attributes = dict(node.attributes)
        for key, attribute in node.attributes.items():
            if isinstance(attribute.value, Graph):
                inner = (*path, (next(filter(None, node.outputs)), key))
                body = rewritten(attribute.value, inner, visible)
                attributes[key] = attribute._replace(value=body)
        return replace(node, attributes=attributes)

    graph = replace(rewritten(model.graph, (), set()), initializers=stored)
    return replace(model, graph=graph, places=places, from_constants=frozenset(from_constants))


def _equal(a: NDArray, b: NDArray) -> bool:
    return a is b or np.array_equal(a, b)
