"""All of the lowering that is specific to onnxruntime.

A workaround makes a result right where a kernel is missing or answers differently. A fast path
gives the same result sooner. Each kind is an ordered list, and a `Target` holds those that apply.
"""

from dataclasses import replace

from irc.onnx.export.onnxruntime.fast_paths import FAST_PATHS
from irc.onnx.export.onnxruntime.kernels import legalize
from irc.onnx.export.onnxruntime.workarounds import WORKAROUNDS
from irc.onnx.export.target import Target

WITHOUT_FAST_PATHS = Target(WORKAROUNDS, legalize)
PORTABLE = replace(WITHOUT_FAST_PATHS, lowerings=WORKAROUNDS + FAST_PATHS)
ONNXRUNTIME = replace(PORTABLE, branches=True)
