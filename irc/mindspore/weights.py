"""What a MindIR file does not say of its weights: which are trained, and how the others move."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from irc import core, dtypes
from irc.errors import UnsupportedError
from irc.ir.nodes import Apply, Builtin, Const, Graph, Host, Module, Node, Prim, Weight
from irc.ir.scopes import Scopes, builtin_of, uses
from irc.mindspore.enums import decoded

_STATISTICS = ("moving_mean", "moving_variance", "running_mean", "running_var")
_SETTINGS = ("is_training", "epsilon", "momentum", "format")


def _statistics(node: Apply) -> list[Node]:
    """The mean and variance that a normalization keeps."""
    prim = node.callee.value if isinstance(node.callee, Const) else None
    if not isinstance(prim, Prim) or prim.name not in ("BatchNorm", "InstanceNorm"):
        return []
    return [
        arg.args[0] if isinstance(arg, Apply) and builtin_of(arg) == "Load" else arg
        for arg in node.args[3:5]
    ]


def classify(module: Module) -> tuple[list[str], dict[str, str]]:
    """The trainable weights, and the kind of each other float weight."""
    graphs = Scopes(module.entry).graphs
    used = {node for graph in graphs for node in uses(graph)}
    statistics = {w for graph in graphs for node in graph.nodes for w in _statistics(node)}
    trainable, fixed = [], {}
    for weight in (w for w in module.weights if dtypes.is_inexact(w.value.dtype)):
        if weight in statistics or weight.name.endswith(_STATISTICS):
            fixed[weight.name] = "running statistics"
        elif weight in used:
            trainable.append(weight.name)
        else:
            fixed[weight.name] = "unused weights"
    return trainable, fixed


def _moved(x: Any, old: Any, momentum: float, data_format: Any, *, is_variance: bool) -> Any:
    channel = x.ndim - 1 if decoded("data_format", data_format) == "NHWC" else 1
    axes = [k for k in range(x.ndim) if k != channel]
    seen = core.reduce_mean(core.widen(x), axes, keepdims=True)
    if is_variance:
        count = math.prod(x.shape[k] for k in axes)
        seen = core.reduce_sum(core.square(x - seen), axes) / core.maximum(count - 1, 1)
    return core.cast(old + momentum * (core.reshape(seen, old.shape) - old), old.dtype)


def set_training(entry: Graph) -> bool:
    """Set each BatchNorm to train, and say whether anything in the graph now does."""
    scopes, trains = Scopes(entry), False
    for graph in scopes.graphs:
        for node in scopes.schedule(graph):
            prim = node.callee.value if isinstance(node.callee, Const) else None
            if not isinstance(prim, Prim):
                continue
            trains = trains or prim.name.startswith(("BatchNorm", "Dropout"))
            if not prim.name.startswith("BatchNorm"):
                continue
            if prim.name != "BatchNorm" or graph is not entry:
                raise UnsupportedError(f"the statistics of {node.name} cannot be tracked")
            if any(isinstance(arg, Const) and arg.value is False for arg in node.args[5:6]):
                node.args = (*node.args[:5], Const(True), *node.args[6:])
            node.callee = Const(replace(prim, attributes=prim.attributes | {"is_training": True}))
    return trains


def expose_updates(entry: Graph) -> dict[str, str]:
    """Add nodes for the statistics that a training BatchNorm moves in place, and name them."""
    names = {}
    for node in Scopes(entry).schedule(entry):
        statistics = _statistics(node)
        prim: Any = node.callee.value if isinstance(node.callee, Const) else None
        if not statistics or prim.name != "BatchNorm":
            continue
        trailing = (arg.value for arg in node.args[5:] if isinstance(arg, Const))
        settings = prim.attributes | dict(zip(_SETTINGS, trailing, strict=False))
        for is_variance, weight in enumerate(statistics if settings.get("is_training") else ()):
            if isinstance(weight, Weight):
                update = Host(partial(_moved, is_variance=bool(is_variance)))
                rest = settings.get("momentum", 0.1), settings.get("format", "NCHW")
                moved = entry.apply(update, node.args[0], weight, *rest)
                moved.name = names[weight.name] = f"{weight.name}:next"
                entry.output = entry.apply(Builtin("Depend"), entry.output, moved)
    return names
