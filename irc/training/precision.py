"""A half-precision model's step, computed in float32.

float16 loses gradients below 6e-8, and updates below a thousandth of the weight. Computing in
float32 loses neither, and needs no loss scaling. Weights that stay frozen stay narrow in the file.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from irc import core, dtypes
from irc.core import Tensor
from irc.core.control.protocol import Callee, Params
from irc.core.graph import placeholder
from irc.core.primitive import Primitive
from irc.ops.application import Application
from irc.training.options import Options
from irc.training.rewriting import Copier
from irc.training.step import Step, Tensors


def widen(step: Step, options: Options) -> Step:
    """The step in float32. What an optimizer changes becomes a float32 master weight."""
    narrow = [name for name, x in step.weights.items() if dtypes.is_half(x.dtype)]
    if not narrow:
        return step
    changing = {*step.targets, *step.updates} if options.optimizer else set()
    masters = {k: step.stored[k].astype(dtypes.FLOAT32) for k in narrow if k in changing}
    weights = {**step.weights, **{name: placeholder(value) for name, value in masters.items()}}
    args = [core.widen(x) for x in (*step.inputs.values(), *weights.values())]
    wide = step.rewritten(lambda graph: _Widener().run(graph, args))
    return replace(
        wide,
        weights=weights,
        stored={**step.stored, **masters},
        outputs=wide.outputs if options.loss else _typed_as(wide.outputs, step.outputs),
    )


def _typed_as(tensors: Tensors, likes: Tensors) -> Tensors:
    return {name: core.cast(x, likes[name].dtype) for name, x in tensors.items()}


class _Widener(Copier):
    def constant(self, x: Tensor) -> Tensor:
        return core.widen(x)

    def copy(self, primitive: Primitive, inputs: list[Tensor], params: Params) -> list[Tensor]:
        wide = {k: dtypes.accumulator(v) for k, v in params.items() if isinstance(v, np.dtype)}
        return super().copy(primitive, inputs, params | wide)

    def call(self, callee: Callee, inputs: Sequence[Tensor]) -> list[Tensor]:
        results = super().call(callee, inputs)
        if isinstance(callee, Application) and any(dtypes.is_half(y.dtype) for y in results):
            return self.through(callee, inputs, list(inputs))  # it names a narrow dtype itself
        return list(map(core.widen, results))
