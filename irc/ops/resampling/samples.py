"""Samples of resizing and sampling. Coordinates keep clear of whole pixels, which are kinks."""

from typing import Any

import numpy as np

from irc.ops.cases import case, normal, uniform

_X, _DY, _SIZE = normal(2, 1, 3, 4), normal(2, 1, 5, 3), (5, 3)
_NHWC, _NHWC_DY = normal(2, 3, 4, 1), normal(2, 5, 3, 1)
_ALIGNED: list[dict[str, Any]] = [{}, {"align_corners": True}]
_CENTRES = [*_ALIGNED, {"half_pixel_centers": True}]
_LINEAR: list[dict[str, Any]] = [{}, {"coordinate_transformation_mode": "half_pixel"}]
_V2: list[dict[str, Any]] = [
    {},
    {"mode": "linear", "coordinate_transformation_mode": "align_corners"},
    {"mode": "cubic"},
]
_UNREAD = np.zeros(1, "float32")
_VOLUME = (2, 1, 1, 2, 3)
_UPSAMPLINGS: list[dict[str, Any]] = [{"output_size": (2, 3, 4)}, {"scales": (2.0, 1.5, 1.4)}]
_TRILINEAR = [*_UPSAMPLINGS, {"output_size": (2, 3, 4), "align_corners": True}]
_KERNELS = [
    "lanczos1",
    "lanczos3",
    "lanczos5",
    "gaussian",
    "box",
    "triangle",
    "keyscubic",
    "mitchellcubic",
]
_MOTION = np.array([1.43, 0.71]), np.array([0.13, -0.22])
_GRIDS: list[dict[str, Any]] = [
    {},
    {"padding_mode": "border", "align_corners": True},
    {"padding_mode": "reflection"},
    {"interpolation_mode": "nearest"},
]
_GRID = np.array([-1.31, 0.23, 0.57, -0.41, 0.91, 1.43, -0.13, 0.77, 0.38, -0.86, 0.11, 0.45])
_GRID_2D, _GRID_3D = _GRID.reshape(2, 1, 3, 2), _GRID.reshape(2, 1, 2, 1, 3)
_BOXES = np.array([[0.11, 0.23, 0.83, 0.94], [0.93, -0.21, 0.17, 0.78]]), np.array([1, 0], "int32")
_METHODS = ["bilinear", "nearest", "bilinear_v2"]
_ROIS = np.array([[1, 0.4, 0.7, 2.3, 1.6], [0, -0.6, 0.2, 4.4, 2.9]])
_BINS = {"pooled_height": 2, "pooled_width": 1, "spatial_scale": 0.9}
_PS_ROIS = np.array([[[0, 0], [0.1, 1.2], [0.2, 0.1], [3.1, 2.9], [2.2, 0.9]]])
_PS = {"spatial_scale": 1.0, "group_size": 2, "output_dim": 1}
_DEFORMED = {"strides": (1, 1, 2, 1), "pads": (1, 0, 0, 0)}
_OFFSETS = uniform(0.1, 0.9, 2, 6, 2, 3)

SAMPLES = {
    "ResizeBilinear": [case(_X, size=_SIZE, **how) for how in _CENTRES],
    **{
        name: [case(_X, _SIZE, **how) for how in _CENTRES]
        for name in ("ResizeBilinearV2", "ResizeBicubic")
    },
    **{
        name: [case(_DY, _X, **how) for how in _CENTRES]
        for name in ("ResizeBilinearGrad", "ResizeBicubicGrad")
    },
    "ResizeLinear1D": [case(normal(2, 1, 3), (5,), **how) for how in _LINEAR],
    "ResizeLinear1DGrad": [case(normal(2, 1, 5), normal(2, 1, 3), **how) for how in _LINEAR],
    "ResizeNearestNeighbor": [case(_X, size=_SIZE, **how) for how in _ALIGNED],
    "ResizeNearestNeighborGrad": [case(_DY, (3, 4), **how) for how in _ALIGNED],
    "ResizeNearestNeighborV2": [case(_NHWC, np.array(_SIZE, "int32"), **how) for how in _CENTRES],
    "ResizeNearestNeighborV2Grad": [
        case(_DY, (3, 4), data_format="NCHW", **how) for how in _CENTRES
    ],
    "ResizeV2": [case(_X, _UNREAD, _UNREAD, (2, 1, 5, 3), **how) for how in _V2],
    "ResizeV2Grad": [case(_DY, _UNREAD, _UNREAD, (2, 1, 3, 4), **how) for how in _V2],
    "ResizeArea": [case(_NHWC, _SIZE, **how) for how in _ALIGNED],
    "UpsampleNearest3D": [case(normal(*_VOLUME), **how) for how in _UPSAMPLINGS],
    "UpsampleNearest3DGrad": [
        case(normal(2, 1, 2, 3, 4), input_size=_VOLUME, **how) for how in _UPSAMPLINGS
    ],
    "UpsampleTrilinear3D": [case(normal(*_VOLUME), **how) for how in _TRILINEAR],
    "UpsampleTrilinear3DGrad": [
        case(normal(2, 1, 2, 3, 4), input_size=_VOLUME, **how) for how in _TRILINEAR
    ],
    "ScaleAndTranslate": [
        case(_NHWC, _SIZE, *_MOTION, kernel_type=name, antialias=name != "triangle")
        for name in _KERNELS
    ],
    "ScaleAndTranslateGrad": [case(_NHWC_DY, _NHWC, *_MOTION)],
    "GridSampler2D": [case(_X, _GRID_2D, **how) for how in _GRIDS],
    "GridSampler2DGrad": [case(normal(2, 1, 1, 3), _X, _GRID_2D, **how) for how in _GRIDS[::2]],
    "GridSampler3D": [case(normal(2, 1, 2, 2, 3), _GRID_3D, **how) for how in _GRIDS[::2]],
    "GridSampler3DGrad": [case(normal(2, 1, 1, 2, 1), normal(2, 1, 2, 2, 3), _GRID_3D)],
    "AffineGrid": [
        case(normal(2, 2, 3), (2, 1, 2, 3)),
        case(normal(1, 3, 4), (1, 1, 1, 2, 3), align_corners=True),
    ],
    "AffineGridGrad": [case(normal(2, 2, 3, 2), (2, 1, 2, 3), **how) for how in _ALIGNED],
    "CropAndResize": [
        *(case(_NHWC, *_BOXES, (2, 3), method=name, extrapolation_value=0.5) for name in _METHODS),
        case(_NHWC, *_BOXES, (1, 1)),
    ],
    "CropAndResizeGradImage": [case(normal(2, 2, 3, 1), *_BOXES, (2, 3, 4, 1), T="float64")],
    "CropAndResizeGradBoxes": [case(normal(2, 2, 3, 1), _NHWC, *_BOXES)],
    "ROIAlign": [case(_X, _ROIS, **_BINS), case(_X, _ROIS, **_BINS, sample_num=1, roi_end_mode=0)],
    "ROIAlignGrad": [case(normal(2, 1, 2, 1), _ROIS, (2, 1, 3, 4), **_BINS)],
    "PSROIPooling": [case(normal(1, 4, 3, 3), _PS_ROIS, **_PS)],
    "PSROIPoolingGrad": [case(normal(2, 1, 2, 2), _PS_ROIS, input_size=(3, 3), **_PS)],
    "DeformableOffsets": [
        case(_X, _OFFSETS, ksize=(1, 2), **_DEFORMED),
        case(
            normal(1, 2, 3, 2),
            uniform(-0.9, -0.1, 1, 2, 1, 8),
            strides=(1, 1, 1, 1),
            pads=(0, 0, 0, 0),
            ksize=(1, 2),
            dilations=(1, 1, 2, 1),
            data_format="NHWC",
            deformable_groups=2,
            modulated=False,
        ),
    ],
    "DeformableOffsetsGrad": [
        case(normal(2, 1, 2, 6), _X, _OFFSETS, kernel_size=(1, 2), **_DEFORMED)
    ],
    "ResizeAreaGrad": [case(_NHWC_DY, _NHWC, **how) for how in _ALIGNED],
    "ScaleAndTranslateGradMotion": [case(_NHWC_DY, _NHWC, *_MOTION)],
}
