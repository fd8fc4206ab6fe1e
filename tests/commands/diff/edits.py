"""Edits of a file's messages: ones that mean nothing, and single ones that mean something."""

from irc.mindir.mind_ir_pb2 import AttributeProto, ModelProto
from tests.mindir.samples import graphs_of


def disguised(data, rng):
    """Every name renumbered, scope labels added, and all tables and node lists shuffled."""
    model = ModelProto.FromString(data)
    graphs = graphs_of(model)
    numbers = iter(rng.sample(range(10**6), 10**4))
    names = {entry.name: f"{entry.op_type}:{next(numbers)}" for entry in model.primitives}
    for graph in graphs:
        prefix = names[graph.name] = f"graph.{next(numbers)}"
        for item in [*graph.input, *graph.parameter]:
            own = item.name.rpartition(":")[2]
            is_interface = graph is graphs[0] and (not graph.bprop_hash or own.endswith("self"))
            names[item.name] = f"{prefix}:{own if is_interface else f'para{next(numbers)}'}"
        names.update({node.output[0]: f"{prefix}:{next(numbers)}" for node in graph.node})
    for graph in graphs:
        for item in [graph, *graph.input, *graph.parameter, *graph.output, *graph.node]:
            item.name = names[item.name]
        for node in graph.node:
            node.input[:] = [names[name] for name in node.input]
            node.output[0], node.domain = node.name, f"Default/op{next(numbers)}"
            if (callee := node.op_type.removeprefix("REF::")) in names:
                node.op_type = f"REF::{names[callee]}"
    for entry in model.primitives:
        entry.name = names[entry.name]
    tables = [model.functions, model.primitives, model.graph.parameter]
    for table in [*(e.attribute for e in model.primitives), *(g.node for g in graphs), *tables]:
        table.sort(key=lambda _: rng.random())
    return model.SerializeToString()


def _live_nodes(model):
    nodes = {node.output[0]: node for graph in graphs_of(model) for node in graph.node}
    outputs = {graph.name: graph.output[0].name for graph in graphs_of(model)}
    pending, seen = [model.graph.name], {}
    while pending:
        if (name := pending.pop()) not in seen:
            seen[name] = nodes.get(name)
            pending += [outputs[name]] if name in outputs else []
            if name in nodes:
                pending += [*nodes[name].input, nodes[name].op_type.removeprefix("REF::")]
    return [node for node in seen.values() if node is not None]


def _change_value(value):
    if value.values:
        return _change_value(value.values[0])
    for field in ("i", "f", "d", "s", "ints", "floats", "doubles", "strings"):
        item = getattr(value, field)
        is_plural = len(field) > 1
        if item if is_plural else value.HasField(field):
            old = item[0] if is_plural else item
            new = old + b"x" if isinstance(old, bytes) else -old - 1
            new = 1 - old if value.type == AttributeProto.BOOL or new == old else new
            item.__setitem__(0, new) if is_plural else setattr(value, field, new)
            return True
    return False


def mutated(data, kind, rng):
    """The file with one live thing of that kind changed, or None if it has no such thing."""
    model = ModelProto.FromString(data)
    nodes = _live_nodes(model)
    rng.shuffle(nodes)
    table = {f"REF::{entry.name}": entry for entry in model.primitives}
    inputs = {info.name for graph in graphs_of(model) for info in graph.input}
    kinds = {n.output[0]: (n.op_type, str(n.attribute[:1]) * (not n.input)) for n in nodes}
    for node in nodes:
        entry = table.get(node.op_type)
        is_switch = entry is not None and entry.op_type.endswith("Switch")
        if kind == "branches" and is_switch:
            node.input[1], node.input[2] = node.input[2], node.input[1]
        elif kind == "arguments" and len(node.input) > 1 and not is_switch:
            a, b = rng.sample(range(len(node.input)), 2)
            first, second = node.input[a], node.input[b]
            if kinds.get(first, first) == kinds.get(second, second) or {first, second} - {
                *kinds,
                *inputs,
            }:
                continue  # the two may well mean the same
            node.input[a], node.input[b] = second, first
        elif kind == "constant" and node.op_type == "Constant":
            if not _change_value(node.attribute[0]):
                continue
        elif kind == "attribute" and entry is not None:
            hints = ("input_names", "output_names", "side_effect_propagate", "constexpr")
            if not any(_change_value(a) for a in entry.attribute if not a.name.startswith(hints)):
                continue
        elif kind == "table entry" and entry is not None:
            entry.op_type += "V9"
        elif kind == "operator" and node.op_type.startswith(("REF::Class", "REF::Meta")):
            node.op_type += "V9"
        else:
            continue
        return model.SerializeToString()
    return None
