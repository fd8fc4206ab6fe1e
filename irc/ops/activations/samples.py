"""Samples of the activation functions."""

from irc.ops.cases import Case, Draw, case, complex_normal, distinct, integers, normal, uniform

_WIDE = Draw(lambda rng: distinct(2, 4).make(rng) * 8)  # on both sides of -3, 0, 3 and 6
_X, _DY = distinct(2, 4), normal(2, 4)
_ANY = [case(_X), case(_WIDE), case(uniform(-2, -1))]
_FROM_X = [case(_DY, _X), case(_DY, _WIDE)]

SAMPLES: dict[str, list[Case]] = {
    **dict.fromkeys("ReLU ReLUV2 ReLUV3 ReLU6 SeLU GeLU FastGeLU SiLU Softplus".split(), _ANY),
    **dict.fromkeys("Mish Softsign HSigmoid HSwish".split(), _ANY),
    **dict.fromkeys("ReluGrad ReLU6Grad EluGrad FastGeLUGrad SiLUGrad".split(), _FROM_X),
    **dict.fromkeys("SoftplusGrad HSigmoidGrad HSwishGrad".split(), _FROM_X),
    **{name: [*_ANY, case(complex_normal(3))] for name in ("Sigmoid", "Tanh")},
    **{
        name: [case(_X, _DY), case(complex_normal(3), complex_normal(3))]
        for name in ("SigmoidGrad", "TanhGrad")
    },
    **{name: [case(_X), case(_WIDE, alpha=0.5)] for name in ("Elu", "CeLU")},
    **{name: [case(_X), case(_WIDE, lambd=2.0)] for name in ("HShrink", "SoftShrink")},
    **{name: [case(_DY, _X, lambd=0.25)] for name in ("HShrinkGrad", "SoftShrinkGrad")},
    "ReluGradV2": [case(_DY, integers(0, 2, 2, 4, dtype="uint8"))],
    "GeLUGrad": [case(_DY, _X, _X)],
    "PReLU": [
        case(distinct(2, 3, 2), normal(3)),
        case(_X, normal(1)),
        case(distinct(3), normal(1)),
    ],
    "PReLUGrad": [case(_DY, _X, normal(4)), case(_DY, _X, normal(1))],
    "GLU": [case(normal(3, 4)), case(normal(3, 2, 3), axis=1)],
    "GluGrad": [case(normal(3, 2), normal(3, 4), axis=-1)],
    "Softmax": [case(_X), case(_X, axis=0), case(normal(2, 3, 2), axis=(0, 2))],
    "SoftmaxGrad": [case(uniform(0, 1, 2, 4), _DY)],
    "LogSoftmax": [case(_X), case(normal(2, 3, 2), axis=1)],
    "LogSoftmaxGrad": [case(uniform(-2, 0, 2, 4), _DY), case(uniform(-2, 0, 2, 4), _DY, axis=0)],
}
