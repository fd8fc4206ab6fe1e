"""What the onnx package knows of an operator: its signature, and for some a body of other ones."""

from collections.abc import Sequence, Set
from functools import cache
from typing import Any

import onnx
from onnx import defs, helper, numpy_helper, shape_inference

from irc.core import Tensor
from irc.errors import ArgumentError, UnsupportedError
from irc.onnx.importer.graph import Attribute, Function, Node
from irc.onnx.importer.reader import read_attribute, read_function
from irc.onnx.importer.tensors import TYPE_CODES, TensorReader, type_name

_OPTION = defs.OpSchema.FormalParameterOption
_LITERALS = (int, float, str, tuple)


@cache
def schema_for(op_type: str, opset: int) -> defs.OpSchema | None:
    """An operator that is used before its first opset, as onnxruntime does, has that meaning."""
    for version in range(opset, defs.onnx_opset_version() + 1 if opset else 0):
        if defs.has(op_type, version, ""):
            return defs.get_schema(op_type, version, "")
    return None


def has_body(schema: Any) -> bool:
    return bool(schema.has_function or schema.has_context_dependent_function)


@cache
def _formals(
    schema: defs.OpSchema,
) -> tuple[Sequence[defs.OpSchema.FormalParameter], dict[str, defs.OpSchema.Attribute]]:
    """A schema copies these each time they are read."""
    return schema.inputs, schema.attributes


def signature_fault(node: Node, schema: Any) -> str | None:
    """What is wrong with the node's numbers of inputs and outputs, or with its attributes."""
    for word, count, least, most in (
        ("inputs", len(node.inputs), schema.min_input, schema.max_input),
        ("outputs", len(node.outputs), schema.min_output, schema.max_output),
    ):
        if not least <= count <= most:
            limit = f"at least {least}" if count < least else f"at most {most}"
            return f"it has {count} {word}, but takes {limit}"
    formals, declared = _formals(schema)
    for name, formal in zip(node.inputs, formals, strict=False):
        if not name and formal.option != _OPTION.Optional:
            return f"its input {formal.name} is missing"
    for name, attribute in node.attributes.items():
        if name not in declared:
            return f"it has an unknown attribute {name!r}"
        kind: Any = declared[name].type  # the package's stubs do not say that it is an enum
        if attribute.kind != int(kind):
            return f"its attribute {name} must be of the type {kind.name}"
    missing = [name for name, a in declared.items() if a.required and name not in node.attributes]
    return f"its attribute {missing[0]} is missing" if missing else None


@cache
def _input_types(op_type: str, opset: int) -> list[tuple[str, str | None, Set[str]]]:
    """For each formal input: its name, its type variable if it has one type, and what it allows."""
    schema = defs.get_schema(op_type, opset, "")
    # A formal's own `types` cannot be read in onnx 1.20.
    allowed = {c.type_param_str: frozenset(c.allowed_type_strs) for c in schema.type_constraints}
    return [
        (f.name, f.type_str if f.is_homogeneous else None, allowed.get(f.type_str, {f.type_str}))
        for f in schema.inputs
    ]


@cache
def _tensor_type(dtype: Any) -> str:
    return f"tensor({type_name(TYPE_CODES[dtype])})"


def check_input_types(schema: defs.OpSchema, opset: int, inputs: Sequence[Any]) -> None:
    """ONNX never promotes, so inputs of mixed types are a fault that the core would hide."""
    formals, bound = _input_types(schema.name, schema.since_version), dict[str, Any]()
    for position, x in enumerate(inputs):
        if isinstance(x, Tensor):
            name, variable, allowed = formals[min(position, len(formals) - 1)]
            if _tensor_type(x.dtype) not in allowed:
                raise ArgumentError(f"its input {name} may not be {x.dtype} in opset {opset}")
            if variable and bound.setdefault(variable, x.dtype) != x.dtype:
                raise ArgumentError(f"its inputs mix {bound[variable]} and {x.dtype}")


def standard_body(
    node: Node, opset: int, attributes: dict[str, Attribute], inputs: Sequence[Any]
) -> Function:
    """The function by which the standard defines the node's operator, for these inputs."""
    schema: Any = schema_for(node.op_type, opset)
    opset = max(opset, schema.since_version)
    if not all(isinstance(a.value, _LITERALS) for a in attributes.values()):
        raise UnsupportedError("graph and tensor attributes are not supported on this operator")
    if schema.has_context_dependent_function:
        call = _message(node, attributes)
        version = _nearest(schema.context_dependent_function_opset_versions, opset)
        data = schema.get_context_dependent_function_with_opset_version(
            version, call.SerializeToString(), [_type_proto(x).SerializeToString() for x in inputs]
        )
    else:
        data = schema.get_function_with_opset_version(
            _nearest(schema.function_opset_versions, opset)
        )
    proto, tensors = onnx.FunctionProto.FromString(data), TensorReader(None)
    if not proto.node:
        raise UnsupportedError("the standard defines no body for these inputs and attributes")
    del proto.output[len(node.outputs) :]  # a body defines only the outputs that are asked for
    function = read_function(proto, opset, tensors)
    for name, declared in schema.attributes.items():
        if declared.default_value.type:
            function.defaults[name] = read_attribute(declared.default_value, tensors)
    return function


def _message(node: Node, attributes: dict[str, Attribute]) -> onnx.NodeProto:
    message = helper.make_node(node.op_type, node.inputs, node.outputs)
    message.attribute.extend(
        helper.make_attribute(name, a.value, attr_type=a.kind) for name, a in attributes.items()
    )
    return message


def inference_fault(
    node: Node, opset: int, attributes: dict[str, Attribute], inputs: Sequence[Any]
) -> str | None:
    """What ONNX's own shape inference finds wrong with a standard node on these inputs."""
    schema = None if node.domain else schema_for(node.op_type, opset)
    if schema is None or not all(isinstance(a.value, _LITERALS) for a in attributes.values()):
        return None
    named = {name: x for name, x in zip(node.inputs, inputs, strict=True) if name}
    small = {
        name: numpy_helper.from_array(x.value)
        for name, x in named.items()
        if isinstance(x, Tensor) and x.value is not None and x.value.size <= 64
    }
    types = {name: _type_proto(x) for name, x in named.items()}
    try:
        shape_inference.infer_node_outputs(schema, _message(node, attributes), types, small)
    except (shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        return " ".join(str(error).rpartition("] ")[2].split())
    return None


def _nearest(versions: Sequence[int], opset: int) -> int:
    return max((version for version in versions if version <= opset), default=min(versions))


def _type_proto(x: Any) -> onnx.TypeProto:
    if not isinstance(x, Tensor):
        return onnx.TypeProto()
    shape = [size if isinstance(size, int) else None for size in x.shape]
    return helper.make_tensor_type_proto(TYPE_CODES[x.dtype], shape)
