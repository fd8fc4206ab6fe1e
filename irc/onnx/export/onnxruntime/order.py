"""The order of nodes in the file that makes onnxruntime run them in the order of the program.

onnxruntime does not run nodes as they are listed. It searches depth first from the nodes that
nothing reads, and always follows the one that is listed last. On a gradient listed as it was
traced, it therefore starts with the first layer's weights: it runs the whole backward pass, and
holds every activation and cotangent until it comes to the other layers' weights.

Here the same search is run once beforehand. That lists the early results last, so that onnxruntime
takes them first and frees their operands.
"""

from collections.abc import Iterator

from irc.onnx.export.nodes import Node, Region


def _regions(node: Node) -> list[Region]:
    return [value for value in node.attributes.values() if isinstance(value, Region)]


def _reads(node: Node) -> Iterator[int]:
    yield from (x.key for x in node.inputs if x)
    for region in _regions(node):
        for inner in region.nodes:
            yield from _reads(inner)


def arrange(region: Region) -> None:
    nodes = region.nodes
    position_of = {y.key: k for k, node in enumerate(nodes) for y in node.outputs}
    pending = sorted(position_of[y.key] for y in region.outputs)
    listed: list[Node] = []
    entered, left = bytearray(len(nodes)), bytearray(len(nodes))
    while pending:
        k = pending[-1]
        if not entered[k]:
            entered[k] = True
            makers = {position_of[key] for key in _reads(nodes[k]) if key in position_of}
            pending += sorted(maker for maker in makers if not entered[maker])
            continue
        pending.pop()
        if not left[k]:
            left[k] = True
            listed.append(nodes[k])
    region.nodes = listed + [node for node, done in zip(nodes, left, strict=True) if not done]
