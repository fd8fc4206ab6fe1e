"""Rules of the gamma function and of colour conversion."""

from irc import bprop_getters
from irc import functional as F
from irc import ops as P


@bprop_getters.register(P.Mvlgamma)
def get_bprop_mvlgamma(self):
    return lambda x, out, dout: (P.MvlgammaGrad(self.p)(dout, x),)


@bprop_getters.register(P.RGBToHSV)
def get_bprop_rgb_to_hsv(self):
    return lambda images, out, dout: F.operator_vjp(self, (images,), dout)
