"""Which stored tensors are one weight. Exporters both merge weights and copy them.

PyTorch's TorchScript exporter stores equal tensors once, and gives the others their names with
Identity nodes. Both exporters store a weight again for each Transpose of it that they fold.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from onnx import AttributeProto

from irc import dtypes
from irc.core.tensor import NDArray
from irc.onnx.importer.graph import Attribute, Definition, Node, Place
from irc.onnx.importer.trainable import is_exporters_name

Origins = Mapping[str, frozenset[str]]
_SWAP_AXES = {"perm": Attribute(AttributeProto.INTS, (1, 0))}


def _is_filled(value: NDArray) -> bool:
    if value.size < 2:
        return True
    return bool(value.flat[0] == value.flat[-1] and value.min() == value.max())


def untied(model: Definition) -> Definition:
    """Give back their own tensors to weights that were merged only for having equal values.

    Those are tensors filled with one value, such as fresh biases, and the parameters of layers that
    were deep-copied and not yet trained. The exporter lists a shared parameter once, so a copy with
    a parameter's name is another parameter. A copy of what it folded stands for the same weight,
    unless the model shows such copied layers.
    """
    graph = model.graph
    copies = {
        node: graph.initializers[node.inputs[0]]
        for node in graph.nodes
        if node.operator == ("", "Identity")
        and re.fullmatch(r"Identity_\d+", node.name)
        and len(node.inputs) == len(node.outputs) == 1
        and node.inputs[0] in graph.initializers
        and node.outputs[0] not in ("", *graph.outputs)
    }
    copies = {node: value for node, value in copies.items() if dtypes.is_float(value.dtype)}
    varied = [node for node, value in copies.items() if not _is_filled(value)]
    if all(is_exporters_name(node.outputs[0]) for node in varied):
        for node in varied:
            del copies[node]
    graph = replace(
        graph,
        initializers=graph.initializers | {n.outputs[0]: value for n, value in copies.items()},
        nodes=[node for node in graph.nodes if node not in copies],
    )
    places = model.places | {n.outputs[0]: [Place((), n.outputs[0])] for n in copies}
    return replace(model, graph=graph, places=places, untied=[n.outputs[0] for n in copies])


def _fingerprint(value: NDArray) -> Hashable:
    """Cheap, and the same for a matrix and its transpose."""
    samples = value.diagonal() if value.ndim == 2 else value.flat[:16]
    return value.dtype, tuple(sorted(value.shape)), samples[:16].tobytes(), float(value.flat[-1])


def _is_transposed(a: NDArray, b: NDArray) -> bool:
    return a.ndim == 2 and np.array_equal(a.T, b)


def _equal_groups(stored: Mapping[str, NDArray], names: Sequence[str]) -> list[list[str]]:
    """Tensors that hold the same varied values, up to a transposition."""
    alike = defaultdict(list)
    for name in names:
        alike[_fingerprint(stored[name])].append(name)
    groups = []
    for rest in alike.values():
        rest = [name for name in rest if len(rest) > 1 and not _is_filled(stored[name])]
        while rest:
            a = stored[rest[0]]
            same = [
                k for k in rest[1:] if np.array_equal(a, stored[k]) or _is_transposed(a, stored[k])
            ]
            groups += [[rest[0], *same]] if same else []
            rest = [name for name in rest[1:] if name not in same]
    return groups


def find_copies(model: Definition, trainable: Sequence[str], origins: Origins) -> dict[str, str]:
    """For each trainable tensor that an exporter made as a copy of another, that other."""
    stored, copies = model.graph.initializers, {}
    groups = _equal_groups(stored, trainable)
    named = [[name for name in group if not is_exporters_name(name)] for group in groups]
    has_copied_layers = any(len(names) > 1 for names in named)
    for group, own in zip(groups, named, strict=True):
        for position, name in enumerate(group):
            if name in own:
                continue
            candidates = [k for k in own + group[:position] if k not in copies]
            if noted := origins.get(name):
                candidates = [k for k in candidates if noted & origins.get(k, frozenset([k]))]
            elif len(own) > 1 or (has_copied_layers and not own):
                continue
            # Of a symmetric matrix, nothing tells whether the copy was transposed.
            if candidates and not _is_transposed(stored[name], stored[name]):
                copies[name] = candidates[0]
    return copies


def tied(model: Definition, copies: Mapping[str, str]) -> Definition:
    """The model with each copy computed from its original."""
    stored, places, nodes = dict(model.graph.initializers), dict(model.places), []
    for name, original in copies.items():
        transposed = _is_transposed(stored[original], stored.pop(name))
        op_type, attributes = ("Transpose", _SWAP_AXES) if transposed else ("Identity", {})
        nodes.append(Node(op_type, "", "", "", (original,), (name,), attributes))
        moved = [place._replace(transposed=transposed) for place in places.pop(name)]
        places[original] = places[original] + moved
    graph = replace(model.graph, initializers=stored, nodes=nodes + model.graph.nodes)
    return replace(model, graph=graph, places=places)


def possibly_merged(model: Definition) -> list[str]:
    """Tensors of one repeated value with several readers. An exporter may have made one of many."""
    readers = Counter(name for node in model.graph.nodes for name in set(node.reads))
    return [
        name
        for name, value in model.graph.initializers.items()
        if readers[name] > 1 and value.size > 1 and dtypes.is_float(value.dtype)
        if _is_filled(value)
    ]


def split_parameters(trainable: Collection[str], origins: Origins) -> dict[str, list[str]]:
    """The parameters from which the exporter computed several tensors that stay apart."""
    parts = defaultdict(list)
    for name in trainable:
        for parameter in origins.get(name, ()):
            parts[parameter].append(name)
    return {parameter: names for parameter, names in sorted(parts.items()) if len(names) > 1}
