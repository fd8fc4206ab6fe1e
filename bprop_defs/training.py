"""Rules of fake quantization, batch-norm folding and optimizer steps."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P

from .helpers import fitted, product, total_for, unrounded

STRAIGHT_THROUGH = "rounding passes the gradient straight through, inside the range"


@bprop_getters.register(P.FakeQuantPerLayer, convention=STRAIGHT_THROUGH)
def get_bprop_fake_quant_per_layer(self):
    passed = P.FakeQuantPerLayerGrad(self.num_bits, 0, self.symmetric, self.narrow_range)
    return lambda x, low, high, out, dout: (passed(dout, x, low, high), *F.zeros_like((low, high)))


@bprop_getters.register(P.FakeQuantPerChannel, convention=STRAIGHT_THROUGH)
def get_bprop_fake_quant_per_channel(self):
    passed = P.FakeQuantPerChannelGrad(
        self.num_bits, 0, self.symmetric, self.narrow_range, self.channel_axis
    )
    return lambda x, low, high, out, dout: (passed(dout, x, low, high), *F.zeros_like((low, high)))


@bprop_getters.register(P.FakeQuantWithMinMaxVars, convention=STRAIGHT_THROUGH)
def get_bprop_fake_quant_with_vars(self):
    gradients = P.FakeQuantWithMinMaxVarsGradient(self.num_bits, self.narrow_range)
    return lambda x, low, high, out, dout: gradients(dout, x, low, high)


@bprop_getters.register(P.FakeQuantWithMinMaxVarsPerChannel, convention=STRAIGHT_THROUGH)
def get_bprop_fake_quant_with_vars_per_channel(self):
    gradients = P.FakeQuantWithMinMaxVarsPerChannelGradient(self.num_bits, self.narrow_range)
    return lambda x, low, high, out, dout: gradients(dout, x, low, high)


def widened(*values):
    return [F.widen(value) for value in values]


def is_live(self, step):
    return F.reshape(step, ()) < self.freeze_bn


@bprop_getters.register(P.BatchNormFold)
def get_bprop_batch_norm_fold(self):
    settings = self.epsilon, self.is_training, self.freeze_bn

    def bprop(x, mean, variance, step, out, dout):
        inputs = x, mean, variance, step
        own_mean, own_std, _, std = unrounded(
            out, P.BatchNormFold(self.momentum, *settings), *inputs
        )
        dx = P.BatchNormFoldGrad(*settings)(dout[0], dout[1], x, own_mean, own_std, step)
        return (
            F.unbroadcast(dx, x),
            F.unbroadcast(dout[2], mean),
            F.unbroadcast(dout[3] / (2 * std), variance),
            F.zeros_like(step),
        )

    return bprop


@bprop_getters.register(P.BatchNormFoldD)
def get_bprop_batch_norm_fold_d(self):
    forward = P.BatchNormFoldD(self.momentum, self.epsilon, self.is_training)
    share = 1 - self.momentum if self.is_training else 0

    def bprop(x, total, squares, mean, variance, out, dout):
        inputs = x, total, squares, mean, variance
        _, own_mean, own_std, _, std, _, _ = unrounded(out, forward, *inputs)
        dx, d_own_mean, d_own_std, d_mean, d_std, d_new_mean, d_new_variance = widened(*dout)
        count = F.cast(product(F.replace_at(x.shape, 1)), own_mean.dtype)
        unbiasing = count / F.maximum(count - 1, 1)
        d_biased = d_own_std / (2 * own_std) + d_new_variance * (share * unbiasing)
        # The operator holds at zero a variance that rounding has made negative.
        d_biased = F.where(F.widen(squares) / count < F.square(own_mean), 0, d_biased)
        d_total = (d_own_mean + d_new_mean * share - 2 * own_mean * d_biased) / count
        d_mean = d_mean + d_new_mean * (1 - share)
        d_variance = d_std / (2 * std) + d_new_variance * (1 - share)
        return fitted((dx, d_total, d_biased / count, d_mean, d_variance), inputs)

    return bprop


def folded_gradients(x, gamma, std, mean, running_std, dout):
    """Of (x * running_std - gamma * mean) / std + beta, for x, beta and the others in order."""
    total, moment = P.BatchNormFold2GradReduce()(F.widen(dout), x)
    d_std, d_mean, d_gamma, dx = P.BatchNormFold2GradD()(
        F.widen(dout), total, moment, gamma, std, mean, running_std
    )
    return dx, total, d_gamma, d_std, d_mean, moment / std


@bprops.register(P.BatchNormFold2D)
def bprop_batch_norm_fold2_d(x, beta, gamma, std, mean, running_std, out, dout):
    gradients = folded_gradients(x, gamma, std, mean, running_std, dout)
    return fitted(gradients, (x, beta, gamma, std, mean, running_std))


@bprop_getters.register(P.BatchNormFold2)
def get_bprop_batch_norm_fold2(self):
    def bprop(x, beta, gamma, std, mean, running_std, running_mean, step, out, dout):
        live = is_live(self, step)
        used = F.where(live, std, running_std), F.where(live, mean, running_mean)
        dx, d_beta, d_gamma, d_std, d_mean, d_running_std = folded_gradients(
            x, gamma, used[0], used[1], running_std, dout
        )
        batch = F.where(live, d_std, 0), F.where(live, d_mean, 0)
        running = d_running_std + F.where(live, 0, d_std), F.where(live, 0, d_mean)
        inputs = x, beta, gamma, std, mean, running_std, running_mean
        return *fitted((dx, d_beta, d_gamma, *batch, *running), inputs), F.zeros_like(step)

    return bprop


@bprop_getters.register(P.CorrectionMul)
def get_bprop_correction_mul(self):
    def bprop(x, std, running_std, out, dout):
        dx, d_std = P.CorrectionMulGrad(self.channel_axis)(F.widen(dout), x, std, running_std)
        return (
            F.unbroadcast(dx, x),
            F.unbroadcast(d_std, std),
            F.unbroadcast(-d_std * std / running_std, running_std),
        )

    return bprop


def numbers(like, *values):
    return [F.cast(F.reshape(value, ()), F.widen(like).dtype) for value in values]


@bprop_getters.register(P.ApplyMomentum)
def get_bprop_apply_momentum(self):
    def bprop(var, velocity, rate_input, gradient, momentum_input, out, dout):
        rate, momentum = numbers(var, rate_input, momentum_input)
        (d_var, d_new), g = widened(*dout), F.widen(gradient) * self.gradient_scale
        new, d_direction = momentum * velocity + g, -rate * d_var
        if self.use_nesterov:
            direction, d_new = g + momentum * new, d_new + momentum * d_direction
            dg, d_momentum = d_new + d_direction, d_new * velocity + d_direction * new
        else:
            direction, d_new = new, d_new + d_direction
            dg, d_momentum = d_new, d_new * velocity
        d_velocity, dg = (
            F.unbroadcast(d_new * momentum, velocity),
            F.unbroadcast(dg * self.gradient_scale, gradient),
        )
        d_rate = total_for(rate_input, -d_var * direction)
        return dout[0], d_velocity, d_rate, dg, total_for(momentum_input, d_momentum)

    return bprop


@bprop_getters.register(P.Adam)
def get_bprop_adam(self):
    def bprop(var, m, v, power1, power2, lr, beta1, beta2, epsilon, gradient, out, dout):
        settings = power1, power2, lr, beta1, beta2, epsilon
        p1, p2, plain_rate, b1, b2, eps = numbers(var, *settings)
        forward = P.Adam(use_nesterov=self.use_nesterov)
        _, new_m, new_v = unrounded(out, forward, var, m, v, *settings, gradient)
        (d_var, d_m, d_v), g = widened(*dout), F.widen(gradient)
        ahead = b1 if self.use_nesterov else 1  # the share of the new m in the direction
        root = F.sqrt(F.where(new_v == 0, 1, new_v))  # its slope at 0 is taken as 0
        divisor, unbiasing = F.where(new_v == 0, 0, root) + eps, F.sqrt(1 - p2) / (1 - p1)
        rate = plain_rate * unbiasing
        d_rate = -d_var * (ahead * new_m + (1 - ahead) * g) / divisor
        d_direction, d_divisor = -d_var * rate / divisor, -d_rate * rate / divisor
        d_m = d_m + d_direction * ahead
        d_v = d_v + F.where(new_v == 0, 0, d_divisor / (2 * root))
        dg = d_m * (1 - b1) + d_v * (2 * (1 - b2)) * g + d_direction * (1 - ahead)
        d_b1 = d_m * (m - g) + d_direction * (new_m - g) if self.use_nesterov else d_m * (m - g)
        d_rate = F.reduce_sum(d_rate)
        terms = (
            d_rate * rate / (1 - p1),
            -d_rate * rate / (2 * (1 - p2)),
            d_rate * unbiasing,
            d_b1,
            d_v * (v - g * g),
            d_divisor,
        )
        d_settings = [total_for(number, term) for number, term in zip(settings, terms, strict=True)]
        d_m, d_v, dg = (
            F.unbroadcast(d_m * b1, m),
            F.unbroadcast(d_v * b2, v),
            F.unbroadcast(dg, gradient),
        )
        return dout[0], d_m, d_v, *d_settings, dg

    return bprop


@bprops.register(P.ApplyCenteredRMSProp)
def bprop_centered_rms_prop(
    var, mean, square, velocity, gradient, lr, decay, momentum, epsilon, out, dout
):
    state, settings = (mean, square, velocity, gradient), (lr, decay, momentum, epsilon)
    rate, kept, friction, eps = numbers(var, *settings)
    _, new_mean, new_square, _ = unrounded(out, P.ApplyCenteredRMSProp(), var, *state, *settings)
    (d_var, d_mean, d_square, d_velocity), g = widened(*dout), F.widen(gradient)
    variance = new_square - new_mean * new_mean + eps
    d_velocity = d_velocity - d_var
    d_step = d_velocity * F.rsqrt(variance)
    d_variance = -0.5 * d_step * rate * g / variance
    d_mean, d_square = d_mean - 2 * new_mean * d_variance, d_square + d_variance
    dg = d_step * rate + (1 - kept) * (d_mean + 2 * g * d_square)
    d_decay = d_mean * (mean - g) + d_square * (square - g * g)
    terms = d_step * g, d_decay, d_velocity * velocity, d_variance
    d_state = fitted((d_mean * kept, d_square * kept, d_velocity * friction, dg), state)
    d_settings = [total_for(number, term) for number, term in zip(settings, terms, strict=True)]
    return dout[0], *d_state, *d_settings
