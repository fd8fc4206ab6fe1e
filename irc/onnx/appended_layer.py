"""A linear layer after one of a model's outputs, which then takes over the output's name."""

from typing import NamedTuple

from onnx import GraphProto, helper


class AppendedLayer(NamedTuple):
    output: str
    weight: str
    bias: str

    def add_to(self, graph: GraphProto) -> None:
        """Add the nodes, and empty initializers for the weights."""
        features, product = f"{self.output}.features", f"{self.output}.product"
        _rename(graph, self.output, features)
        graph.node.append(helper.make_node("MatMul", [features, self.weight], [product]))
        graph.node.append(helper.make_node("Add", [product, self.bias], [self.output]))
        for name in (self.weight, self.bias):
            graph.initializer.add(name=name)


def _rename(graph: GraphProto, old: str, new: str) -> None:
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [new if name == old else name for name in names]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _rename(attribute.g, old, new)
