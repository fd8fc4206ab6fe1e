"""Applying an ONNX graph to tensors, concrete or symbolic."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from irc import core
from irc.errors import Error, FormatError, LimitError, UndecidedError, UnsupportedError
from irc.onnx.importer import schemas
from irc.onnx.importer.graph import Attribute, Function, Graph, Node
from irc.onnx.importer.operators import OPERATORS
from irc.onnx.importer.random_source import Noise, refuse
from irc.support import progress, tree

Tap = Callable[[str, Any], Any]

# The schema cannot say which ranks and attribute values go together. A file that gets those wrong
# shows up as one of these, in whichever operator first relies on them.
_MISFITS = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RuntimeError)


@dataclass(frozen=True)
class Frame:
    """What the nodes of one graph or function call share. `attributes` are the caller's."""

    functions: Mapping[tuple[str, str, str], Function]
    opset: int
    noise: Noise
    attributes: Mapping[str, Attribute] = field(default_factory=dict)

    def run(self, graph: Graph, given: Mapping[str, Any], tap: Tap | None = None) -> list[Any]:
        """`tap` may replace each tensor that a node of this graph makes."""
        values = {name: core.asarray(array) for name, array in graph.initializers.items()}
        values.update(given)
        steps = zip(graph.nodes, graph.released, strict=True)
        for node, released in progress.tracked(steps, len(graph.nodes), "running the nodes"):
            for name, result in zip(node.outputs, self._checked(node, values), strict=False):
                if name:
                    values[name] = tap(name, result) if tap and core.is_array(result) else result
            for name in released:
                values.pop(name, None)
        return [values[name] for name in graph.outputs]

    def _checked(self, node: Node, values: Mapping[str, Any]) -> Sequence[Any]:
        inputs = [values[name] if name else None for name in node.inputs]
        try:
            results = self._apply(node, inputs, values)
            if any(node.outputs[len(results) :]):
                raise FormatError(f"it has {len(node.outputs)} outputs, but gives {len(results)}")
            return results
        except UndecidedError as error:  # its advice is for Python code, and not for a file
            fact = str(error).partition(": use ")[0].replace("Python needs", "irc needs")
            raise UnsupportedError(f"node {node.label} ({node.qualified_type}): {fact}") from error
        except Error as error:
            error.args = (f"node {node.label} ({node.qualified_type}): {error}",)
            raise
        except (MemoryError, RecursionError) as error:
            raise LimitError(f"node {node.label} ({node.qualified_type}) is too big") from error
        except _MISFITS as error:
            types = ", ".join(x.describe() for x in inputs if isinstance(x, core.Tensor))
            raise FormatError(
                f"node {node.label} ({node.qualified_type}): "
                f"its attributes and its inputs ({types}) do not fit together"
            ) from error

    def _apply(self, node: Node, inputs: list[Any], values: Mapping[str, Any]) -> Sequence[Any]:
        attributes = self._resolved(node)
        if node.callee in self.functions:
            return self._call(self.functions[node.callee], inputs, attributes)
        schemas.check_input_types(node.op_type, self.opset, inputs)
        operator = OPERATORS.get(node.operator)
        if operator is None or not attributes.keys() <= operator.keywords:
            body = schemas.standard_body(node, self.opset, attributes, inputs)
            return self._call(body, inputs, attributes)
        keywords = {
            name: _Body(self, a.value, values) if isinstance(a.value, Graph) else a.value
            for name, a in attributes.items()
        }
        supplied = {"opset": self.opset, "output_count": len(node.outputs), "noise": self.noise}
        keywords |= {name: value for name, value in supplied.items() if name in operator.keywords}
        results = operator.function(*inputs, **keywords)
        return results if isinstance(results, tuple) else (results,)

    def _resolved(self, node: Node) -> dict[str, Attribute]:
        resolved = {}
        for name, own in node.attributes.items():
            attribute = self.attributes.get(own.reference) if own.reference else own
            if attribute is not None:
                if attribute.kind != own.kind:
                    raise FormatError(f"the value passed for its attribute {name} is mistyped")
                resolved[name] = attribute
        return resolved

    def _call(
        self, function: Function, inputs: list[Any], attributes: dict[str, Attribute]
    ) -> list[Any]:
        frame = replace(self, opset=function.opset, attributes=function.defaults | attributes)
        names = function.body.inputs
        return frame.run(
            function.body, dict.fromkeys(names) | dict(zip(names, inputs, strict=False))
        )


class _Body:
    def __init__(self, frame: Frame, graph: Graph, values: Mapping[str, Any]) -> None:
        self._frame, self._graph = replace(frame, noise=refuse), graph
        self._captured = {name: values[name] for name in graph.captures}
        self.output_count, self.output_sizes = len(graph.outputs), graph.output_sizes
        leaves = tree.leaves(list(self._captured.values()))
        self.is_concrete = all(x is None or x.value is not None for x in leaves)

    def __call__(self, *inputs: Any) -> list[Any]:
        names = self._graph.inputs
        if len(inputs) != len(names):
            raise FormatError(f"its subgraph takes {len(names)} inputs, but gets {len(inputs)}")
        return self._frame.run(self._graph, self._captured | dict(zip(names, inputs, strict=True)))
