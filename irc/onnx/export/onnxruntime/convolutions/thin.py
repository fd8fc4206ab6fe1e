"""Convolutions with few channels on large planes, which stay with onnxruntime's own kernels.

Their time goes into unfolding windows. Conv unfolds its input and ConvTranspose its output, and at
stride 1 either does the other's work with the filters flipped, so the thinner side is unfolded.
"""

from irc import core
from irc.core import Tensor
from irc.core.primitives.windows import Window
from irc.dims import Shape


def _turned(w: Tensor) -> Tensor:
    return core.swapaxes(core.flip(w, (2, 3)), 0, 1)


def _other_pads(sliding: Window) -> list[tuple[int, int]]:
    pairs = zip(sliding.kernel, sliding.pads, strict=True)
    return [(size - 1 - before, size - 1 - after) for size, (before, after) in pairs]


def forward(x: Tensor, w: Tensor, sliding: Window) -> Tensor:
    sizes = sliding.counts(x.shape[2:])
    return core.conv_input_gradient(x, _turned(w), sizes, pads=_other_pads(sliding))


def input_gradient(dy: Tensor, w: Tensor, sliding: Window, sizes: Shape) -> Tensor:
    return core.conv(dy, _turned(w), pads=_other_pads(sliding))
