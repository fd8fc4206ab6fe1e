"""What a file holds, at a glance. Nothing here needs to know what an operator does."""

import json
from collections import Counter
from typing import Any

from irc.ir.nodes import Apply, Builtin, Class, Const, Module, Node, Prim
from irc.ir.order import Order
from irc.ir.text.forms import builtin_name
from irc.ir.text.syntax import array_type_text, printable, type_text

_PLUMBING = frozenset(["MakeTuple", "TupleGetItem", "Load", "UpdateState", "Depend", "Partial"])


def summarize(module: Module) -> dict[str, Any]:
    order = Order(module.entry)
    nodes = [node for graph in order.graphs for node in order.nodes[graph]]
    counts = Counter(filter(None, map(_operator_name, nodes)))
    return {
        "kind": "rule" if module.is_rule else "model",
        "operator": module.operator,
        "producer": f"{module.producer} {module.producer_version}".strip(),
        "metadata": module.metadata,
        "inputs": [
            {"name": param.name, "type": None if param.type is None else type_text(param.type)}
            for param in module.entry.params
        ],
        "outputs": _outputs(module),
        "graphs": len(order.graphs),
        "nodes": len(nodes),
        "operators": dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))),
        "weights": [
            {
                "name": weight.name,
                "type": array_type_text(weight.value),
                "elements": weight.value.size,
                "bytes": weight.value.nbytes,
            }
            for weight in module.weights
        ],
    }


def _operator_name(node: Apply) -> str | None:
    callee = node.args[0] if builtin_name(node) == "unpack_call" else node.callee
    match callee:
        case Const(Builtin(name) | Prim(name) | Class(name)) if name not in _PLUMBING:
            return name.removeprefix("onnx.")
    return None


def _outputs(module: Module) -> list[dict[str, Any]]:
    if module.declared_outputs:
        return [
            {"name": name or f"output_{position}", "type": declared and type_text(declared)}
            for position, (name, declared) in enumerate(module.declared_outputs)
        ]
    result: Node = module.entry.output
    while isinstance(result, Apply) and builtin_name(result) == "Depend":
        result = result.args[0]
    count = (
        len(result.args) if isinstance(result, Apply) and builtin_name(result) == "MakeTuple" else 1
    )
    return [{"name": f"output_{position}", "type": None} for position in range(count)]


def summary_json(module: Module) -> str:
    return json.dumps(summarize(module), indent=2) + "\n"


def summary_text(module: Module) -> str:
    facts = summarize(module)
    weights = facts["weights"]
    elements, size = (sum(weight[key] for weight in weights) for key in ("elements", "bytes"))
    head = [
        ("kind", facts["kind"] + (f" for {module.operator}" if module.operator else "")),
        ("producer", facts["producer"] or "unknown"),
        *sorted(module.metadata.items()),
        ("graphs", str(facts["graphs"])),
        ("nodes", str(facts["nodes"])),
    ]
    sections: dict[str, list[Any]] = {
        "inputs": [(item["name"], item["type"] or "") for item in facts["inputs"]],
        "outputs": [(item["name"], item["type"] or "") for item in facts["outputs"]],
        "operators": [(name, str(count)) for name, count in facts["operators"].items()],
        f"weights: {len(weights):,} with {elements:,} values, {_size(size)}": [
            (weight["name"], weight["type"], _size(weight["bytes"])) for weight in weights
        ],
    }
    lines = _table(head, "")
    for title, rows in sections.items():
        lines += ["", title, *_table(rows, "  ")] if rows else []
    return "\n".join(lines) + "\n"


def _table(rows: list[Any], indent: str) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 60) for column in zip(*cells, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells]


def _size(count: int) -> str:
    for power, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if count >= 2**power:
            return f"{count / 2**power:.1f} {unit}"
    return f"{count} B"
