"""Applying an ONNX graph to tensors, concrete or symbolic."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from irc import core
from irc.core.tensor import NDArray
from irc.errors import (
    Error,
    FormatError,
    InternalError,
    LimitError,
    UndecidedError,
    UnsupportedError,
)
from irc.onnx.importer import schemas
from irc.onnx.importer.graph import Attribute, Function, Graph, Node
from irc.onnx.importer.operators import OPERATORS
from irc.onnx.importer.random_source import RandomSource
from irc.onnx.importer.registry import Unavailable, no_strings
from irc.onnx.importer.straight_through import Levels
from irc.onnx.importer.tensors import STRINGS
from irc.support import progress, tree

Tap = Callable[[str, Any], Any]

# A schema cannot say which ranks and attribute values go together. A file that gets those wrong
# shows up as one of these, and so does a fault in an operator.
_FAILURES = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RuntimeError)


@dataclass(frozen=True)
class Frame:
    """What the nodes of one graph or function call share. `attributes` are the caller's."""

    functions: Mapping[tuple[str, str, str], Function]
    opset: int
    random: RandomSource
    levels: Levels | None = None  # where gradients pass through quantizers
    attributes: Mapping[str, Attribute] = field(default_factory=dict)

    def run_main(
        self,
        graph: Graph,
        given: Mapping[str, Any],
        tap: Tap | None,
        refused: Mapping[Node, UnsupportedError],
    ) -> dict[str, Any]:
        """The outputs by name. One that needs an unsupported node is `Unavailable`.

        `tap` may replace each tensor that a node of this graph makes.
        """
        lacking: dict[str, Unavailable] = {}

        def attempt(node: Node, values: Mapping[str, Any]) -> Sequence[Any]:
            errors = [lacking[k].error for k in node.reads if k in lacking] if lacking else []
            try:
                if errors or node in refused:
                    raise refused.get(node) or errors[0]
                results = self._checked(node, values)
            except UnsupportedError as error:
                results = [Unavailable(error.with_traceback(None))] * len(node.outputs)
            for name, y in zip(node.outputs, results, strict=False):
                if isinstance(y, Unavailable):
                    lacking[name] = y
            if tap is None:
                return results
            named = zip(node.outputs, results, strict=False)
            return [tap(k, y) if k and core.is_array(y) else y for k, y in named]

        return dict(zip(graph.outputs, _walk(graph, given, attempt), strict=True))

    def run(self, graph: Graph, given: Mapping[str, Any]) -> list[Any]:
        return _walk(graph, given, self._checked)

    def _checked(self, node: Node, values: Mapping[str, Any]) -> Sequence[Any]:
        inputs = [values[name] if name else None for name in node.inputs]
        try:
            results = self._apply(node, inputs, values)
            if any(node.outputs[len(results) :]):
                fault = f"it has {len(node.outputs)} outputs, but gives {len(results)}"
                raise (UnsupportedError if node.domain else FormatError)(fault)
            return results
        except UndecidedError as error:
            raise UnsupportedError(f"{_subject(node)}: {error.fact}") from error
        except Error as error:
            error.args = (f"{_subject(node)}: {error}",)
            raise
        except (MemoryError, RecursionError) as error:
            raise LimitError(f"{_subject(node)} is too big") from error
        except _FAILURES as error:
            raise self._blamed(node, inputs, error) from error

    def _blamed(self, node: Node, inputs: list[Any], error: Exception) -> Error:
        """The file is at fault only if ONNX says so too."""
        types = ", ".join(x.describe() for x in inputs if isinstance(x, core.Tensor))
        if fault := schemas.inference_fault(node, self.opset, self._resolved(node), inputs):
            return FormatError(f"{_subject(node)}: it does not fit its inputs ({types}): {fault}")
        return InternalError(
            f"{_subject(node)}: irc failed on its inputs ({types}) with {type(error).__name__}: "
            f"{error!s:.200}. If onnxruntime runs this model, that is a fault in irc"
        )

    def _apply(self, node: Node, inputs: list[Any], values: Mapping[str, Any]) -> Sequence[Any]:
        attributes = self._resolved(node)
        if node.callee in self.functions:
            return self._call(self.functions[node.callee], inputs, attributes)
        opset = self.opset
        if not node.domain and (schema := schemas.schema_for(node.op_type, opset)):
            opset = max(opset, schema.since_version)
            schemas.check_input_types(schema, opset, inputs)
        operator = OPERATORS.get(node.operator)
        if operator is None or not attributes.keys() <= operator.keywords.keys():
            body = schemas.standard_body(node, opset, attributes, inputs)
            return self._call(body, inputs, attributes)
        keywords = {
            name: _Body(self, a.value, values) if isinstance(a.value, Graph) else a.value
            for name, a in attributes.items()
        }
        supplied = {
            "opset": opset,
            "output_count": len(node.outputs),
            "random": self.random,
            "padding_row": node.padding_row,
        }
        keywords |= {name: value for name, value in supplied.items() if name in operator.keywords}
        while node.domain and inputs and inputs[-1] is None:  # it may not know of those inputs
            inputs = inputs[:-1]
        if self.levels is not None:
            return self.levels.apply(node, operator, inputs, keywords)
        return operator(*inputs, **keywords)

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


def _subject(node: Node) -> str:
    return f"node {node.label} ({node.qualified_type})"


def _walk(
    graph: Graph,
    given: Mapping[str, Any],
    apply: Callable[[Node, Mapping[str, Any]], Sequence[Any]],
) -> list[Any]:
    values = {name: _stored(array) for name, array in graph.initializers.items()}
    values.update(given)
    steps = zip(graph.nodes, graph.released, strict=True)
    for node, released in progress.tracked(steps, len(graph.nodes), "running the nodes"):
        values.update(zip(node.outputs, apply(node, values), strict=False))
        for name in released:
            values.pop(name, None)
    return [values[name] for name in graph.outputs]


def _stored(array: NDArray) -> Any:
    return no_strings() if array is STRINGS else core.asarray(array)


class _Body:
    def __init__(self, frame: Frame, graph: Graph, values: Mapping[str, Any]) -> None:
        self._frame, self._graph = frame, graph
        self._captured = {name: values[name] for name in graph.captures}
        self.output_count, self.output_sizes = len(graph.outputs), graph.output_sizes
        self.has_vector_counter = graph.input_ranks[:1] == (1,)
        leaves = [x for x in tree.leaves(list(self._captured.values())) if x is not None]
        self.is_concrete = all(isinstance(x, core.Tensor) and x.value is not None for x in leaves)

    def __call__(self, *inputs: Any) -> list[Any]:
        names = self._graph.inputs
        if len(inputs) != len(names):
            raise FormatError(f"its subgraph takes {len(names)} inputs, but gets {len(inputs)}")
        return self._frame.run(self._graph, self._captured | dict(zip(names, inputs, strict=True)))
