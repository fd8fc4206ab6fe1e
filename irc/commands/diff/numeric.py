"""Run two versions of a rule on the same inputs, to tell a refactoring from a change of behaviour.

Each of the operator's samples runs in float64, in float32, and rounded to whole numbers, which puts
it on the zeros and ties where rules are most often edited. Agreement is evidence and not proof.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from irc import dtypes
from irc.commands.diff.outcome import Verdict
from irc.errors import Error
from irc.ir.nodes import Module
from irc.ops.base import operators
from irc.ops.cases import Case, case, normal, positive
from irc.ops.samples import samples_of
from irc.runtime.program import Rule
from irc.support import tree

_TOLERANCES = {"float64": 1e-9, "float32": 1e-3}


class _Trial(NamedTuple):
    operator: Any  # None when irc does not have it
    arguments: tuple[Any, ...]
    tolerance: float


def compare_results(old: Module, new: Module) -> Verdict:
    if not (old.is_rule and new.is_rule):
        return Verdict("unknown", "not run: only rules have samples")
    rules = Rule(old, "the old rule"), Rule(new, "the new rule")
    is_known = new.operator in operators()
    caveat = "" if is_known else "; `out` is random, because irc does not have the operator"
    agreed, failure = 0, "the operator accepts no sample"
    with np.errstate(all="ignore"):
        for trial in _trials(new):
            before, after = (_run(rule, trial) for rule in rules)
            if isinstance(before, Error) and isinstance(after, Error):
                failure = str(after)
            elif (difference := _difference(before, after, trial.tolerance)) is None:
                agreed += 1
            else:
                details = [*_inputs(trial, rules[1].parameters), *difference[1:]]
                return Verdict("differ", f"results differ: {difference[0]}{caveat}", details)
    if not agreed:
        return Verdict("unknown", f"neither version runs: {failure}")
    return Verdict("agree", f"results agree on {agreed} sample inputs{caveat}")


def _trials(module: Module) -> Iterator[_Trial]:
    cls = operators().get(module.operator or "")
    count = len(module.entry.params) - module.takes_self - 2
    guessed = [case(*[draw] * count) for draw in (normal(2, 3), positive(3, 3))]
    samples: list[Case] = (samples_of(cls.name) if cls else []) or guessed
    rng = np.random.default_rng(0)
    for dtype, is_rounded in (("float64", False), ("float32", False), ("float64", True)):
        for sample in samples:
            inputs = sample.arguments(dtype)
            if is_rounded:
                inputs = tree.map_leaves(lambda x: _rounded(x) if _is_inexact(x) else x, inputs)
            try:
                op = cls(**sample.attributes) if cls else None
                out = op(*inputs) if op else _random_like(inputs[0] if inputs else 0.0, rng)
            except Error:
                continue
            dout = tree.map_leaves(lambda y: _random_like(y, rng), out)
            yield _Trial(op, (*inputs, out, dout), _TOLERANCES[dtype])


def _is_inexact(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and dtypes.is_inexact(value.dtype)


def _rounded(value: Any) -> Any:
    return np.asarray(np.round(value) + 0.0)  # adding 0.0 turns -0.0 into 0.0


def _random_like(value: Any, rng: np.random.Generator) -> Any:
    if not _is_inexact(value):
        return rng.standard_normal() if isinstance(value, float) else value
    real, imaginary = rng.standard_normal((2, *value.shape))
    return np.asarray(
        real + 1j * imaginary if dtypes.is_complex(value.dtype) else real, value.dtype
    )


def _run(rule: Rule, trial: _Trial) -> Any:
    try:
        return (rule if trial.operator is None else rule.bind(trial.operator))(*trial.arguments)
    except Error as error:
        return error


def _difference(old: Any, new: Any, tolerance: float) -> list[str] | None:
    """What differs, then lines that show it."""
    for result in (old, new):
        if isinstance(result, Error):
            return ["only one version runs", str(result)]
    olds, news = tree.leaves(old), tree.leaves(new)
    if len(olds) != len(news):
        return [f"there are {len(news)} gradients, not {len(olds)}"]
    for position, pair in enumerate(zip(olds, news, strict=True)):
        if not _agree(*pair, tolerance):
            return [f"gradient {position}", *_shown("old", pair[0]), *_shown("new", pair[1])]
    return None


def _agree(old: Any, new: Any, tolerance: float) -> bool:
    a, b = (np.asarray(0 if side is None else side) for side in (old, new))
    if dtypes.kind(a.dtype) not in "biufc" or dtypes.kind(b.dtype) not in "biufc":
        return repr(old) == repr(new)
    if not a.any() and not b.any() and not (hasattr(old, "shape") and hasattr(new, "shape")):
        return True  # None and a plain 0 both say that there is no gradient
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return False
    scale = np.abs(a[np.isfinite(a)].astype(complex)).max(initial=0)
    noise = tolerance * max(scale, 1e-3)  # what cancellation leaves where the answer is near zero
    return bool(np.allclose(a, b, rtol=tolerance, atol=noise, equal_nan=True))


def _inputs(trial: _Trial, names: list[str]) -> Iterator[str]:
    if trial.operator is not None:
        yield f"on {trial.operator!r}"
    labels = [*names[: len(trial.arguments) - 2], "out", "dout"]
    for label, value in zip(labels, trial.arguments, strict=False):
        yield from _shown(label, value)


def _shown(label: str, value: Any) -> list[str]:
    if isinstance(value, tuple | list) and any(hasattr(item, "shape") for item in value):
        return [line for k, item in enumerate(value) for line in _shown(f"{label}[{k}]", item)]
    if not hasattr(value, "shape") or isinstance(value, np.dtype):
        return [f"{label} = {value!r}"]
    array = np.asarray(value)
    text = " ".join(np.array2string(array, precision=6, threshold=48, separator=", ").split())
    return [f"{label} = {array.dtype} {text}"]
