"""Zeros, ties, repeated indices, empty axes and overflow, on both back ends."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import irc
from irc import ops as P
from tests import paths


def f32(values):
    return np.array(values, "float32")


def origin_distance(p):
    return lambda x: P.Cdist(p)(x, np.zeros((1, 2), x.dtype))


REPEATED = np.array([0, 0, -1])
GRADIENTS = {
    "one zero factor": (P.ReduceProd(), [2, 0, 3, 4], [0, 24, 0, 0]),
    "two zero factors": (P.ReduceProd(), [0, 0, 3], [0, 0, 0]),
    "running product": (lambda x: P.CumProd()(x, 0), [0, 2, 3], [9, 0, 0]),
    "singular determinant": (P.MatrixDeterminant(), [[1, 2], [2, 4]], [[4, -2], [-2, 1]]),
    "determinant of zero": (P.MatrixDeterminant(), np.zeros((3, 3)), np.zeros((3, 3))),
    **{
        f"{p}-norm at the origin": (origin_distance(p), [[0, 0]], [[0, 0]])
        for p in (0.5, 1, 2, 3, np.inf)
    },
    "norm on an axis": (origin_distance(0.5), [[0, 4]], [[0, 1]]),
    "equal rows": (P.Pdist(), [[1, 2], [1, 2]], [[0, 0], [0, 0]]),
    "squares past float16": (origin_distance(2), [[3000, 4000]], [[0.6, 0.8]]),
    "tied maxima": (P.ReduceMax(), [3, 3, 1], [0.5, 0.5, 0]),
    "tied minima": (P.ReduceMin(), [1, 3, 1], [0.5, 0, 0.5]),
    "tie with a position": (lambda x: P.ArgMaxWithValue()(x)[1], [3, 3, 1], [1, 0, 0]),
    "tied top k": (lambda x: P.TopK()(x, 2)[0], [1, 3, 3, 3], [0, 1, 1, 0]),
    "tied nth": (lambda x: P.NthElement()(x, 1), [2, 5, 2], [0.5, 0, 0.5]),
    "tied median": (lambda x: P.Median(True)(x)[0], [2, 5, 2], [0.5, 0, 0.5]),
    "tied unique": (lambda x: P.Unique()(x)[0], [2, 5, 2], [0.5, 1, 0.5]),
    "tied scatter": (
        lambda u: P.ScatterMax()(np.ones(2, u.dtype), REPEATED, u),
        [2, 2, 1],
        [0.5, 0.5, 0.5],
    ),
    "overwritten update": (
        lambda u: P.ScatterUpdate()(np.ones(2, u.dtype), REPEATED, u),
        [1, 2, 3],
        [0, 1, 1],
    ),
    "repeated indices": (
        lambda x: P.Gather()(x, REPEATED, 0) * f32([0.2, 0.3, 1]),
        [1, 2, 3],
        [0.5, 0, 1],
    ),
    "hue of yellow": (lambda x: P.RGBToHSV()(x)[0], [1, 1, 0], [-1 / 6, 1 / 6, 0]),
    "black": (P.RGBToHSV(), [0, 0, 0], [1 / 3, 1 / 3, 1 / 3]),
    "empty boxes": (lambda a: P.IOU()(a, a), [[1, 1, 0, 0]], [[0, 0, 0, 0]]),
    "empty broadcast": (P.BroadcastTo((2, 0)), [[1], [2]], [[0], [0]]),
    "empty tile": (lambda x: P.Tile()(x, (0,)), [1, 2], [0, 0]),
    "empty slice": (lambda x: P.StridedSlice()(x, (1,), (1,), (2,)), [1, 2], [0, 0]),
    "nothing selected": (lambda x: P.MaskedSelect()(x, x > 5), [1, 2], [0, 0]),
    "quantized range": (
        lambda x: P.FakeQuantPerLayer(num_bits=2)(x, f32([-1]), f32([2])),
        [-1.5, -1, 0.3, 2, 2.5],
        [0, 1, 1, 1, 0],
    ),
}


@pytest.mark.parametrize("name", GRADIENTS)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), ("float16", 2e-3)])
def test_gradient(gradient, name, dtype, tolerance):
    f, x, expected = GRADIENTS[name]
    got = gradient(f, np.array(x, dtype))
    assert got.dtype == dtype
    assert_allclose(got, expected, rtol=tolerance, atol=1e-6)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_distance_whose_squares_leave_float32(gradient, scale):
    assert_allclose(gradient(origin_distance(2), f32([[3, 4]]) * scale), [[0.6, 0.8]], rtol=1e-5)


def test_mean_of_more_elements_than_float16_can_count(run, gradient):
    x = np.full(70_000, 2, "float16")
    assert run(P.ReduceMean(), x) == 2
    assert_allclose(gradient(lambda x: P.ReduceMean()(x) * 1000, x), 1 / 70, rtol=2e-3)


def test_float16_product_that_overflows_on_the_way(run):
    assert_allclose(run(P.ReduceProd(), np.array([300, 300, 0.01], "float16")), 900, rtol=2e-3)


def test_float16_boxes_with_areas_past_its_range(run):
    boxes = np.array([[0, 0, 399, 399], [0, 0, 399, 199]], "float16")
    assert_allclose(run(P.IOU(), boxes, boxes), [[1, 0.5], [0.5, 1]])


def test_masked_infinities_do_not_spread(run):
    x = f32([[1, np.inf], [np.nan, 2]])
    assert run(P.Trace(), x) == 3
    assert_array_equal(run(P.Diag(), x[0]), [[1, 0], [0, np.inf]])
    assert_array_equal(run(P.Tril(-1), x.T), [[0, 0], [np.inf, 0]])
    assert_array_equal(run(lambda t, i: P.EmbeddingLookup()(t, i, 0), x, np.array([7])), [[0, 0]])


def test_adam_step_with_a_zero_gradient_is_differentiable(gradient):
    zero = f32([0])
    step = lambda g: P.Adam()(zero, zero, zero, 0.9, 0.99, 0.1, 0.9, 0.99, 0.5, g)[0]  # noqa: E731
    assert_allclose(gradient(step, zero), [-0.1 * 0.1 / 0.5], rtol=1e-5)


@pytest.mark.slow
def test_repeated_indices_lose_no_update_on_threads():
    table, rows = np.zeros((4, 64), "float32"), np.zeros(50_000, "int64")
    model = irc.to_onnx(irc.grad(lambda t, i: P.Gather()(t, i, 0).sum()), table, rows)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feed = {i.name: x for i, x in zip(session.get_inputs(), (table, rows), strict=True)}
    for _ in range(30):
        assert_array_equal(session.run(None, feed)[0][0], 50_000)


def test_embedding_gradient_is_row_sparse():
    op, table, rows = P.SparseGatherV2(), np.zeros((3, 1), "float32"), REPEATED
    rule = irc.load(paths.ROOT / "generated/SparseGatherV2_bprop.mindir").bind(op)
    dx = rule(table, rows, 0, op(table, rows, 0), f32([[0.2], [0.3], [1]]))[0]
    assert_array_equal(dx.indices, [0, 0, 2])
    assert_allclose(np.asarray(dx), [[0.5], [0], [1]])
