"""All of the lowering that is specific to onnxruntime.

A workaround makes a result right where a kernel is missing or answers differently. A fast path
gives the same result sooner. Each kind is an ordered list, and a `Target` holds those that apply.
"""

from irc.onnx.export.onnxruntime.convolutions import as_products
from irc.onnx.export.onnxruntime.fast_paths import (
    AHEAD_OF_WORKAROUNDS,
    FAST_PATHS,
    PORTABLE_FAST_PATHS,
)
from irc.onnx.export.onnxruntime.kernels import legalize
from irc.onnx.export.onnxruntime.order import arrange
from irc.onnx.export.onnxruntime.resampling import resampling_as_products
from irc.onnx.export.onnxruntime.workarounds import WORKAROUNDS
from irc.onnx.export.target import Target

WITHOUT_FAST_PATHS = Target(WORKAROUNDS, legalize)
PORTABLE = Target(WORKAROUNDS + PORTABLE_FAST_PATHS, legalize)
ONNXRUNTIME = Target(
    AHEAD_OF_WORKAROUNDS + WORKAROUNDS + FAST_PATHS,
    legalize,
    passes=(resampling_as_products,),
    convolutions=as_products,
    arrange=arrange,
    early_slopes=True,
    branches=True,
)
