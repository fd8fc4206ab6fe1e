"""A model's gradient, or a whole training step, as another model.

`differentiated` and `grad_model` list the stages. Each is a function from a `Step` to a `Step`.
"""

import functools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from irc import core, dtypes, storage
from irc.core import Tensor
from irc.core.graph import Graph, execute, replay
from irc.core.spec import Spec
from irc.core.staged import Staged
from irc.core.tensor import NDArray
from irc.errors import ArgumentError, Error
from irc.nn.checks import guarded
from irc.runtime.model import Model, Tap
from irc.support import files, tensor_files
from irc.training import forward
from irc.training.backward import differentiate
from irc.training.losses import attach_objective
from irc.training.optimizers import clip, update
from irc.training.options import LossFunction, Options, Patterns
from irc.training.step import GRAD, NEW, Step, floats, listed, spec_of
from irc.training.targets import choose_targets, matching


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
    state: Sequence[str] = ()  # the weights that a file takes as plain inputs

    def as_staged(self) -> Staged:
        """Tracing again would take sizes of one name to be equal, and drop the checks on them."""
        tensors = dict(zip([*self.inputs, *self.weights], self.graph.inputs, strict=True))
        plain = [*self.inputs, *self.state]
        weights = {name: value for name, value in self.weights.items() if name not in self.state}
        inputs = [tensors[name] for name in (*plain, *weights)]
        graph = Graph(inputs, self.graph.equations, self.graph.outputs)
        return Staged(graph, plain, list(self.output_names), weights, overridable=True)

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
    wrt: Patterns = (),
    freeze: Patterns = (),
    of: Patterns = (),
    keep: Patterns = (),
    loss: str | LossFunction | None = None,
    inputs: Mapping[str, Spec] | None = None,
    class_axis: int | None = None,
    output_holds: str | None = None,
    optimizer: str | None = None,
    momentum: float | None = None,
    betas: tuple[float, float] | None = None,
    eps: float | None = None,
    weight_decay: float | None = None,
    no_decay: Patterns = (),
    clip_norm: float | None = None,
    rules: files.StrPath | Sequence[files.StrPath] | None = None,
    state: files.StrPath | None = None,
    opset: int | None = None,
) -> GradientModel:
    """The gradient of a model or its file, written to `output` if that is given.

    The keywords are the options of `irc grad`, which docs/models.md and docs/training.md describe.
    """
    keywords = {name: value for name, value in locals().items() if name not in _NOT_OF_THE_STEP}
    options, source = Options.from_keywords(keywords), as_model(model)
    _check_outputs(source, output, state)
    with about(source):
        step = differentiated(source, options)
        targets = {name: spec_of(step.targets[name]) for name in step.gradients}
        changing = [name for name in step.gradients if name in step.weights]
        step = update(clip(step, options), options)
        result = as_gradient_model(step, source, targets)
    if state is not None:
        result.state = list(step.updates or changing)
        tensor_files.write(state, {name: result.weights[name] for name in result.state})
    if output is not None:
        staged, trainable = result.as_staged(), result.trainable
        if lacking := storage.write(staged, output, opset, portable=True, trainable=trainable):
            warn(f"only irc runs {output}, which uses {', '.join(lacking)}")
    return result


_NOT_OF_THE_STEP = ("model", "output", "state", "opset")


def differentiated(source: Model, options: Options) -> Step:
    """A step that has the objective and the gradients of its targets."""
    if options.has_own_loss and options.inputs:
        specs = dict(options.inputs)
    else:
        specs = forward.input_specs(source, options.inputs)

    @functools.cache
    def inner_names() -> list[str]:
        return list(_traced_whole(source, None if options.has_own_loss else options.inputs).inner)

    targets = choose_targets(source, specs, options.wrt, options.freeze, inner_names)
    kept = [name for p in options.keep for name in matching(p, [inner_names()], "--keep", "tensor")]
    step, inputs = forward.declare(source, specs, targets)
    if options.has_own_loss:
        loss = options.loss if callable(options.loss) else forward.load_loss(str(options.loss))
        step = forward.trace_loss(step, inputs, source, targets, kept, loss)
    else:
        step = forward.trace_model(step, inputs, source, targets, kept)
        step = attach_objective(step, options)
    step = differentiate(step, source, options)
    if merged := [name for name in source.possibly_merged if name in step.gradients]:
        warn(
            f"several nodes share {listed(merged)}, whose elements are all equal. PyTorch merges "
            "untrained weights like these, which then train as one: export with optimize=False"
        )
    left_out = {**({} if options.wrt else source.fixed), **step.left_out}
    return replace(step, inner={name: step.inner[name] for name in kept}, left_out=left_out)


def as_gradient_model(step: Step, source: Model, targets: dict[str, Spec]) -> GradientModel:
    """The outputs are the step's own, its gradients or updates, and the inner tensors kept."""
    added = {name + GRAD: gradient for name, gradient in step.gradients.items()}
    added |= {name + NEW: value for name, value in step.updates.items()}
    for name in added:
        step.check_unused(name)
    # In a second derivative, the model's own outputs may be called NAME_grad.
    own = {f"{k}_output" if k in added else k: y for k, y in with_checks(step).outputs.items()}
    outputs = {**own, **added, **step.inner}
    return GradientModel(
        name=f"the gradient of {source.name}",
        graph=step.graph(list(outputs.values())),
        inputs={name: spec_of(x) for name, x in step.inputs.items()},
        weights=dict(step.stored),
        output_names=list(outputs),
        trainable=source.trainable,
        targets=targets,
        objective=step.objective,
        left_out=dict(step.left_out),
    )


def with_checks(step: Step) -> Step:
    """The step with its checks of sizes on the way to an output, where a runtime must make them."""
    if not step.sizes_to_check:
        return step
    given, wanted = (core.asarray(list(side)) for side in zip(*step.sizes_to_check, strict=True))
    zero = guarded(0, core.equal(given, wanted), "the sizes of the inputs do not agree")
    name, y = min(floats(step.outputs).items(), key=lambda item: item[1].ndim)
    checked = y + core.cast(zero, y.dtype)
    return replace(step, outputs={**step.outputs, name: checked}, sizes_to_check=())


def _check_outputs(
    source: Model, output: files.StrPath | None, state: files.StrPath | None
) -> None:
    written = []
    if output is not None:
        storage.format_for(output)
        written += [output, f"{output}.data"]
    if state is not None:
        if Path(state).suffix.lower() != tensor_files.SUFFIX:
            raise ArgumentError(f"{state}: the state's name must end in {tensor_files.SUFFIX}")
        written.append(state)
    for path in written:
        files.check_output(path, [source.name, *source.data_files])


def _traced_whole(model: Model, given: Mapping[str, Spec] | None) -> Step:
    step, inputs = forward.declare(model, forward.input_specs(model, given), list(model.constants))
    return forward.trace_model(step, inputs, model, [], None)


def possible_targets(model: Model, inputs: Mapping[str, Spec] | None = None) -> dict[str, Spec]:
    """Every float input, stored tensor and inner tensor, in that order."""
    with about(model):
        step = _traced_whole(model, inputs)
    named = {**step.inputs, **step.weights, **step.inner}
    return {name: spec_of(x) for name, x in named.items() if dtypes.is_inexact(x.dtype)}


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)


@contextmanager
def about(model: Model) -> Iterator[None]:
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
