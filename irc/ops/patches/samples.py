"""Samples of sliding windows as columns or channels."""

from irc.ops.cases import case, normal

_IMAGE = {"ksizes": (1, 1, 2, 2), "strides": (1, 1, 2, 1), "rates": (1, 1, 1, 2), "padding": "same"}
_VOLUME = {"kernel_size": (2, 1, 2), "strides": 1, "padding": "VALID"}

SAMPLES = {
    "Im2Col": [case(normal(1, 2, 2, 3), ksizes=2, dilations=(1, 2), pads=(1, 0, 0, 1))],
    "Col2Im": [case(normal(1, 1, 2, 6), (2, 3), kernel_size=(2, 1), padding=(1, 0), stride=(1, 2))],
    "ExtractImagePatches": [case(normal(1, 2, 3, 2), **_IMAGE)],
    "ExtractImagePatchesGrad": [case(normal(1, 4, 2, 2), (1, 1, 3, 2), **_IMAGE)],
    "ExtractVolumePatches": [case(normal(1, 2, 2, 1, 3), **_VOLUME)],
    "ExtractVolumePatchesGrad": [case(normal(1, 4, 1, 1, 2), (1, 1, 2, 1, 3), **_VOLUME)],
}
