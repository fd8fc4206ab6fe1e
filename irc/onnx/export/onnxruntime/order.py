"""The order of nodes in the file that makes onnxruntime run them in the order of the program.

onnxruntime does not run nodes as they are listed. It searches depth first from the nodes that
nothing reads, and always follows the one that is listed last. On a gradient listed as it was
traced, it therefore starts with the first layer's weights: it runs the whole backward pass, and
holds every activation and cotangent until it comes to the other layers' weights.

Here the same search is run once beforehand. That lists the early results last, so that onnxruntime
takes them first and frees their operands.
"""

from irc.onnx.export.nodes import Node, Region


def _reads(node: Node) -> list[int]:
    keys = [x.key for x in node.inputs if x]
    for value in node.attributes.values():
        if isinstance(value, Region):
            keys += (key for inner in value.nodes for key in _reads(inner))
    return keys


def _joins_scalars(node: Node) -> bool:
    return not [x for x in node.inputs if x is None or x.shape != ()]


def arrange(region: Region) -> None:
    nodes = region.nodes
    position_of = {y.key: k for k, node in enumerate(nodes) for y in node.outputs}
    makers = [tuple([position_of[k] for k in _reads(node) if k in position_of]) for node in nodes]
    depths: list[int] = []
    for own in makers:
        depths.append(1 + max(map(depths.__getitem__, own), default=0))
    # An update or a sum of norms is traced long after its gradient. Its depth says when it is due.
    pending = sorted((position_of[y.key] for y in region.outputs), key=depths.__getitem__)
    listed: list[Node] = []
    entered, left = bytearray(len(nodes)), bytearray(len(nodes))
    while pending:
        k = pending[-1]
        if not entered[k]:
            entered[k] = True
            waiting = [maker for maker in makers[k] if not entered[maker]]
            if len(waiting) > 1:
                waiting.sort(key=depths.__getitem__ if _joins_scalars(nodes[k]) else None)
            pending += waiting
            continue
        pending.pop()
        if not left[k]:
            left[k] = True
            listed.append(nodes[k])
    region.nodes = listed + [node for node, done in zip(nodes, left, strict=True) if not done]
