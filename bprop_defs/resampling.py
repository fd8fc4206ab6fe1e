"""Rules of resizing and sampling. Each is a weighted gather, whose transpose is a weighted sum."""

from irc import bprop_getters
from irc import functional as F
from irc import ops as P


@bprop_getters.register(P.ROIAlign, convention="the regions are constants, and get zeros")
@bprop_getters.register(P.ROIAlignGrad, convention="the regions are constants, and get zeros")
@bprop_getters.register(P.ResizeBilinear)
@bprop_getters.register(P.ResizeBilinearGrad)
@bprop_getters.register(P.ResizeBicubic)
@bprop_getters.register(P.ResizeBicubicGrad)
@bprop_getters.register(P.ResizeLinear1D)
@bprop_getters.register(P.ResizeLinear1DGrad)
@bprop_getters.register(P.ResizeNearestNeighbor)
@bprop_getters.register(P.ResizeNearestNeighborGrad)
@bprop_getters.register(P.ResizeNearestNeighborV2)
@bprop_getters.register(P.ResizeNearestNeighborV2Grad)
@bprop_getters.register(P.ResizeV2)
@bprop_getters.register(P.ResizeV2Grad)
@bprop_getters.register(P.UpsampleNearest3D)
@bprop_getters.register(P.UpsampleNearest3DGrad)
@bprop_getters.register(P.UpsampleTrilinear3D)
@bprop_getters.register(P.UpsampleTrilinear3DGrad)
@bprop_getters.register(P.ScaleAndTranslate)
@bprop_getters.register(P.ScaleAndTranslateGrad)
@bprop_getters.register(P.GridSampler2D)
@bprop_getters.register(P.GridSampler2DGrad)
@bprop_getters.register(P.GridSampler3D)
@bprop_getters.register(P.GridSampler3DGrad)
@bprop_getters.register(P.AffineGrid)
@bprop_getters.register(P.AffineGridGrad)
@bprop_getters.register(P.PSROIPooling)
@bprop_getters.register(P.PSROIPoolingGrad)
@bprop_getters.register(P.DeformableOffsets)
@bprop_getters.register(P.DeformableOffsetsGrad)
@bprop_getters.register(P.ResizeBilinearV2)
@bprop_getters.register(P.ResizeArea)
@bprop_getters.register(P.CropAndResize)
@bprop_getters.register(P.CropAndResizeGradImage)
@bprop_getters.register(P.CropAndResizeGradBoxes)
def get_bprop_composed_resampling(self):
    def bprop(*args):
        return F.operator_vjp(self, args[:-2], args[-1])

    return bprop
