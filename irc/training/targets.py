"""Choosing what a model is differentiated with respect to."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from irc import dtypes
from irc.core.spec import Spec
from irc.errors import ArgumentError, did_you_mean
from irc.runtime.model import Model

Names = Callable[[], Collection[str]]


def matching(pattern: str, groups: Iterable[Collection[str]], option: str, what: str) -> list[str]:
    """The name itself, or else the pattern's matches in the first group that has any."""
    seen: list[str] = []
    for group in groups:
        found = [pattern] if pattern in group else [n for n in group if fnmatchcase(n, pattern)]
        if found:
            return found
        seen += group
    raise ArgumentError(f"{option} {pattern!r} matches no {what}{did_you_mean(pattern, seen)}")


def choose_targets(
    model: Model,
    inputs: Mapping[str, Spec],
    wrt: Sequence[str],
    freeze: Sequence[str],
    inner_names: Names,
) -> list[str]:
    """A pattern means weights and inputs if it can, so `conv1.*` takes no running statistics."""
    floats = [name for name, spec in inputs.items() if dtypes.is_inexact(spec.dtype)]
    stored = [
        k for k, v in {**model.weights, **model.constants}.items() if dtypes.is_inexact(v.dtype)
    ]

    def groups() -> Iterable[Collection[str]]:
        yield from ([*model.trainable, *floats], stored)
        yield inner_names()

    for pattern in wrt:
        if pattern in inputs and pattern not in floats:
            dtype = inputs[pattern].dtype
            raise ArgumentError(f"the input {pattern!r} is {dtype}, so it has no gradient")
    what = "float weight, input or inner tensor"
    named = [name for pattern in wrt for name in matching(pattern, groups(), "--wrt", what)]
    chosen = list(dict.fromkeys(named if wrt else model.trainable))
    known = [[*chosen, *stored]]
    frozen = {name for pattern in freeze for name in matching(pattern, known, "--freeze", "target")}
    if not chosen:
        raise ArgumentError("it has no trainable weights; name an input or a tensor with --wrt")
    if frozen.issuperset(chosen):
        raise ArgumentError("--freeze leaves no target")
    return [name for name in chosen if name not in frozen]
