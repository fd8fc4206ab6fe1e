"""Resizing and sampling against onnxruntime's own operators, and against formulas."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper

import irc
from irc import ops as P


def onnx_node(op_type, *inputs, **attributes):
    feed = {f"x{k}": x for k, x in enumerate(inputs) if x is not None}
    names = ["" if x is None else f"x{k}" for k, x in enumerate(inputs)]
    graph = helper.make_graph(
        [helper.make_node(op_type, names, ["y"], **attributes)],
        op_type,
        [
            helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for k, x in feed.items()
        ],
        [helper.make_empty_tensor_value_info("y")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)[0]


@pytest.fixture
def x(rng):
    return rng.normal(size=(2, 2, 5, 6)).astype("float32")


CENTRES = {
    "asymmetric": {},
    "align_corners": {"align_corners": True},
    "half_pixel": {"half_pixel_centers": True},
}


@pytest.mark.parametrize("size", [(8, 4), (1, 13)])
@pytest.mark.parametrize("centres", CENTRES)
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resizing_matches_onnxruntime(run, x, mode, centres, size):
    ours = {
        "nearest": P.ResizeNearestNeighborV2(**CENTRES[centres], data_format="NCHW"),
        "linear": P.ResizeBilinearV2(**CENTRES[centres]),
        "cubic": P.ResizeBicubic(**CENTRES[centres]),
    }[mode]
    more = {"nearest_mode": "floor" if centres == "asymmetric" else "round_prefer_ceil"}
    if (mode, centres) == ("cubic", "half_pixel"):
        more = {"cubic_coeff_a": -0.5, "exclude_outside": 1}
    want = onnx_node(
        "Resize",
        x,
        None,
        None,
        np.int64([2, 2, *size]),
        mode=mode,
        coordinate_transformation_mode=centres,
        **more,
    )
    assert_allclose(run(lambda x: ours(x, size), x), want, atol=5e-3 if mode == "cubic" else 2e-5)


def test_bicubic_places_are_rounded_to_1024ths(run):
    ramp = np.arange(8, dtype="float32").reshape(1, 1, 1, 8)
    got = run(lambda x: P.ResizeBicubic(half_pixel_centers=True)(x, (1, 5)), ramp)
    assert_allclose(got[0, 0, 0, 1], 1 + 922 / 1024, atol=1e-5)  # and not 1.9


@pytest.mark.parametrize(
    ("op", "want"),
    [
        (P.UpsampleNearest3D(scales=(1.0, 1.0, 1.1)), [0, 1, 2, 3, 4]),
        (P.UpsampleTrilinear3D(scales=(1.0, 1.0, 1.1)), [0, 1, 2, 3, 4]),
        (P.UpsampleNearest3D(scales=(1.0, 1.0, 2.1)), [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]),
    ],
)
def test_a_scale_that_keeps_or_doubles_a_size(run_unsized, op, want):
    ramp = np.arange(5, dtype="float32").reshape(1, 1, 1, 1, 5)
    assert_allclose(op(ramp).ravel(), want)
    assert_allclose(run_unsized(op, [ramp], [[4]])[0].ravel(), want)


def test_a_scale_places_the_samples_even_when_the_size_is_rounded(x):
    want = onnx_node("Resize", x[None], None, np.float32([1, 1, 1.75, 1.5, 0.75]), mode="linear")
    assert_allclose(P.UpsampleTrilinear3D(scales=(1.75, 1.5, 0.75))(x[None]), want, atol=1e-5)


def test_area_resizing_is_the_mean_of_a_common_refinement(run, x):
    fine = x.repeat(3, 1).repeat(7, 2)
    assert_allclose(
        run(lambda x: P.ResizeArea()(x, (3, 7)), x),
        fine.reshape(2, 3, 2, 7, 5, 6).mean((2, 4)),
        atol=1e-6,
    )


def test_a_nan_pixel_stays_local(run, x):
    x[..., 0, 0] = np.nan
    assert np.isfinite(run(P.ResizeBilinear((10, 12)), x)[..., 2:, :]).all()


def mitchell_netravali(b, c):
    near = np.poly1d([12 - 9 * b - 6 * c, 12 * b + 6 * c - 18, 0, 6 - 2 * b])
    far = np.poly1d([-b - 6 * c, 6 * b + 30 * c, -12 * b - 48 * c, 8 * b + 24 * c])
    return lambda d: np.select([d < 1, d < 2], [near(d), far(d)]) / 6


KERNELS = {
    **{f"lanczos{r}": lambda d, r=r: np.sinc(d) * np.sinc(d / r) * (d < r) for r in (1, 3, 5)},
    "gaussian": lambda d: np.exp(-(d**2) / (2 * 0.5**2)) * (d < 1.5),
    "box": lambda d: np.heaviside(0.5 - d, 0.5),
    "triangle": lambda d: np.maximum(1 - d, 0),
    "keyscubic": mitchell_netravali(0, 0.5),
    "mitchellcubic": mitchell_netravali(1 / 3, 1 / 3),
}


@pytest.mark.parametrize("antialias", [True, False])
@pytest.mark.parametrize("kernel", KERNELS)
def test_scale_and_translate_kernels(run, rng, kernel, antialias):
    x = rng.normal(size=(1, 7, 4, 1)).astype("float32")
    scale, shift = np.float32([0.5, 2]), np.float32([0.25, 1.5])
    matrices = [np.zeros((5, 7)), np.zeros((9, 4))]
    for matrix, s, t in zip(matrices, scale, shift, strict=True):
        for i, weights in enumerate(matrix):
            if 0 <= (centre := (i + 0.5 - t) / s) <= len(weights):
                width = max(1 / s, 1) if antialias else 1
                weights[:] = KERNELS[kernel](abs(np.arange(len(weights)) + 0.5 - centre) / width)
                weights /= weights.sum()
    op = P.ScaleAndTranslate(kernel, antialias)
    y = run(lambda x, scale, shift: op(x, (5, 9), scale, shift), x, scale, shift)
    assert_allclose(y[0, ..., 0], matrices[0] @ x[0, ..., 0] @ matrices[1].T, atol=1e-5)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("mode", "rank"), [("bilinear", 2), ("nearest", 2), ("bilinear", 3)])
def test_grid_sampling_matches_onnxruntime(run, rng, mode, rank, padding, aligned):
    x = rng.normal(size=(2, 2, *(3, 4, 5)[:rank])).astype("float32")
    grid = rng.uniform(-3, 3, (2, *(4,) * rank, rank)).astype("float32")
    want = onnx_node(
        "GridSample",
        x,
        grid,
        mode=mode.removeprefix("bi"),
        padding_mode=padding,
        align_corners=aligned,
    )
    assert_allclose(
        run(getattr(P, f"GridSampler{rank}D")(mode, padding, aligned), x, grid), want, atol=1e-5
    )


@pytest.mark.parametrize("aligned", [False, True])
def test_the_identity_grid_gives_the_image_back(x, aligned):
    grid = P.AffineGrid(aligned)(np.float32([np.eye(2, 3)] * 2), x.shape)
    assert_allclose(P.GridSampler2D(align_corners=aligned)(x, grid), x, atol=1e-5)


def test_repeated_points_add_their_gradients(run):
    gradient = irc.grad(lambda x, grid: P.GridSampler2D(align_corners=True)(x, grid).sum())
    dx = run(gradient, np.ones((1, 1, 2, 2), "float32"), np.full((1, 100, 100, 2), -1, "float32"))
    assert dx.ravel().tolist() == [10_000, 0, 0, 0]


ROIS = np.float32(
    [[1, 0.4, 0.7, 9.3, 7.6], [0, -4, -3, 2, 3], [0, 3, 3, 3.2, 3.1], [1, 6, 5, 17, 14]]
)


@pytest.mark.parametrize("samples", [0, 1, 3])
def test_roi_align_matches_onnxruntime(run, x, samples):
    want = onnx_node(
        "RoiAlign",
        x,
        ROIS[:, 1:].copy(),
        ROIS[:, 0].astype("int64"),
        output_height=2,
        output_width=3,
        sampling_ratio=samples,
        spatial_scale=0.5,
        coordinate_transformation_mode="output_half_pixel",
    )
    assert_allclose(run(P.ROIAlign(2, 3, 0.5, samples, roi_end_mode=0), x, ROIS), want, atol=1e-5)


@pytest.mark.parametrize("samples", [0, 2])
def test_no_regions_give_a_zero_gradient(run, x, samples):
    gradient = irc.grad(lambda x, rois: P.ROIAlign(2, 2, 1.0, samples)(x, rois).sum())
    assert_array_equal(run(gradient, x, ROIS[:0]), np.zeros_like(x))


def test_position_sensitive_bins_outside_the_image_are_zero(run, rng):
    x = rng.normal(size=(1, 4, 3, 3)).astype("float32")
    y = run(P.PSROIPooling(1.0, 2, 1), x, np.float32([0, 1, 0, 6, 3]).reshape(1, 5, 1))
    assert_allclose(y[0, 0], [[x[0, 0, :2, 1:].mean(), 0], [x[0, 2, 1:, 1:].mean(), 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("method", "centres"), [("bilinear", "align_corners"), ("bilinear_v2", "half_pixel")]
)
def test_cropping_the_whole_image_is_resizing(run, x, method, centres):
    end = 1 if method == "bilinear" else 0.999
    boxes, op = np.float32([[0, 0, end, end]] * 2), P.CropAndResize(method, np.nan)
    y = run(
        lambda x, boxes: op(x, boxes, np.int32([0, 1]), (7, 11)), np.moveaxis(x, 1, 3).copy(), boxes
    )
    assert_allclose(
        np.moveaxis(y, 3, 1), P.ResizeBilinear((7, 11), **CENTRES[centres])(x), atol=1e-5
    )


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
def test_whole_offsets_give_a_shifted_convolution(x, rng, data_format):
    offsets = np.float32([1, 0, 2]).repeat(4).reshape(1, 12, 1, 1) * np.ones(
        (2, 1, 4, 5), "float32"
    )
    w, axis = rng.normal(size=(3, 2, 2, 2)).astype("float32"), data_format.index("C")
    op = P.DeformableOffsets((1, 1, 1, 1), (0, 0, 0, 0), (2, 2), data_format=data_format)
    columns = np.moveaxis(op(np.moveaxis(x, 1, axis), np.moveaxis(offsets, 1, axis)), axis, 1)
    want = 2 * onnx_node("Conv", x[..., 1:].copy(), w, pads=[0, 0, 0, 1])
    assert_allclose(P.Conv2D(3, 2, stride=2)(columns, w), want, atol=1e-5)


@pytest.mark.parametrize(
    "function",
    [
        P.ResizeBilinear((7, 4), half_pixel_centers=True),
        P.ResizeNearestNeighbor((7, 4), align_corners=True),
        lambda x: P.ResizeBicubic()(x, (x.shape[2] * 2, x.shape[3] + 1)),
        lambda x: P.ResizeArea()(x, (3, 2)),
        lambda x: P.UpsampleTrilinear3D(scales=(1.0, 1.5, 2.0))(x[:, None]),
        lambda x: P.ScaleAndTranslate()(x, (3, 4), np.float32([1.5, 0.7]), np.float32([0, 0])),
        lambda x: P.GridSampler2D(padding_mode="reflection")(x, x.transpose(0, 2, 3, 1)),
        lambda x: P.ROIAlign(2, 2, 0.5)(x, ROIS),
        lambda x: P.CropAndResize()(x, ROIS[:, 1:] / 9, np.int32([0, 1, 1, 0]), (2, 3)),
    ],
)
def test_unknown_batch_and_image_sizes(run_unsized, x, function):
    gradient = irc.grad(lambda x: (function(x) ** 2).sum())
    assert_allclose(run_unsized(gradient, [x], [(0, 2, 3)])[0], gradient(x), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: P.ResizeBilinear((2, 2), True, True)(x), "cannot both be True"),
        (lambda x: P.ResizeBilinearV2()(x, (0, 2)), "size.* at least 1"),
        (lambda x: P.UpsampleNearest3D()(x[None]), "one of output_size and scales"),
        (lambda x: P.ScaleAndTranslate("sinc"), "kernel_type must be one of"),
        (lambda x: P.GridSampler2D()(x, x), "the grid must have the shape"),
        (lambda x: P.ROIAlign(2, 2, 1.0)(x[:1], ROIS), "out of bounds"),
        (lambda x: P.PSROIPooling(1.0, 2, 1)(x, ROIS.T[None]), "the features must have the shape"),
    ],
)
def test_bad_arguments_are_named(x, call, message):
    with pytest.raises(irc.Error, match=message):
        call(x)
