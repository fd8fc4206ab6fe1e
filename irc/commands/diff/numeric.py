"""Run two versions of a rule on the same inputs, to tell a refactoring from a change of behaviour.

Each of the operator's samples runs in every float dtype, and rounded to whole numbers, which puts
it on the zeros and ties where rules are most often edited. Other attribute values are tried until
the changed lines have run. Agreement is evidence and not proof.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from irc import dtypes
from irc.commands.branches import Branches, narrow_floats
from irc.commands.diff.change import Change
from irc.commands.diff.outcome import Verdict
from irc.commands.values import parse_attributes
from irc.errors import Error, RaisedError
from irc.ir.nodes import Module
from irc.ops.base import Operator, operators
from irc.ops.cases import Case, case, normal, positive
from irc.ops.samples import samples_of
from irc.support import tree

_TOLERANCES = {"float64": 1e-9, "float32": 1e-3, "float16": 3e-2, "bfloat16": 2e-1}


class _Trial(NamedTuple):
    operator: Operator | dict[str, object]  # only its attributes, when irc does not have it
    arguments: tuple[Any, ...]
    dtype: str


def compare_results(
    old: Module, new: Module, change: Change, attributes: Mapping[str, str] | None = None
) -> Verdict:
    """`attributes`, as they were typed, replace those of each sample."""
    if not (old.is_rule and new.is_rule):
        return Verdict("unknown", "not run: only rules have samples")
    sides = {"-": Branches(old, "the old rule"), "+": Branches(new, "the new rule")}
    cls = operators().get(new.operator or "")
    caveat = "" if cls else "; `out` is random, because irc lacks the operator (see --defs)"
    agreed, failure, one_sided = 0, "the operator accepts no sample", None

    def unrun() -> list[str]:
        rows = (row for row in change.rows if row.mark != " ")
        changed = dict.fromkeys((row.mark, sides[row.mark].owner(row.line.item)) for row in rows)
        return [
            f"{sides[mark].rule.name}: {sides[mark].describe(graph)}"
            for mark, graph in changed
            if graph not in sides[mark].reached
        ]

    def cases() -> Iterator[Case]:
        samples = _samples(new, cls, attributes or {})
        yield from samples
        if cls is None:
            return
        for sample in samples:
            for side in sides.values():
                yield from (v for v in side.variants(cls, sample) if unrun())

    with np.errstate(all="ignore"):
        for trial in _trials(cls, cases()):
            with sides["-"].recording() as in_old, sides["+"].recording() as in_new:
                results = [_run(side, trial) for side in sides.values()]
            errors = [result for result in results if isinstance(result, Error)]
            if len(errors) == 2:
                failure = str(errors[1])
            elif errors and not isinstance(errors[0], RaisedError):
                one_sided = one_sided or [str(errors[0]), *_inputs(trial, sides["+"])]
            elif difference := _difference(results[0], results[1], trial.dtype):
                details = [*_inputs(trial, sides["+"]), *difference[1:]]
                return Verdict("differ", f"results differ: {difference[0]}{caveat}", details)
            else:
                agreed += 1
                sides["-"].reached |= in_old
                sides["+"].reached |= in_new
    if one_sided:
        return Verdict("unknown", "unknown: irc can run only one version", one_sided)
    if not agreed:
        return Verdict("unknown", f"unknown: neither version runs: {failure}")
    if places := unrun():
        message = "unknown: no sample reaches this changed code; see --attr and irc.add_sample"
        return Verdict("unknown", message, places)
    return Verdict("agree", f"results agree on {agreed} sample inputs{caveat}")


def _samples(module: Module, cls: type[Operator] | None, texts: Mapping[str, str]) -> list[Case]:
    count = len(module.entry.params) - module.takes_self - 2
    guessed = [case(*[draw] * count) for draw in (normal(2, 3), positive(3, 3))]
    given = parse_attributes(texts, cls.defaults if cls else {})
    if cls:  # in a folder, an attribute is meant for the operators that have it
        given = {key: value for key, value in given.items() if key in cls.defaults}
    samples = (samples_of(cls.name) if cls else []) or guessed
    return [Case(sample.inputs, sample.attributes | given) for sample in samples]


def _trials(cls: type[Operator] | None, samples: Iterable[Case]) -> Iterator[_Trial]:
    rng = np.random.default_rng(0)
    forms = [("float64", False), ("float64", True), *((name, False) for name in narrow_floats())]
    for sample in samples:
        for dtype, is_rounded in forms:
            inputs = sample.arguments(dtype)
            if is_rounded:
                inputs = tree.map_leaves(lambda x: _rounded(x) if _is_inexact(x) else x, inputs)
            try:
                op = cls(**sample.attributes) if cls else None
                out = op(*inputs) if op else _random_like(inputs[0] if inputs else 0.0, rng)
            except Error:
                continue
            dout = tree.map_leaves(lambda y: _random_like(y, rng), out)
            yield _Trial(op or sample.attributes, (*inputs, out, dout), dtype)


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


def _run(side: Branches, trial: _Trial) -> object:
    try:
        return side.rule.bind(trial.operator)(*trial.arguments)
    except Error as error:
        return error


def _difference(old: object, new: object, dtype: str) -> list[str] | None:
    """What differs, then lines that show it."""
    for result in (old, new):
        if isinstance(result, Error):
            return ["one version raises an error", str(result)]
    olds, news = tree.leaves(old), tree.leaves(new)
    if len(olds) != len(news):
        return [f"there are {len(news)} gradients, not {len(olds)}"]
    for position, (a, b) in enumerate(zip(olds, news, strict=True)):
        if gap := _gap(a, b, _TOLERANCES[dtype]):
            return [f"gradient {position} {gap}", *_shown("old", a), *_shown("new", b)]
    return None


def _gap(old: object, new: object, tolerance: float) -> str | None:
    """How two gradients differ, if they do."""
    a, b = (np.asarray(0 if side is None else side) for side in (old, new))
    if dtypes.kind(a.dtype) not in "biufc" or dtypes.kind(b.dtype) not in "biufc":
        return None if repr(old) == repr(new) else "is another value"
    if not a.any() and not b.any() and not (hasattr(old, "shape") and hasattr(new, "shape")):
        return None  # None and a plain 0 both say that there is no gradient
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return f"was {a.dtype}{list(a.shape)} and is {b.dtype}{list(b.shape)}"
    a, b = a.astype(complex), b.astype(complex)
    scale = np.abs(a[np.isfinite(a)]).max(initial=0)
    noise = tolerance * max(scale, 1e-3)  # what cancellation leaves where the answer is near zero
    is_close = np.isclose(a, b, rtol=tolerance, atol=noise, equal_nan=True)
    if is_close.all():
        return None
    distances = np.where(is_close, 0, np.abs(a - b))
    at = np.unravel_index(np.argmax(distances), a.shape)
    return f"changes by {distances[at]:.3g} at {list(map(int, at))}"


def _inputs(trial: _Trial, side: Branches) -> Iterator[str]:
    if trial.operator:
        yield f"on {trial.operator!r}"
    labels = [*side.rule.parameters[: len(trial.arguments) - 2], "out", "dout"]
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
