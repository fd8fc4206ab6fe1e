"""What the library holds: each operator's signature, and what the rule files call."""

import functools
import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from irc import core, dtypes
from irc.core.graph import Graph
from irc.core.primitives.convert import wrap
from irc.core.scope import trace
from irc.errors import Error
from irc.ir import builtins
from irc.ir.nodes import Builtin, Class, Const, Prim
from irc.ir.scopes import Scopes, uses
from irc.mindir.reader import read
from irc.ops.base import Operator, operators
from irc.ops.cases import Case
from irc.ops.samples import samples_of
from irc.support import tree
from irc.support.rule_files import operator_of
from irc.transforms.optimize import optimize

_SPLIT_BEFORE_LOWERING = {"Real", "Imag", "Conj", "Complex", "ComplexAbs"}


@dataclass(frozen=True)
class Calls:
    """What one rule file names."""

    operators: frozenset[str]
    functions: frozenset[str]


def rule_calls(folder: Path) -> dict[str, Calls]:
    found = {}
    for path in sorted(folder.glob("*_bprop.mindir")):
        nodes = (node for graph in Scopes(read(path).entry).graphs for node in uses(graph))
        values = tree.leaves([node.value for node in nodes if isinstance(node, Const)])
        named = {v.name for v in values if isinstance(v, Prim | Class)} - builtins.TYPE_NAMES
        functions = {v.name for v in values if isinstance(v, Builtin)}
        applied = {name for name in functions if name.startswith("ops.")}
        named |= {name.removeprefix("ops.") for name in applied}
        name = operator_of(path.name)
        if "F.operator_vjp" in functions:
            named.add(name)
        found[name] = Calls(frozenset(named), frozenset(functions - applied))
    return found


def signature(cls: type[Operator]) -> str:
    def shown(name: str, default: Any) -> str:
        if default is inspect.Parameter.empty:
            return name
        return f"{name}={default if isinstance(default, np.dtype) else repr(default)}"

    attributes = ", ".join(shown(name, default) for name, default in cls.defaults.items())
    inputs = ", ".join(shown(name, p.default) for name, p in cls.inputs.parameters.items())
    return f"{cls.name}({attributes})({inputs})"


def family(cls: type[Operator]) -> str:
    return str(cls.function.__module__.removeprefix("irc.ops.").partition(".")[0])


def _traced(cls: type[Operator], sample: Case) -> Graph:
    """The operator's composition, one level deep, as a function of its floating arrays."""
    leaves, structure = tree.flatten(wrap(sample.arguments("float32")))
    floats = [k for k, x in enumerate(leaves) if core.is_array(x) and dtypes.is_inexact(x.dtype)]

    def body(*xs: Any) -> list[Any]:
        given = dict(zip(floats, xs, strict=True))
        args = tree.unflatten(structure, map(given.get, range(len(leaves)), leaves))
        results = tree.leaves(cls(**sample.attributes).expand(*args))
        return [core.asarray(y) for y in results if core.is_array(y)]

    return trace(body, [leaves[k] for k in floats])[0]


@functools.cache
def _sample_graphs(name: str) -> list[Graph]:
    return [_traced(operators()[name], sample) for sample in samples_of(name)]


def _equations(graph: Graph) -> list[Any]:
    inner = [v for e in graph.equations for v in tree.leaves(e.params) if isinstance(v, Graph)]
    return graph.equations + [equation for nested in inner for equation in _equations(nested)]


def parts(name: str) -> set[str]:
    """The operators and primitives that an operator's composition applies on its samples."""
    found = set()
    for equation in (e for graph in _sample_graphs(name) for e in _equations(graph)):
        callee = getattr(equation.params.get("callee"), "operator", equation.primitive)
        found.add(callee.name)
    return found - {name}


def lowers(name: str) -> bool:
    """Whether the operator has an ONNX form on all of its samples."""
    try:
        equations = [e for graph in _sample_graphs(name) for e in _equations(optimize(graph))]
    except Error:
        return False
    return all(
        e.primitive.lower
        or e.primitive.name in _SPLIT_BEFORE_LOWERING
        or any(isinstance(value, Graph) for value in tree.leaves(e.params))
        for e in equations
    )


def users(name: str, calls: dict[str, Calls]) -> dict[str, list[str]]:
    """Each rule that reaches an operator, with the operators on the way: none for a direct call."""
    import networkx as nx

    graph = nx.DiGraph()
    graph.add_node(name)
    for rule, called in calls.items():
        targets = [*called.operators, *called.functions]
        targets += [part for function in called.functions for part in _function_parts(function)]
        graph.add_edges_from((("rule", rule), target) for target in targets)
    graph.add_edges_from((op, part) for op in operators() for part in parts(op))
    paths = nx.shortest_path(graph, target=name)
    return {node[1]: path[1:-1] for node, path in paths.items() if isinstance(node, tuple)}


_SYNTAX = {
    **{"add": "Add", "sub": "Sub", "mul": "Mul", "div": "RealDiv", "pow": "Pow"},
    **{"negative": "Neg", "floordiv": "FloorDiv", "mod": "FloorMod", "matmul": "CoreMatMul"},
    **{"equal": "Equal", "less": "Less", "less_equal": "LessEqual", "F.where": "Select"},
    **{"F.abs": "Abs", "F.absolute": "Abs", "F.square": "Mul", "F.add": "Add", "F.real": "Real"},
    **{"F.imag": "Imag", "F.conj": "Conj", "F.stop_gradient": "StopGradient"},
}


def _function_parts(function: str) -> list[str]:
    """The operator that a function of the language or of `irc.functional` stands for, if one."""
    prefix, _, bare = function.rpartition(".")
    primitive = getattr(getattr(core, bare, None), "primitive", None)
    if prefix == "core" or (prefix == "F" and primitive):
        return [primitive.name if primitive else bare]
    return [_SYNTAX[function]] if function in _SYNTAX else []
