"""Samples of summaries, hooks and checks. The kernels that irc lacks have none."""

import numpy as np

from irc.ops.cases import case, each, normal

_ROIS = np.array([[0, 0.25, 1.125, 4.25, 5.125]], "float32")
_BINS = {"pooled_height": 2, "pooled_width": 1, "num_rois": 1, "spatial_scale": 0.5, "out_dim": 1}
_FEATURES = {"batch_size": 1, "channels": 4, "height": 3, "width": 2}

SAMPLES = {
    **each("ScalarSummary TensorSummary HistogramSummary", [case("loss", normal(1))]),
    "ImageSummary": [case("image", normal(1, 1, 2, 2))],
    "InsertGradientOf": [case(normal(2), f=lambda dout: 2 * dout)],
    "_DynamicLossScale": [case(normal(2), np.array(8.0))],
    **each("CheckNumerics NPUClearFloatStatus", [case(normal(2))]),
    "NPUAllocFloatStatus": [case()],
    "PsROIPooling": [case(normal(1, 4, 3, 2), _ROIS, group_size=2, **_BINS)],
    "PsROIPoolingGrad": [
        case(normal(1, 1, 2, 1), _ROIS, np.array([0, 2]).reshape(1, 1, 2, 1), **_FEATURES, **_BINS)
    ],
}
