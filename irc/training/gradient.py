"""A model's gradient, or a whole training step, as another model."""

import functools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from irc import core, dims, dtypes, storage
from irc.core import Tensor
from irc.core.graph import Graph, close, collect, execute, placeholder, replay
from irc.core.primitive import alias
from irc.core.spec import Spec
from irc.core.staged import Staged
from irc.core.tensor import NDArray, Type, next_serial
from irc.errors import ArgumentError, Error, GradientError, did_you_mean
from irc.runtime.model import Model, Tap
from irc.support import files
from irc.training.losses import LOSSES
from irc.training.optimizers import NEW, Optimizer
from irc.training.targets import choose_targets, matching
from irc.transforms.reverse import pullback

LABELS, LEARNING_RATE, LOSS, GRAD = "labels", "learning_rate", "loss", "_grad"
_NAMES_SHOWN = 20


@dataclass(eq=False, repr=False)
class GradientModel(Model):
    """What `grad_model` gives: call it, or write it with `irc.save`."""

    name: str
    graph: Graph
    inputs: dict[str, Spec]
    weights: dict[str, NDArray]
    output_names: Sequence[str]
    trainable: Sequence[str]
    targets: dict[str, Spec]
    objective: str  # in words
    left_out: dict[str, str] = field(default_factory=dict)  # the reason, by name

    def as_staged(self) -> Staged:
        """Tracing again would take sizes of one name to be equal, and drop the checks on them."""
        return Staged(self.graph, list(self.inputs), list(self.output_names), self.weights, True)

    def apply(
        self, inputs: Mapping[str, Tensor], weights: Mapping[str, Tensor], tap: Tap | None = None
    ) -> list[Tensor]:
        args = [*map(inputs.__getitem__, self.inputs), *map(weights.__getitem__, self.weights)]
        if any(x.value is None for x in args):
            return replay(self.graph, args)
        return list(map(core.asarray, execute(self.graph, [x.concrete() for x in args])))


def grad_model(
    model: Model | files.StrPath,
    output: files.StrPath | None = None,
    *,
    wrt: str | Sequence[str] = (),
    freeze: str | Sequence[str] = (),
    of: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    loss: str | None = None,
    class_axis: int | None = None,
    optimizer: str | None = None,
    momentum: float | None = None,
    betas: tuple[float, float] | None = None,
    eps: float | None = None,
    weight_decay: float | None = None,
    opset: int | None = None,
) -> GradientModel:
    """The gradient of a model or its file, written to `output` if that is given.

    The keywords are the options of `irc grad`, and docs/models.md describes the result.
    """
    wrt, freeze, of, keep = ([p] if isinstance(p, str) else p for p in (wrt, freeze, of, keep))
    settings = (momentum, betas, eps, weight_decay)
    if optimizer is None and any(setting is not None for setting in settings):
        raise ArgumentError("momentum, betas, eps and the weight decay need an optimizer")
    stepper = None if optimizer is None else Optimizer(optimizer, *settings)
    if loss is not None and loss not in LOSSES:
        hint = did_you_mean(str(loss), LOSSES)
        raise ArgumentError(f"the loss must be one of {', '.join(LOSSES)}, got {loss!r}{hint}")
    if class_axis is not None and loss != "cross-entropy":
        raise ArgumentError("only cross-entropy has a class axis")
    source = as_model(model)
    if output is not None:
        storage.format_for(output)
        for written in (output, f"{output}.data"):
            files.check_output(written, [source.name, *source.data_files])

    @functools.cache
    def inner_names() -> list[str]:
        return list(_Builder(source, [], everything=True).inner)

    with _about(source):
        targets = choose_targets(source, wrt, freeze, inner_names)
        kept = [name for p in keep for name in matching(p, [inner_names()], "--keep", "tensor")]
        builder = _Builder(source, targets, kept)
        builder.differentiate(builder.objective(of, loss, class_axis), named=wrt)
        builder.finish(stepper)
    result = builder.model(explain=not wrt)
    if merged := [name for name in source.possibly_merged if name in result.targets]:
        _warn(
            f"several nodes share {_listed(merged)}, whose elements are all equal. PyTorch merges "
            "untrained weights like these, which then train as one: export with optimize=False"
        )
    if output is not None:
        staged, trainable = result.as_staged(), result.trainable
        if lacking := storage.write(staged, output, opset, portable=True, trainable=trainable):
            _warn(f"only irc runs {output}, which uses {', '.join(lacking)}")
    return result


def possible_targets(model: Model) -> dict[str, Spec]:
    """Every float input, stored tensor and inner tensor, in that order."""
    with _about(model):
        traced = _Builder(model, list(model.constants), everything=True)
    named = traced.inputs | traced.weights | traced.inner
    return {name: _spec(x) for name, x in named.items() if dtypes.is_inexact(x.dtype)}


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)


@contextmanager
def _about(model: Model) -> Iterator[None]:
    """Name the model in an error, unless it has named itself."""
    try:
        yield
    except Error as error:
        error.args = (f"{model.name}: {str(error).removeprefix(f'{model.name}: ')}",)
        raise


def as_model(model: Any) -> Model:
    loaded = model if callable(model) else storage.load(model)
    if not isinstance(loaded, Model):
        name = getattr(loaded, "name", repr(loaded))
        raise ArgumentError(
            f"{name}: it is not a model with declared inputs, but a rule or function"
        )
    return loaded


class _Builder:
    """Traces the model, then adds inputs and outputs to the trace."""

    def __init__(
        self, source: Model, targets: list[str], kept: Sequence[str] = (), everything: bool = False
    ) -> None:
        if source.any_rank:
            raise ArgumentError(f"the input {min(source.any_rank)!r} declares no shape")
        self.source, self.kept, self._since = source, kept, next_serial()
        named: dict[str, dims.Dim] = {}
        self.inputs = {k: placeholder(spec.to_type(named)) for k, spec in source.inputs.items()}
        self.stored = source.weights | {k: v for k, v in source.constants.items() if k in targets}
        self.weights = {name: placeholder(value) for name, value in self.stored.items()}
        self.inner: dict[str, Tensor] = {}
        wanted = {*targets, *kept, *source.running.values()} - {*self.inputs, *self.weights}

        def tap(name: str, x: Tensor) -> Tensor:
            if (everything or name in wanted) and dtypes.is_inexact(x.dtype):
                x = self.inner[name] = alias(x) if name in targets else x
            return x

        results = source.apply(self.inputs, self.weights, tap if everything or wanted else None)
        self.results = dict(zip(source.output_names, results, strict=True))
        known = self.inner | self.inputs | self.weights
        self.targets = {name: known[name] for name in targets}
        self.outputs: dict[str, Tensor] = {}
        self.gradients: dict[str, Tensor] = {}
        self.left_out: dict[str, str] = {}
        self._described, self._sinks = "", list[str]()

    def _claim(self, name: str) -> str:
        if name in self.inputs or name in self.weights:
            raise ArgumentError(
                f"it already has an input or weight {name!r}, a name that is needed"
            )
        return name

    def _new_input(self, name: str, like: Type) -> Tensor:
        """Its unknown sizes are its own, so that the reshape checks them at run time."""
        sizes = [n if isinstance(n, int) else dims.fresh(_size_name(n)) for n in like.shape]
        x = self.inputs[self._claim(name)] = placeholder(Type(like.dtype, tuple(sizes)))
        return core.reshape(x, like.shape)

    def _new_state(self, name: str, like: Type) -> Tensor:
        self.stored[self._claim(name)] = np.broadcast_to(np.zeros((), like.dtype), like.shape)
        self.weights[name] = placeholder(like)
        return self.weights[name]

    def objective(
        self, of: Sequence[str], loss: str | None, class_axis: int | None
    ) -> list[tuple[Tensor, Tensor]]:
        """The tensors to differentiate, each with its cotangent. They lead the outputs."""
        floats = [name for name, y in self.results.items() if dtypes.is_inexact(y.dtype)]
        picked = [name for p in of for name in matching(p, [floats], "--of", "float output")]
        self._sinks = names = list(dict.fromkeys(picked or floats))
        if not names:
            raise GradientError("it has no float output to differentiate")
        first, y = names[0], self.results[names[0]]
        if loss is not None:
            if len(picked) > 1:
                raise ArgumentError(f"a loss takes one output, but --of names {len(picked)}")
            attached, self._sinks = LOSSES[loss](y, class_axis), [first]
            y = self.outputs[LOSS] = attached.of_labels(self._new_input(LABELS, attached.labels))
            self._described = f"a loss on the output {first!r}: {attached.description}"
        elif (
            len(names) == 1 and dtypes.is_float(y.dtype) and dims.same_shape(y.shape or (1,), (1,))
        ):
            self.outputs[first] = y
            self._described = f"the output {first!r}, as the loss"
        else:
            self.outputs |= {name: self.results[name] for name in (names if of else self.results)}
            listed = ", ".join(f"{name!r} (with the input {name + GRAD!r})" for name in names)
            self._described = f"the output{'s' * (len(names) > 1)} {listed}"
            chosen = [self.results[name] for name in names]
            pairs = zip(names, chosen, strict=True)
            return [(y, self._new_input(name + GRAD, y.type)) for name, y in pairs]
        return [(y, core.ones_like(y))]

    def differentiate(self, seeds: list[tuple[Tensor, Tensor]], named: Sequence[str]) -> None:
        if blocked := self.source.barriers(self.targets, self._sinks, stepwise=False):
            raise GradientError(
                f"the gradient cannot pass these nodes; --freeze what comes before them:{blocked}"
            )
        ys, cotangents = [y for y, _ in seeds], [cotangent for _, cotangent in seeds]
        found = pullback(ys, cotangents, list(self.targets.values()))
        self.gradients = {k: g for k, g in zip(self.targets, found, strict=True) if g is not None}
        absent = [name for name in self.targets if name not in self.gradients]
        read = {*ys, *(x for equation in collect(ys, self._since)[0] for x in equation.inputs)}
        if stopped := [name for name in absent if self.targets[name] in read]:
            nodes = self.source.barriers(stopped, self._sinks, stepwise=True)
            raise GradientError(
                f"no gradient reaches {_listed(stopped)}: every way passes an operation that has "
                f"none. Leave them out with --freeze{':' if nodes else ''}{nodes}"
            )
        if unused := [name for name in absent if name in named or not self.gradients]:
            raise GradientError(f"{_listed(self._sinks)} does not depend on {_listed(unused)}")
        self.left_out = dict.fromkeys(absent, "tensors that the result does not depend on")

    def finish(self, optimizer: Optimizer | None) -> None:
        if optimizer is None:
            added = {name + GRAD: gradient for name, gradient in self.gradients.items()}
        else:
            if others := [name for name in self.gradients if name not in self.weights]:
                raise ArgumentError(f"an optimizer updates only weights, not {_listed(others)}")
            rate = self._new_input(LEARNING_RATE, Type(dtypes.FLOAT32, ()))
            statistics = {old: self.inner[new] for old, new in self.source.running.items()}
            updated = optimizer.step(self.weights, self.gradients, rate, self._new_state)
            added = {name + NEW: value for name, value in (updated | statistics).items()}
        for name in added:
            self._claim(name)
        # In a second derivative, the model's own outputs may be called NAME_grad.
        own = {k + "_output" * (k in added): y for k, y in self.outputs.items()}
        self.outputs = own | added | {name: self.inner[name] for name in self.kept}

    def model(self, explain: bool) -> GradientModel:
        inputs = [*self.inputs.values(), *self.weights.values()]
        return GradientModel(
            name=f"the gradient of {self.source.name}",
            graph=close(inputs, list(self.outputs.values()), self._since)[0],
            inputs={name: _spec(x) for name, x in self.inputs.items()},
            weights=self.stored,
            output_names=list(self.outputs),
            trainable=self.source.trainable,
            targets={name: _spec(self.targets[name]) for name in self.gradients},
            objective=self._described,
            left_out={**(self.source.fixed if explain else {}), **self.left_out},
        )


def _size_name(size: dims.Dim) -> str | None:
    return size.symbol.name if size.symbol else None


def _spec(x: Tensor) -> Spec:
    return Spec(x.dtype, [size if isinstance(size, int) else _size_name(size) for size in x.shape])


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
    return ", ".join(map(repr, names[:_NAMES_SHOWN])) + more
