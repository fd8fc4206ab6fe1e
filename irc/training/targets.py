"""Choosing what a model is differentiated with respect to."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from irc import dtypes
from irc.core.spec import Spec
from irc.errors import ArgumentError, did_you_mean
from irc.runtime.model import Model
from irc.training.options import Options

Names = Callable[[], Collection[str]]
Readers = Mapping[str, Sequence[str]]  # for a weight, the names of the nodes that read it
_EXPORTERS_NAME = re.compile(r"onnx::\w+|_?val_\d+")


def matching(
    pattern: str,
    groups: Iterable[Collection[str]],
    option: str,
    what: str,
    readers: Readers | None = None,
) -> list[str]:
    """The name itself, or else the pattern's matches in the first group that has any.

    Exporters rename weights, and keep the module's path in the name of the node. So with `readers`,
    a weight that has an exporter's name also matches by its nodes, and any does if no other would.
    """

    def by_reader(name: str) -> bool:
        return any(_matches_node(node, pattern) for node in (readers or {}).get(name, ()))

    seen: list[str] = []
    for group in groups:
        if pattern in group:
            return [pattern]
        found = [
            name
            for name in group
            if fnmatchcase(name, pattern) or (_EXPORTERS_NAME.match(name) and by_reader(name))
        ]
        if found := found or list(filter(by_reader, group)):
            return found
        seen += group
    hint = did_you_mean(pattern, seen) or _renamed(seen, readers or {})
    raise ArgumentError(f"{option} {pattern!r} matches no {what}{hint}")


def _matches_node(node: str, pattern: str) -> bool:
    """A node /encoder/layer.0/query/MatMul is also encoder.layer.0.query.MatMul."""
    return fnmatchcase(node, pattern) or fnmatchcase(node.strip("/").replace("/", "."), pattern)


def _renamed(names: Iterable[str], readers: Readers) -> str:
    if not (name := next(filter(_EXPORTERS_NAME.match, names), None)):
        return ""
    node = f", which belongs to {readers[name][0]!r}" if readers.get(name) else ""
    return (
        f". The exporter renamed weights, as in {name!r}{node}. Match those names, or export with "
        "do_constant_folding=False (optimize=False under dynamo) to keep the originals"
    )


def choose_targets(
    model: Model,
    inputs: Mapping[str, Spec],
    options: Options,
    inner_names: Names,
    added: Sequence[str],
) -> list[str]:
    """A pattern means weights and inputs if it can, so `conv1.*` takes no running statistics.

    The weights that other options have `added` train in any case, unless they are frozen.
    """
    floats = [name for name, spec in inputs.items() if dtypes.is_inexact(spec.dtype)]
    stored = [
        k for k, v in {**model.weights, **model.constants}.items() if dtypes.is_inexact(v.dtype)
    ]

    def groups() -> Iterable[Collection[str]]:
        yield from ([*model.trainable, *added, *floats], stored)
        yield inner_names()

    for pattern in options.wrt:
        if pattern in inputs and pattern not in floats:
            dtype = inputs[pattern].dtype
            raise ArgumentError(f"the input {pattern!r} is {dtype}, so it has no gradient")
    what = "float weight, input or inner tensor"
    readers = model.readers if options.wrt or options.freeze else {}
    named = [k for p in options.wrt for k in matching(p, groups(), "--wrt", what, readers)]
    chosen = list(dict.fromkeys([*(named if named or options.lora else model.trainable), *added]))
    known = [[*chosen, *stored]]
    frozen = {k for p in options.freeze for k in matching(p, known, "--freeze", "target", readers)}
    if not chosen:
        raise ArgumentError("it has no trainable weights; name an input or a tensor with --wrt")
    if frozen.issuperset(chosen):
        raise ArgumentError("--freeze leaves no target")
    return [name for name in chosen if name not in frozen]
