"""Verifying a folder of rules: which samples reach each rule, and what to report."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any

import numpy as np

from irc import dtypes
from irc.commands.branches import Branches, narrow_floats
from irc.commands.verify.differences import Arrays, Mismatch
from irc.commands.verify.subject import Expanded, Subject
from irc.core.primitive import PRIMITIVES
from irc.core.primitives.convert import public
from irc.errors import Error, RaisedError
from irc.frontend.registry import Registration
from irc.mindir.reader import read
from irc.ops.base import Operator, operators
from irc.ops.cases import Case, case, normal, positive, uniform
from irc.ops.devices.missing import MISSING_KERNELS
from irc.ops.samples import samples_of
from irc.support import tree
from irc.support.rule_files import rule_file, ruled_operators

_SAMPLES_FOR_A_PRIMITIVE = 4


@dataclass
class Verdict:
    name: str
    samples: int = 0
    fault: str | None = None
    convention: str | None = None
    is_missing: bool = False  # irc lacks the operator's kernel, so nothing could be checked
    unreached: list[str] = field(default_factory=list)  # the branches that no sample ran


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
        if name in MISSING_KERNELS:
            return Verdict(name, is_missing=True)
        source = self.sources.get(name)
        verdict = Verdict(name, convention=source.convention if source else None)
        path = rule_file(self.folder, name)
        place = str(path) if path.exists() else "irc.ops"
        if source and not self.is_foreign:
            place = f"{source.file}:{source.line}"
        subject = None
        try:
            is_testable = path.exists() and name in operators()
            branches = Branches(read(path), str(path)) if is_testable else None
            for subject, dtype in self._trials(name, branches):
                if dtype == "float64":
                    douts, mismatch = subject.check(verdict.convention is not None)
                else:
                    douts, mismatch = subject.check_in(dtype)
                if mismatch:
                    verdict.fault = f"{place}: {name}: {_report(subject, douts, mismatch)}"
                    return verdict
                verdict.samples += 1
            if branches:
                verdict.unreached = list(map(branches.describe, branches.unreached()))
        except Error as error:
            verdict.fault = f"{place}: {name}: {error}" + (_sample(subject) if subject else "")
        if not verdict.samples and not verdict.fault:
            verdict.fault = f"{place}: {name}: cannot be checked: " + (
                "it has no sample; add one with irc.add_sample"
                if name in operators() or name in PRIMITIVES
                else "it has no forward computation; define one with @irc.operator"
            )
        return verdict

    def _trials(self, name: str, branches: Branches | None) -> Iterator[tuple[Subject, str]]:
        """Each sample in float64; then the dtypes and attributes that the rule treats apart."""
        subjects = []
        for subject in self._subjects(name, branches):
            yield subject, "float64"
            subjects.append(subject)
        if branches is None:
            return
        for subject in subjects:
            _reaches_more(branches, subject, "float64")
        for dtype in branches.named_dtypes():
            yield from ((s, dtype) for s in subjects if _runs(s, dtype))
        for subject in subjects:
            variants = branches.variants(subject.cls, subject.case)
            for sample in itertools.chain([subject.case], variants):
                if not branches.unreached():
                    return
                variant = Subject(subject.cls, sample, subject.rule, subject.rules)
                for dtype in ("float64", *narrow_floats()):
                    if not _runs(variant, dtype):
                        break
                    if _reaches_more(branches, variant, dtype):
                        yield variant, dtype

    def _subjects(self, name: str, branches: Branches | None) -> Iterator[Subject]:
        if name in operators():
            cls, rule = operators()[name], branches.rule if branches else None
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


def _runs(subject: Subject, dtype: str) -> bool:
    """Whether the operator takes the sample in this dtype, and gives finite results."""
    try:
        results = subject.operator()(*subject.arguments(subject.narrowed(dtype, subject.inputs)))
    except Error:
        return False
    arrays = [y for y in tree.leaves(results) if isinstance(y, np.ndarray)]
    return all(np.isfinite(y).all() for y in arrays if dtypes.is_inexact(y.dtype))


def _reaches_more(branches: Branches, subject: Subject, dtype: str) -> bool:
    """Note the branches that the sample runs, and say whether any is new."""
    with branches.recording() as entered:
        try:
            subject.run(dtype)
        except RaisedError:
            return False  # the rule refuses this sample
    is_new = not entered <= branches.reached
    branches.reached |= entered
    return is_new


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
    draws = normal(3, 3), positive(3, 3), uniform(0.1, 0.9, 3, 3)
    samples = [case(*[draw] * count) for draw in draws]
    return [sample for sample in samples if _runs(Subject(cls, sample, None, None), "float64")]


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
