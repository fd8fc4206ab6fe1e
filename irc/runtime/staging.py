"""Tracing any callable on example arguments into a `Staged` program."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from irc import dims
from irc.core import asarray, is_array, user_code
from irc.core.graph import Graph, placeholder
from irc.core.scope import Scope
from irc.core.spec import Spec
from irc.core.staged import Staged
from irc.core.tensor import Tensor
from irc.errors import ArgumentError, UnsupportedError
from irc.nn import random
from irc.runtime.captured_weights import CapturedWeights, capturing
from irc.support import tree

__all__ = ["Staged", "stage"]


def stage(
    f: Callable[..., Any], examples: Sequence[Any] = (), *, keep_weights: bool = False
) -> Staged:
    """Each array or Spec among the examples becomes an input, each array in the result an output.

    A model needs no examples: it is staged on its declared inputs, under its own names. With
    `keep_weights`, the weights of the models that a function calls stay named weights too.
    """
    if not callable(f):
        raise ArgumentError(f"expected a function, an operator or a Program, got {f!r:.60}")
    if not examples and all(hasattr(f, name) for name in ("inputs", "weights", "apply")):
        return _stage_model(f)
    named: dict[str, dims.Dim] = {}
    found, structure = tree.flatten(tuple(examples))
    given = [_input(x, named) if _is_input(x) else x for x in found]
    inputs = [x for x, example in zip(given, found, strict=True) if _is_input(example)]
    names = _input_names(f, examples)
    captured = CapturedWeights() if keep_weights else None
    with Scope(detached=True) as scope, random.anew(detached=True), capturing(captured):
        results, shape = tree.flatten(user_code.call(f, *tree.unflatten(structure, given)))
    fixed = {k: x for k, x in enumerate(results) if not is_array(x) and type(x) is not dims.Dim}
    outputs = [asarray(x) for k, x in enumerate(results) if k not in fixed]
    output_names = [f"output_{k}" for k in range(len(outputs))]
    if len({*names, *output_names}) < len(names) + len(outputs):
        names = [f"input_{k}" for k in range(len(inputs))]
    weights = captured.named([*names, *output_names]) if captured else {}
    graph = _closed([*inputs, *(x for _, x in weights.values())], outputs, scope)
    values = {name: value for name, (value, _) in weights.items()}
    return Staged(graph, names, output_names, values, structure=shape, fixed=fixed)


def _is_input(example: Any) -> bool:
    return isinstance(example, Spec) or is_array(example)


def _input(example: Any, named: dict[str, dims.Dim]) -> Tensor:
    if not isinstance(example, Spec):
        like = asarray(example)
        example = Spec(like.dtype, [n if isinstance(n, int) else None for n in like.shape])
    return placeholder(example.to_type(named))


def _closed(inputs: list[Tensor], outputs: list[Tensor], scope: Scope) -> Graph:
    graph, captures = scope.close(inputs, outputs)
    if captures:
        raise UnsupportedError(
            f"the function reads a {captures[0].describe()} array that another transform is "
            "tracing; pass it as an argument"
        )
    return graph


def _input_names(f: Callable[..., Any], examples: Sequence[Any]) -> list[str]:
    """A parameter's name, with the path to each array inside it; else `input_K`."""
    try:
        declared = list(inspect.signature(f).parameters.values())
    except (TypeError, ValueError):
        declared = []
    roots = [p.name for p in declared if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    paths = [
        path if position < len(roots) else None
        for position, example in enumerate(examples)
        for path in _paths(example, roots[position] if position < len(roots) else "")
    ]
    return [path or f"input_{k}" for k, path in enumerate(paths)]


def _paths(value: Any, path: str) -> Iterator[str]:
    value = tree.attributes_of(value) if tree.is_registered(value) else value
    if isinstance(value, tuple | list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths(item, f"{path}.{key}")
    elif _is_input(value):
        yield path


def _stage_model(model: Any) -> Staged:
    if (staged := model.as_staged()) is not None:
        return staged
    if model.any_rank:
        raise ArgumentError(
            f"{model.name}: the input {min(model.any_rank)!r} declares no shape; give an example"
        )
    named: dict[str, dims.Dim] = {}
    inputs = {name: _input(spec, named) for name, spec in model.inputs.items()}
    values = {name: np.asarray(value) for name, value in model.weights.items()}
    weights = {name: _input(value, named) for name, value in values.items()}
    with Scope(detached=True) as scope, random.anew(detached=True):
        results = tree.leaves(model.apply(inputs, weights))
    graph = _closed([*inputs.values(), *weights.values()], list(map(asarray, results)), scope)
    staged = Staged(graph, list(inputs), list(model.output_names), values)
    return replace(staged, optional=model.optional_inputs.keys(), metadata=model.metadata)
