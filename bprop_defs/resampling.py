"""Rules of resizing and sampling. Each is a weighted gather, whose transpose is a weighted sum.

A resize is linear, so the gradient of its gradient operator is the resize again.
"""

from irc import bprop_getters
from irc import functional as F
from irc import ops as P

CONSTANT_REGIONS = "the regions are constants, and get zeros"


def _centres(self):
    return self.align_corners, self.half_pixel_centers


@bprop_getters.register(P.ResizeBilinear)
def get_bprop_resize_bilinear(self):
    gradient = P.ResizeBilinearGrad(*_centres(self))
    return lambda x, out, dout: (F.unbroadcast(gradient(dout, x), x),)


@bprop_getters.register(P.ResizeBilinearV2)
def get_bprop_resize_bilinear_v2(self):
    gradient = P.ResizeBilinearGrad(*_centres(self))
    return lambda x, size, out, dout: (F.unbroadcast(gradient(dout, x), x), F.zeros_like(size))


@bprop_getters.register(P.ResizeBilinearGrad)
def get_bprop_resize_bilinear_grad(self):
    resize = P.ResizeBilinearV2(*_centres(self))
    return lambda dy, x, out, dout: (F.unbroadcast(resize(dout, dy.shape[2:]), dy), F.zeros_like(x))


@bprop_getters.register(P.ResizeBicubic)
def get_bprop_resize_bicubic(self):
    gradient = P.ResizeBicubicGrad(*_centres(self))
    return lambda x, size, out, dout: (F.unbroadcast(gradient(dout, x), x), F.zeros_like(size))


@bprop_getters.register(P.ResizeBicubicGrad)
def get_bprop_resize_bicubic_grad(self):
    resize = P.ResizeBicubic(*_centres(self))
    return lambda dy, x, out, dout: (F.unbroadcast(resize(dout, dy.shape[2:]), dy), F.zeros_like(x))


@bprop_getters.register(P.ResizeLinear1D)
def get_bprop_resize_linear(self):
    gradient = P.ResizeLinear1DGrad(self.coordinate_transformation_mode)
    return lambda x, size, out, dout: (F.unbroadcast(gradient(dout, x), x), F.zeros_like(size))


@bprop_getters.register(P.ResizeLinear1DGrad)
def get_bprop_resize_linear_grad(self):
    resize = P.ResizeLinear1D(self.coordinate_transformation_mode)
    return lambda dy, x, out, dout: (F.unbroadcast(resize(dout, dy.shape[2:]), dy), F.zeros_like(x))


@bprop_getters.register(P.ResizeNearestNeighbor)
def get_bprop_resize_nearest(self):
    gradient = P.ResizeNearestNeighborGrad(self.align_corners)
    return lambda x, out, dout: (F.unbroadcast(gradient(dout, x.shape[2:]), x),)


@bprop_getters.register(P.ResizeNearestNeighborGrad)
def get_bprop_resize_nearest_grad(self):
    resize = P.ResizeNearestNeighborV2(self.align_corners, False, "NCHW")
    return lambda dy, size, out, dout: (
        F.unbroadcast(resize(dout, dy.shape[2:]), dy),
        F.zeros_like(size),
    )


def _height_and_width(self, x):
    return x.shape[2:] if self.data_format == "NCHW" else x.shape[1:3]


@bprop_getters.register(P.ResizeNearestNeighborV2)
def get_bprop_resize_nearest_v2(self):
    gradient = P.ResizeNearestNeighborV2Grad(*_centres(self), self.data_format)

    def bprop(x, size, out, dout):
        return F.unbroadcast(gradient(dout, _height_and_width(self, x)), x), F.zeros_like(size)

    return bprop


@bprop_getters.register(P.ResizeNearestNeighborV2Grad)
def get_bprop_resize_nearest_v2_grad(self):
    resize = P.ResizeNearestNeighborV2(*_centres(self), self.data_format)

    def bprop(dy, size, out, dout):
        return F.unbroadcast(resize(dout, _height_and_width(self, dy)), dy), F.zeros_like(size)

    return bprop


def _transposed_v2(operator, self):
    transpose = operator(self.coordinate_transformation_mode, self.mode)

    def bprop(x, roi, scales, sizes, out, dout):
        dx = transpose(dout, roi, scales, x.shape)
        return F.unbroadcast(dx, x), F.zeros_like(roi), F.zeros_like(scales), F.zeros_like(sizes)

    return bprop


@bprop_getters.register(P.ResizeV2)
def get_bprop_resize_v2(self):
    return _transposed_v2(P.ResizeV2Grad, self)


@bprop_getters.register(P.ResizeV2Grad)
def get_bprop_resize_v2_grad(self):
    return _transposed_v2(P.ResizeV2, self)


@bprop_getters.register(P.ResizeArea)
def get_bprop_resize_area(self):
    gradient = P.ResizeAreaGrad(self.align_corners)
    return lambda x, size, out, dout: (F.unbroadcast(gradient(dout, x), x), F.zeros_like(size))


@bprop_getters.register(P.UpsampleNearest3D)
def get_bprop_upsample_nearest(self):
    def bprop(x, out, dout):
        gradient = P.UpsampleNearest3DGrad(x.shape, self.output_size, self.scales)
        return (F.unbroadcast(gradient(dout), x),)

    return bprop


@bprop_getters.register(P.UpsampleNearest3DGrad)
def get_bprop_upsample_nearest_grad(self):
    upsample = P.UpsampleNearest3D(self.output_size, self.scales)
    return lambda dy, out, dout: (F.unbroadcast(upsample(dout), dy),)


@bprop_getters.register(P.UpsampleTrilinear3D)
def get_bprop_upsample_trilinear(self):
    def bprop(x, out, dout):
        settings = self.output_size, self.scales, self.align_corners
        return (F.unbroadcast(P.UpsampleTrilinear3DGrad(x.shape, *settings)(dout), x),)

    return bprop


@bprop_getters.register(P.UpsampleTrilinear3DGrad)
def get_bprop_upsample_trilinear_grad(self):
    upsample = P.UpsampleTrilinear3D(self.output_size, self.scales, self.align_corners)
    return lambda dy, out, dout: (F.unbroadcast(upsample(dout), dy),)


@bprop_getters.register(P.ScaleAndTranslate)
def get_bprop_scale_and_translate(self):
    settings = self.kernel_type, self.antialias

    def bprop(x, size, scale, shift, out, dout):
        dx = P.ScaleAndTranslateGrad(*settings)(dout, x, scale, shift)
        d_scale, d_shift = P.ScaleAndTranslateGradMotion(*settings)(dout, x, scale, shift)
        return (
            F.unbroadcast(dx, x),
            F.zeros_like(size),
            F.unbroadcast(d_scale, scale),
            F.unbroadcast(d_shift, shift),
        )

    return bprop


@bprop_getters.register(P.GridSampler2D)
def get_bprop_grid_sampler_2d(self):
    gradients = P.GridSampler2DGrad(self.interpolation_mode, self.padding_mode, self.align_corners)
    return lambda x, grid, out, dout: gradients(dout, x, grid)


@bprop_getters.register(P.GridSampler3D)
def get_bprop_grid_sampler_3d(self):
    gradients = P.GridSampler3DGrad(self.interpolation_mode, self.padding_mode, self.align_corners)
    return lambda x, grid, out, dout: gradients(dout, x, grid)


@bprop_getters.register(P.AffineGrid)
def get_bprop_affine_grid(self):
    gradient = P.AffineGridGrad(self.align_corners)
    return lambda theta, size, out, dout: (
        F.unbroadcast(gradient(dout, size), theta),
        F.zeros_like(size),
    )


@bprop_getters.register(P.AffineGridGrad)
def get_bprop_affine_grid_grad(self):
    grid = P.AffineGrid(self.align_corners)
    return lambda dy, size, out, dout: (F.unbroadcast(grid(dout, size), dy), F.zeros_like(size))


@bprop_getters.register(P.CropAndResize)
def get_bprop_crop_and_resize(self):
    def bprop(x, boxes, which, size, out, dout):
        dx = P.CropAndResizeGradImage(dout.dtype, self.method)(dout, boxes, which, x.shape)
        d_boxes = P.CropAndResizeGradBoxes(self.method)(dout, x, boxes, which)
        return (
            F.unbroadcast(dx, x),
            F.unbroadcast(d_boxes, boxes),
            F.zeros_like(which),
            F.zeros_like(size),
        )

    return bprop


def _bins(self):
    sizes = self.pooled_height, self.pooled_width
    return *sizes, self.spatial_scale, self.sample_num, self.roi_end_mode


@bprop_getters.register(P.ROIAlign, convention=CONSTANT_REGIONS)
def get_bprop_roi_align(self):
    gradient = P.ROIAlignGrad(*_bins(self))
    return lambda x, rois, out, dout: (
        F.unbroadcast(gradient(dout, rois, x.shape), x),
        F.zeros_like(rois),
    )


@bprop_getters.register(P.ROIAlignGrad, convention=CONSTANT_REGIONS)
def get_bprop_roi_align_grad(self):
    align = P.ROIAlign(*_bins(self))

    def bprop(dy, rois, shape, out, dout):
        return (
            F.unbroadcast(F.reshape(align(dout, rois), dy.shape), dy),
            F.zeros_like(rois),
            F.zeros_like(shape),
        )

    return bprop


@bprop_getters.register(P.PSROIPooling)
def get_bprop_ps_roi_pooling(self):
    def bprop(x, rois, out, dout):
        settings = self.spatial_scale, self.group_size, self.output_dim
        gradient = P.PSROIPoolingGrad(x.shape[2:], *settings, images=x.shape[0])
        return F.unbroadcast(gradient(dout, rois), x), F.zeros_like(rois)

    return bprop


@bprop_getters.register(P.PSROIPoolingGrad)
def get_bprop_ps_roi_pooling_grad(self):
    pool = P.PSROIPooling(self.spatial_scale, self.group_size, self.output_dim)
    return lambda dy, rois, out, dout: (F.unbroadcast(pool(dout, rois), dy), F.zeros_like(rois))


@bprop_getters.register(P.DeformableOffsets)
def get_bprop_deformable_offsets(self):
    window = self.strides, self.pads, self.ksize, self.dilations
    gradients = P.DeformableOffsetsGrad(
        *window, self.data_format, self.deformable_groups, self.modulated
    )
    return lambda x, offsets, out, dout: gradients(dout, x, offsets)


@bprop_getters.register(P.ScaleAndTranslateGrad)
@bprop_getters.register(P.GridSampler2DGrad)
@bprop_getters.register(P.GridSampler3DGrad)
@bprop_getters.register(P.CropAndResizeGradImage)
@bprop_getters.register(P.CropAndResizeGradBoxes)
@bprop_getters.register(P.DeformableOffsetsGrad)
def get_bprop_second_order(self):
    """The derivative of a gradient operator's own definition."""

    def bprop(*args):
        return F.operator_vjp(self, args[:-2], args[-1])

    return bprop
