"""Verifying a folder of rules: which samples reach each rule, and what to report."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any

import numpy as np

from irc import dtypes
from irc.commands.verify.differences import Arrays, Mismatch
from irc.commands.verify.subject import Expanded, Subject
from irc.core.primitive import PRIMITIVES
from irc.core.primitives.convert import public
from irc.errors import Error
from irc.frontend.registry import Registration
from irc.ops.base import Operator, operators
from irc.ops.cases import Case, case, normal, positive, uniform
from irc.ops.samples import samples_of
from irc.storage import load
from irc.support import tree
from irc.support.rule_files import rule_file, ruled_operators

_SAMPLES_FOR_A_PRIMITIVE = 4


@dataclass
class Verdict:
    name: str
    samples: int = 0
    fault: str | None = None
    convention: str | None = None


@dataclass
class Verifier:
    """`folder` holds the exported rules, and `sources` their definitions.

    For a foreign folder, `sources` are irc's own, and say only which gradients are conventions.
    """

    folder: Path
    sources: dict[str, Registration]
    is_foreign: bool = False

    def rule_names(self) -> list[str]:
        return ruled_operators(self.folder)

    def verify(self, name: str) -> Verdict:
        source = self.sources.get(name)
        verdict = Verdict(name, convention=source.convention if source else None)
        path = rule_file(self.folder, name)
        place = str(path) if path.exists() else "irc.ops"
        if source and not self.is_foreign:
            place = f"{source.file}:{source.line}"
        subject = None
        try:
            for subject in self._subjects(name, path):
                douts, mismatch = subject.check(verdict.convention is not None)
                if mismatch:
                    verdict.fault = f"{place}: {name}: {_report(subject, douts, mismatch)}"
                    return verdict
                verdict.samples += 1
        except Error as error:
            verdict.fault = f"{place}: {name}: {error}" + (_sample(subject) if subject else "")
        if not verdict.samples and not verdict.fault:
            verdict.fault = f"{place}: {name}: cannot be checked: " + (
                "it has no sample; add one with irc.add_sample"
                if name in operators() or name in PRIMITIVES
                else "it has no forward computation; define one with @irc.operator"
            )
        return verdict

    def _subjects(self, name: str, path: Path) -> Iterator[Subject]:
        if name in operators():
            cls, rule = operators()[name], load(path) if path.exists() else None
            for sample in samples_of(name) or _guessed_samples(cls):
                # irc adds optional inputs to a few operators, which another's rule cannot know.
                if not (self.is_foreign and _has_more_inputs(sample, rule)):
                    yield Subject(cls, sample, rule, None if self.is_foreign else self.folder)
        elif name in PRIMITIVES:
            for sample in samples_of(name):  # for one that no operator reaches on fixed sizes
                yield Expanded(_as_operator(name, len(sample.inputs)), sample, self.folder)
            using = (s for s in self._expanded if name in _primitives_in(s.graph))
            yield from itertools.islice(using, _SAMPLES_FOR_A_PRIMITIVE)

    @cached_property
    def _expanded(self) -> list[Expanded]:
        """Every sample as primitives, the shortest first."""
        found = [
            Expanded(cls, sample, self.folder)
            for name, cls in list(operators().items())
            if not (name in self.sources and self.sources[name].convention)
            for sample in samples_of(name)
        ]
        return sorted(found, key=lambda subject: len(subject.graph.equations))


def _has_more_inputs(sample: Case, rule: Any) -> bool:
    return len(sample.inputs) + 2 > len(rule.parameters)


def _as_operator(name: str, count: int) -> Any:
    def construct(**params: Any) -> Any:
        return partial(public(PRIMITIVES[name].__call__), **params)

    inputs = [Parameter(f"input_{k}", Parameter.POSITIONAL_ONLY) for k in range(count)]
    vars(construct)["inputs"] = Signature(inputs)
    return construct


def _primitives_in(graph: Any) -> set[str]:
    """Those on which a derivative can flow."""
    return {
        equation.primitive.name
        for equation in graph.equations
        if any(dtypes.is_inexact(y.dtype) for y in equation.outputs)
        and any(x.value is None and dtypes.is_inexact(x.dtype) for x in equation.inputs)
    }


def _guessed_samples(cls: type[Operator]) -> list[Case]:
    """For a user's operator with no samples: square inputs from ranges where it is finite."""
    count = len(cls.inputs.parameters) - len(cls.input_defaults)
    found = []
    for draw in (normal(3, 3), positive(3, 3), uniform(0.1, 0.9, 3, 3)):
        sample = case(*[draw] * count)
        try:
            results = tree.leaves(cls()(*sample.arguments()))
        except Error:
            continue
        if all(np.isfinite(y).all() for y in results if isinstance(y, np.ndarray)):
            found.append(sample)
    return found


def _shown(label: str, value: Any) -> str:
    prefix = f"    {label} = "
    if isinstance(value, np.ndarray):
        value = np.array2string(value, precision=6, threshold=60, separator=", ", prefix=prefix)
    return f"\n{prefix}{value}"


def _sample(subject: Subject) -> str:
    names: Sequence[str] = list(subject.cls.inputs.parameters)
    inputs = map(_shown, names, subject.arguments(subject.inputs))
    return f"\n    on {subject.operator()}" + "".join(inputs)


def _report(subject: Subject, douts: Arrays, mismatch: Mismatch) -> str:
    owners = [
        name
        for name, arg in zip(subject.cls.inputs.parameters, subject.case.inputs, strict=False)
        for _ in tree.leaves(arg)
    ]
    names = [owners[k] for k in subject.varied] + ["dout"] * len(douts)
    return (
        f"{mismatch.what} for {names[mismatch.position]} is wrong{_sample(subject)}"
        + "".join(_shown("dout", dout) for dout in douts)
        + _shown("the rule gives", mismatch.got)
        + _shown("expected      ", mismatch.expected)
    )
