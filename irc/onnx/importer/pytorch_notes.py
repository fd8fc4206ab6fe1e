"""What PyTorch's dynamo exporter records in a model's metadata."""

import re

import onnx

_EMBEDDING = re.compile(r"aten\.embedding\.default\]\(args = \(%[^,]+, %[^,)]+(?:, (-?\d+))?")
_PADDING_KEYWORD = re.compile(r"padding_idx'?: (-?\d+)")


def recorded_origins(model: onnx.ModelProto) -> dict[str, frozenset[str]]:
    """The parameters that a tensor is, or was folded from. It is empty for any other tensor."""
    notes = {note.key: str(note.value) for note in model.graph.metadata_props}
    signature = notes.get("pkg.torch.export.ExportedProgram.graph_signature", "")
    parameters = frozenset(re.findall(r"PARAMETER target='([^']*)'", signature))
    origins = {}
    for value in [*model.graph.value_info, *model.graph.input]:
        for note in value.metadata_props:
            if note.key == "pkg.torch.export.graph_signature.InputSpec.kind":
                origins[value.name] = frozenset([value.name] if note.value == "PARAMETER" else [])
            elif note.key == "pkg.onnxscript.optimizer.folded_from" and parameters:
                origins[value.name] = parameters & set(re.findall(r"'([^']*)'", str(note.value)))
    return origins


def padding_row(gather: onnx.NodeProto) -> int | None:
    """The `padding_idx` of the embedding that a Gather was made from."""
    for note in gather.metadata_props:
        if note.key == "pkg.torch.onnx.fx_node" and (call := _EMBEDDING.search(str(note.value))):
            keyword = _PADDING_KEYWORD.search(str(note.value))
            row = int(call[1] or (keyword[1] if keyword else -1))
            return row if row >= 0 else None
    return None
