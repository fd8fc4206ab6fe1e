"""A model's gradient, or a whole training step, as another model.

`with_objective`, `differentiated` and `grad_model` list the stages. Each is a function
from a `Step` to a `Step`.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from irc import core, dtypes, storage
from irc.core import Tensor
from irc.core.graph import Graph, SingleUse, execute, replay
from irc.core.spec import Spec
from irc.core.staged import Staged
from irc.core.tensor import NDArray, Type
from irc.errors import ArgumentError, Error
from irc.runtime.model import NEW, Model, Tap
from irc.support import files, tensor_files
from irc.support.gc_pause import gc_paused
from irc.training import forward
from irc.training.adapters import Adapters
from irc.training.backward import differentiate
from irc.training.checkpoints import alpha_metadata
from irc.training.head import with_new_layer
from irc.training.losses import attach_objective
from irc.training.optimizers import clip, update
from irc.training.options import DEFAULT_ALPHA, LossFunction, Options, Patterns
from irc.training.precision import widen
from irc.training.step import GRAD, RANDOM_KEY, Step, floats, listed, spec_of, warn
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
    state_file: files.StrPath | None = None  # which has their first values
    is_portable: bool = False  # then the other weights are no inputs at all
    fast_convolutions: bool = False
    remat: bool = False

    def as_staged(self) -> Staged:
        """Tracing again would take sizes of one name to be equal, and drop the checks on them."""
        tensors = dict(zip([*self.inputs, *self.weights], self.graph.inputs, strict=True))
        plain = [*self.inputs, *self.state]
        weights = {name: value for name, value in self.weights.items() if name not in self.state}
        inputs = [tensors[name] for name in (*plain, *weights)]
        graph = Graph(inputs, self.graph.equations, self.graph.outputs)
        return Staged(
            graph,
            plain,
            list(self.output_names),
            weights,
            overridable=not self.is_portable,
            fast_convolutions=self.fast_convolutions,
            remat=self.remat,
        )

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
    stop: Patterns = (),
    straight_through: bool = False,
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
    lora: Patterns = (),
    lora_rank: int = 8,
    lora_alpha: float = DEFAULT_ALPHA,
    classes: int | None = None,
    train_mode: bool = False,
    seed: int = 0,
    rules: files.StrPath | Sequence[files.StrPath] | None = None,
    remat: str = "none",
    convolutions: str = "fast",
    state: files.StrPath | None = None,
    portable: bool = False,
    opset: int | None = None,
) -> GradientModel:
    """The gradient of a model or its file, written to `output` if that is given.

    The keywords are the options of `irc grad`, which docs/models.md and docs/training.md describe.
    """
    keywords = {name: value for name, value in locals().items() if name not in _NOT_OF_THE_STEP}
    return _gradient(model, output, state, portable, opset, keywords, keeps_graph=True)


_NOT_OF_THE_STEP = ("model", "output", "state", "portable", "opset")


@gc_paused()
def write_gradient(
    model: files.StrPath,
    output: files.StrPath,
    *,
    state: files.StrPath | None = None,
    portable: bool = False,
    opset: int | None = None,
    **keywords: object,
) -> GradientModel:
    """`grad_model` in less memory, for the command: the result cannot be run or saved."""
    return _gradient(model, output, state, portable, opset, keywords, keeps_graph=False)


def _gradient(
    model: Model | files.StrPath,
    output: files.StrPath | None,
    state: files.StrPath | None,
    portable: bool,
    opset: int | None,
    keywords: Mapping[str, object],
    *,
    keeps_graph: bool,
) -> GradientModel:
    options, source = Options.from_keywords(keywords), as_model(model)
    for flag, is_set in {"--portable": portable, "--remat": options.has_remat}.items():
        if is_set and output is not None and storage.format_for(output) != "onnx":
            raise ArgumentError(f"{output}: {flag} is for ONNX runtimes, and this is MindIR")
    if portable and output is not None:
        state = state or Path(output).with_suffix(tensor_files.SUFFIX)
    _check_outputs(source, output, state)
    with about(source):
        step = differentiated(source, options)
        targets = {name: spec_of(step.targets[name]) for name in step.gradients}
        changing = [name for name in step.gradients if name in step.weights]
        step = update(clip(step, options), options)
        result = as_gradient_model(step, source, targets)
    result.fast_convolutions, result.remat = options.has_fast_convolutions, options.has_remat
    if portable or state is not None:
        result.state, result.is_portable = list(dict.fromkeys([*changing, *step.updates])), portable
    del source, step  # writing takes the most memory
    if output is not None:
        _write(result, output, opset, keeps_graph)
    if state is not None:
        first = {name: result.weights[name] for name in result.state}
        result.state_file = state
        alpha = options.lora_alpha if options.lora else None
        tensor_files.write(state, first, alpha_metadata(alpha))
    return result


def _write(
    result: GradientModel, output: files.StrPath, opset: int | None, keeps_graph: bool
) -> None:
    staged = result.as_staged()
    if not keeps_graph and storage.format_for(output) == "onnx":
        staged.graph = SingleUse(staged.graph)
        del result.graph
    if result.is_portable:
        from irc.onnx.export.portable import PORTABLE
        from irc.onnx.export.writer import write_model

        write_model(staged, output, opset=opset, target=PORTABLE)
    elif lacking := storage.write(staged, output, opset, portable=True, trainable=result.trainable):
        warn(f"only irc runs {output}, which uses {', '.join(lacking)}")


def differentiated(source: Model, options: Options, keyed: bool = False) -> Step:
    """A step that has the objective and the gradients of its targets."""
    model, step = with_objective(source, options, keyed)
    step = differentiate(step, model, options)
    if model.gradient_caveat and not step.stops:
        warn(model.gradient_caveat)
    if merged := [name for name in model.possibly_merged if name in step.gradients]:
        warn(
            f"several nodes share {listed(merged)}, whose elements are all equal. PyTorch merges "
            "untrained weights like these, which then train as one: export with optimize=False"
        )
    for parameter, parts in model.split_parameters.items():
        if len(trained := [name for name in parts if name in step.gradients]) > 1:
            warn(
                f"the exporter computed {listed(trained)} from the one parameter {parameter!r}, "
                "and they train apart: export with optimize=False to keep it whole"
            )
    by_default = {} if options.wrt or options.lora else model.fixed
    return replace(step, left_out={**by_default, **step.left_out})


def with_objective(
    model: Model, options: Options, keyed: bool = False, targets: Sequence[str] | None = None
) -> tuple[Model, Step]:
    """The model as the options change it, and a step that has its objective.

    The random numbers of a `keyed` step follow from an input, and otherwise are new in each run.
    """
    if options.of or (options.loss and not options.has_own_loss):
        model = model.for_outputs(options.of)
    if options.straight_through:
        model = model.straight_through()
    if options.train_mode:
        model = _in_train_mode(model)
    has_own_inputs = options.has_own_loss and bool(options.inputs)
    model_inputs = None if has_own_inputs else options.inputs
    model = model.requiring(model_inputs or ())
    model, head = with_new_layer(model, model_inputs, options)
    whole = functools.cache(lambda: forward.trace_whole(model, model_inputs))
    specs = (
        dict(options.inputs or {}) if has_own_inputs else forward.input_specs(model, model_inputs)
    )
    adapters = Adapters.choose(model, whole, options, exempt=head)
    if targets is None:
        targets = choose_targets(
            model, specs, options, lambda: whole().inner, adapters.names + head
        )
    kept = [k for p in options.keep for k in matching(p, [whole().inner], "--keep", "tensor")]
    stops = {
        k for p in options.stop for k in matching(p, [whole().inner], "--stop", "inner tensor")
    }

    step, inputs = forward.declare(model, specs, targets)
    step = adapters.declare(step)
    if keyed:
        step, _ = step.with_input(RANDOM_KEY, Type(dtypes.INT64, (3,)))
    traced = forward.Traced(model, step, targets, kept, adapters.quantized_tap, stops)
    if options.has_own_loss:
        loss = options.loss if callable(options.loss) else forward.load_loss(str(options.loss))
        step = forward.trace_loss(step, inputs, traced, loss)
    else:
        step = attach_objective(forward.trace_model(step, inputs, traced), options)
    step = replace(step, inner={name: step.inner[name] for name in kept}, stops=stops)
    step = adapters.attach(step)
    return model, widen(step, options)


def _in_train_mode(model: Model) -> Model:
    if (training := model.in_train_mode()) is None:
        warn(
            f"{model.name} has no BatchNorm or Dropout, so train mode changes nothing. "
            "An export for inference folds the one away and leaves the other out"
        )
    return training or model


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
    if not step.checks:
        return step
    is_faulty = core.logical_not(core.reduce_all(core.concat(list(step.checks.values()))))
    name, y = min(floats(step.outputs).items(), key=lambda item: item[1].ndim)
    zero = core.take(core.zeros(1, y.dtype), core.cast(is_faulty, dtypes.INT64))
    return replace(step, outputs={**step.outputs, name: y + zero}, checks={})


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


def possible_targets(model: Model, inputs: Mapping[str, Spec] | None = None) -> dict[str, Spec]:
    """Every float input, stored tensor and inner tensor, in that order."""
    with about(model):
        step = forward.trace_whole(model, inputs)
    named = {**step.inputs, **step.weights, **step.inner}
    return {name: spec_of(x) for name, x in named.items() if dtypes.is_inexact(x.dtype)}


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
