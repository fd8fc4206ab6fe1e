"""Runs the examples and the samples in irc, and gives a row of JSON for each."""

from collections import namedtuple
from collections.abc import Callable, Iterator, Sequence
from inspect import Parameter, Signature, isfunction
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from irc import core, dtypes
from irc.commands.vectors.encoding import encoded
from irc.commands.vectors.examples import DEFINED_PRIMITIVES, EXAMPLES, THEN
from irc.core.primitive import PRIMITIVES, with_weakness
from irc.core.primitives import fused
from irc.core.primitives.convert import public
from irc.definitions.core_table import CORE
from irc.errors import RaisedError
from irc.eval.interpreter import Interpreter
from irc.eval.values import UNBOUND
from irc.frontend.library import Call
from irc.ir.builtins import TYPE_NAMES
from irc.ir.nodes import Builtin, Class, Const, Graph, Module, Node
from irc.ops.base import find_operator
from irc.ops.cases import Case
from irc.ops.samples import samples_of
from irc.storage import load
from irc.support import tree
from irc.support.rule_files import rule_file

Row = dict[str, Any]


def _function(graph: Any, names: Sequence[str], defaults: dict[str, Any]) -> Callable[..., Any]:
    parameters, kind = [], Parameter.POSITIONAL_OR_KEYWORD
    for name in names:
        starred = {1: Parameter.VAR_POSITIONAL, 2: Parameter.VAR_KEYWORD}.get(name.count("*"))
        default = defaults.get(name, Parameter.empty)
        parameters.append(Parameter(name.lstrip("*"), starred or kind, default=default))
        kind = Parameter.KEYWORD_ONLY if starred else kind  # type: ignore[assignment]

    def call(*args: Any, **keywords: Any) -> Any:
        bound = Signature(parameters).bind(*args, **keywords)
        bound.apply_defaults()
        return graph(*bound.arguments.values())

    return call


def _as_definitions_have_them() -> dict[str, Any]:
    """The core functions that irc runs as Python, and so does not have in its interpreter."""
    primitives = {"core.Select": core.where, "core.Complex": core.make_complex}
    primitives |= {"core.Abs": core.absolute, "core.ComplexAbs": core.absolute}
    primitives |= {"core.Real": core.real, "core.Imag": core.imag, "core.Conj": core.conj}
    promoting = [
        f for f in [*vars(core).values(), *vars(fused).values()] if hasattr(f, "primitive")
    ]
    return {
        **{f"core.{f.primitive.name}": f for f in promoting if callable(f)},
        **primitives,
        "core.StopGradient": lambda x: core.stop_gradient(core.asarray(x)),
        "core.dtype": dtypes.as_dtype,
        "core.function": _function,
        "core.record": lambda name, fields, values: namedtuple(name, fields)(*values),
        "core.vjp": core.pullback,
        "core.with_weakness": with_weakness,
    }


def _node(graph: Graph, value: Any) -> Node:
    if not isinstance(value, Call):
        return Const(value)
    function, args = _node(graph, value.function), [_node(graph, arg) for arg in value.args]
    if not value.keywords:
        return graph.apply(function, *args)
    given = graph.apply(Builtin("MakeTuple"), *args)
    return graph.apply(Builtin("unpack_call"), function, given, value.keywords)


def core_rows(dtype: str) -> Iterator[Row]:
    builtins = _as_definitions_have_them()
    for name in sorted(CORE):
        for example in EXAMPLES[name]:
            function = Class(name) if name in TYPE_NAMES else Builtin(name)
            call = Call(function, example.arguments(dtype), example.attributes)
            if name in THEN:
                call = Call(call, THEN[name].inputs, THEN[name].attributes)
            yield {"name": name, "expression": encoded(call), **_outcome(name, call, builtins)}


def _outcome(name: str, call: Call, builtins: dict[str, Any]) -> Row:
    if name == "unbound":  # irc refuses it as a result
        return {"result": encoded(UNBOUND)}
    graph = Graph("example")
    graph.output = _node(graph, call)
    try:
        result = Interpreter(Module(graph), name, builtins).call()
    except RaisedError as error:
        return {"error": str(error).removeprefix(f"{name}: ")}
    is_primitive = name.removeprefix("core.") in PRIMITIVES
    return {"result": encoded(list(result) if is_primitive and type(result) is tuple else result)}


def _row(name: str, sample: Case, **values: Any) -> Row:
    attributes = {key: encoded(value) for key, value in sample.attributes.items()}
    return {"name": name, "attributes": attributes} | {k: encoded(v) for k, v in values.items()}


def _samples(name: str) -> list[Case]:
    """The operator's samples, but for those that hold a Python function, which no file can."""
    return [
        sample
        for sample in samples_of(name)
        if not any(map(isfunction, tree.leaves([sample.inputs, sample.attributes])))
    ]


def operator_rows(name: str, dtype: str) -> Iterator[Row]:
    cls = find_operator(name)
    for sample in _samples(name) if cls and not cls.is_random else ():
        inputs = sample.arguments(dtype)
        yield _row(name, sample, inputs=inputs, result=cls(**sample.attributes)(*inputs))  # type: ignore[misc]


def rule_rows(folder: Path, name: str, dtype: str) -> Iterator[Row]:
    """The rule on its operator's samples, or on its primitive's."""
    rule, cls = load(rule_file(folder, name)), find_operator(name)
    primitive = None if cls else PRIMITIVES.get(name)
    examples = EXAMPLES.get(f"core.{name}", DEFINED_PRIMITIVES.get(name, [])) if primitive else []
    for sample in [*_samples(name), *examples] if cls or primitive else ():
        inputs = sample.arguments(dtype)
        if cls:
            operator: Any = cls(**sample.attributes)
            out = operator(*inputs)
        elif primitive:
            operator = SimpleNamespace(**sample.attributes)
            out = public(primitive.__call__)(*inputs, **sample.attributes)
            out = tuple(out) if primitive.multiple else out
            inputs = (inputs,) if primitive.variadic else inputs
        dout = _cotangent(out)
        gradients = rule.bind(operator)(*inputs, out, dout)
        result = tuple(gradients) if isinstance(gradients, tuple | list) else (gradients,)
        yield _row(name, sample, inputs=inputs, out=out, dout=dout, result=result)


def _cotangent(out: Any) -> Any:
    rng = np.random.default_rng(1)

    def like(y: Any) -> Any:
        if isinstance(y, float):
            return rng.standard_normal()
        if not (core.is_array(y) and dtypes.is_inexact(y.dtype)):
            return core.zeros_like(y)
        real, imaginary = rng.standard_normal((2, *y.shape))
        return np.asarray(real + 1j * imaginary if dtypes.is_complex(y.dtype) else real, y.dtype)

    return tree.map_leaves(like, out)
