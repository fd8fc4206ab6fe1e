"""A model that was exported for inference, with its BatchNorm and Dropout nodes set to train."""

from collections import Counter
from dataclasses import replace

import numpy as np
from onnx import AttributeProto

from irc.errors import UnsupportedError
from irc.onnx.importer.graph import Attribute, Definition, Graph, Node

_BATCH_NORM, _DROPOUT = ("", "BatchNormalization"), ("", "Dropout")
_TRUE = "irc.training"
_ON = Attribute(AttributeProto.INT, 1)


def has_modes(model: Definition) -> bool:
    graphs = [model.graph, *(function.body for function in model.functions.values())]
    return any(node.operator in (_BATCH_NORM, _DROPOUT) for g in graphs for node in g.all_nodes())


def in_train_mode(model: Definition) -> Definition:
    readers = Counter(name for node in model.graph.nodes for name in node.reads)
    own = {name for name in model.graph.initializers if readers[name] == 1}
    functions = {k: replace(f, body=_training(f.body, set())) for k, f in model.functions.items()}
    return replace(model, graph=_training(model.graph, own), functions=functions)


def _training(graph: Graph, trackable: set[str]) -> Graph:
    nodes = [_node(node, trackable) for node in graph.nodes]
    return replace(graph, nodes=nodes, initializers={**graph.initializers, _TRUE: np.array(True)})


def _node(node: Node, trackable: set[str]) -> Node:
    if node.operator == _DROPOUT:
        return replace(node, inputs=(*(*node.inputs, "")[:2], _TRUE))
    if node.operator == _BATCH_NORM:
        if not trackable.issuperset(statistics := node.inputs[3:]):
            raise UnsupportedError(
                f"node {node.label} (BatchNormalization) cannot track its statistics, which must "
                "be stored tensors that it alone reads, outside control flow and functions. An "
                "exporter merges equal tensors, unless it is given optimize=False"
            )
        given = (*node.outputs, "", "")[1:3]
        moved = (name or f"{old}:next" for name, old in zip(given, statistics, strict=True))
        attributes = node.attributes | {"training_mode": _ON, "unbiased": _ON}
        outputs = (node.outputs[0], *moved, *node.outputs[3:])
        return replace(node, outputs=outputs, attributes=attributes)
    if not node.subgraphs:
        return node
    attributes = {
        name: a._replace(value=_training(a.value, set())) if isinstance(a.value, Graph) else a
        for name, a in node.attributes.items()
    }
    return replace(node, attributes=attributes)
