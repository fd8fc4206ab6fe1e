"""The discrete Fourier transform, on real arrays of shape (signals, length, 2) as in ONNX."""

import numpy as np

from irc.core.primitive import Primitive
from irc.core.primitives.shapes import reshape
from irc.core.tensor import NDArray, Tensor


def _kernel(pairs: NDArray) -> NDArray:
    spectrum = np.fft.fft(pairs[..., 0] + 1j * pairs[..., 1])
    return np.stack([spectrum.real, spectrum.imag], -1).astype(pairs.dtype, copy=False)


def _batch(pairs: Tensor) -> Tensor:
    batch, signals, length, _ = pairs.shape
    return reshape(DFT(reshape(pairs, (batch * signals, length, 2))), pairs.shape)


DFT: Primitive = Primitive(
    "CoreDft",
    kernel=_kernel,
    infer=lambda pairs: pairs,
    lower=lambda emit, pairs: emit("DFT", pairs, axis=1),
    batch=_batch,
    linear=(0,),
)
