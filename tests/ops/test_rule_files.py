"""The exported rules hold their gradients, so that a runtime without irc can execute them."""

import re

import numpy as np
import pytest

import irc
from irc.commands.catalog import rule_calls
from irc.core.primitives.convert import wrap
from irc.ops.base import operator_class
from irc.ops.cases import case, complex_normal, normal, positive, uniform
from irc.support import tree
from irc.support.files import library_folder

MOST_DELEGATING = 25


def test_only_a_few_gradient_operators_leave_their_rule_to_autodiff():
    calls = rule_calls(library_folder("generated"))
    delegating = [name for name in calls if "F.operator_vjp" in calls[name].functions]
    assert [name for name in delegating if not re.search("Grad|Backprop", name)] == []
    assert 0 < len(delegating) <= MOST_DELEGATING


TIED = np.array([[1.0, 2.0], [1.0, 2.0], [0.0, 2.0]])
TWICE = np.array([1, -2, 0])  # with three rows, the first two are the same
VOLUME, FILTERS = normal(1, 2, 2, 3, 2), normal(2, 1, 2, 1, 3)
UPWARDS = {"in_channel": 2, "out_channel": 1, "kernel_size": (2, 1, 3)}
DOWNWARDS = {"out_channel": 2, "kernel_size": 3, "stride": 2}
CHANNELS = normal(3), normal(3), normal(3), positive(3)
ROIS = np.array([[[1, 0], [0.1, 1.2], [0.2, 0.1], [3.1, 2.9], [2.2, 0.9]]])
RATES = 0.8, 0.7, 0.1, 0.9, 0.99, 1e-3

# Ties, repeated positions, zeros and attribute values that the samples do not have.
AWKWARD = [
    ("ReduceMax", case(TIED, (0, -2))),
    ("ReduceProd", case(TIED, -1, keep_dims=True)),
    ("ReduceMean", case(normal(), 0)),
    ("ReduceSum", case(normal(2, 0), 1)),
    ("CumProd", case(TIED, 0, reverse=True)),
    ("Tile", case(normal(2, 3), (2,))),
    ("Tile", case(normal(2), (2, 0))),
    ("Gather", case(normal(2, 3, 3), np.array([[2, 2], [0, -1]]), 2, batch_dims=-1)),
    ("ScatterUpdate", case(TIED, TWICE, normal(3, 2))),
    ("TensorScatterUpdate", case(TIED, TWICE[:, None], normal(3, 2))),
    ("TensorScatterElements", case(TIED, TWICE[:, None], normal(3, 1))),
    ("ScatterMax", case(TIED, TWICE, TIED)),
    ("TensorScatterMin", case(TIED, TWICE[:, None], TIED)),
    ("UnsortedSegmentMax", case(np.vstack([TIED, [0, 0]]), np.array([0, 0, -1, 5]), 2)),
    ("MaxUnpool2D", case(normal(1, 1, 1, 2), np.array([[[[3, 3]]]]), ksize=2)),
    ("Conv3DTranspose", case(VOLUME, FILTERS, **UPWARDS, stride=3, pad_mode="same")),
    ("Conv3DTranspose", case(VOLUME, FILTERS, **UPWARDS, stride=(3, 2, 1))),
    (
        "Conv3DTranspose",
        case(VOLUME, FILTERS, **UPWARDS, stride=2, dilation=3, pad_mode="pad", output_padding=2),
    ),
    (
        "Conv2DTranspose",
        case(normal(1, 2, 2, 3), normal(2, 1, 3, 3), (1, 1, 4, 5), **DOWNWARDS, pad_mode="same"),
    ),
    (
        "MaxPool3DGrad",
        case(VOLUME, None, normal(1, 2, 1, 2, 1), kernel_size=2, strides=2, pad_mode="pad"),
    ),
    ("PSROIPooling", case(normal(2, 4, 3, 3), ROIS, spatial_scale=1.0, group_size=2, output_dim=1)),
    ("BatchMatMul", case(normal(2, 3, 4), normal(2, 3), transpose_a=True, transpose_b=True)),
    *(("Cdist", case(TIED, TIED[1:], p=p)) for p in (0.5, 1.0, 1.5, 2.0, 3.0, np.inf)),
    (
        "FFTWithSize",
        case(complex_normal(3, 3), signal_ndim=2, inverse=True, real=True, signal_sizes=(3, 5)),
    ),
    (
        "FFTWithSize",
        case(complex_normal(4), signal_ndim=1, inverse=True, real=True, onesided=False),
    ),
    ("FFTWithSize", case(normal(3, 5), signal_ndim=2, inverse=False, real=True, norm="ortho")),
    ("BatchNorm", case(normal(1, 3), *CHANNELS, is_training=True)),
    ("LayerNorm", case(np.ones((2, 3)), *CHANNELS[:2], epsilon=0.01)),
    ("NLLLoss", case(normal(2, 3), np.array([-100, -100]), positive(3))),
    ("SmoothL1Loss", case(TIED, TIED[::-1])),
    ("KLDivLoss", case(normal(3, 2), TIED, reduction="batchmean")),
    ("BCEWithLogitsLoss", case(TIED * 400, uniform(0, 1, 3, 2), positive(2), positive(3, 1))),
    ("Adam", case(normal(2), normal(2), np.zeros(2), *RATES, np.array([0.0, 1.0]))),
    ("DropoutDoMask", case(normal(3), np.uint8([5]), np.array(0.0))),
]


@pytest.mark.parametrize(("name", "sample"), AWKWARD, ids=[name for name, _ in AWKWARD])
def test_a_rule_is_the_derivative_of_its_operators_definition(name, sample):
    op, args = operator_class(name)(**sample.attributes), sample.arguments()
    varied = [k for k, x in enumerate(args) if isinstance(x, np.ndarray) and x.dtype.kind in "fc"]

    def gradients(apply):
        def function(*xs):
            given = dict(zip(varied, xs, strict=True))
            return tree.leaves(apply(*wrap([given.get(k, x) for k, x in enumerate(args)])))

        outs, pull = irc.vjp(function, *(args[k] for k in varied))
        return pull([np.cos(np.arange(y.size)).reshape(y.shape) + 0 * y for y in outs])

    for by_rule, by_definition in zip(gradients(op), gradients(op.expand), strict=True):
        np.testing.assert_allclose(by_rule, by_definition, atol=1e-10, equal_nan=False, strict=True)
