"""Rules of sliding windows as columns or channels. Each is the operator's transpose."""

from irc import bprop_getters
from irc import functional as F
from irc import ops as P


@bprop_getters.register(P.Im2Col)
def get_bprop_im2col(self):
    fold = P.Col2Im(self.ksizes, self.dilations, self.pads, self.strides)
    return lambda x, out, dout: (fold(dout, x.shape[2:]),)


@bprop_getters.register(P.Col2Im)
def get_bprop_col2im(self):
    unfold = P.Im2Col(self.kernel_size, self.stride, self.dilation, self.padding)
    return lambda x, size, out, dout: (unfold(dout), F.zeros_like(size))


@bprop_getters.register(P.ExtractImagePatches)
def get_bprop_extract_image_patches(self):
    fold = P.ExtractImagePatchesGrad(self.ksizes, self.strides, self.rates, self.padding)
    return lambda x, out, dout: (fold(dout, x.shape),)


@bprop_getters.register(P.ExtractVolumePatches)
def get_bprop_extract_volume_patches(self):
    fold = P.ExtractVolumePatchesGrad(self.kernel_size, self.strides, self.padding)
    return lambda x, out, dout: (fold(dout, x.shape),)
