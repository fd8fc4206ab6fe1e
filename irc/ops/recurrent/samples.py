"""Samples of the recurrent operators."""

from typing import Any

import numpy as np

from irc.ops.cases import Case, Draw, case, normal, positive, uniform

# Three steps of two sequences, with two inputs and a hidden size of one.
_X, _Y, _H, _ROW = normal(3, 2, 2), normal(3, 2, 1), normal(1, 2, 1), normal(2, 1)
_GATE, _GATE_ROW, _LENGTHS = uniform(0.1, 0.9, 3, 2, 1), uniform(0.1, 0.9, 2, 1), np.array([3, 1])
_RESERVE, _STATE, _FOUR = normal(12, 1), np.zeros((1, 1)), normal(4, 2, 1)
_GRU = (_X, normal(2, 3), normal(1, 3))
_GRU_SAVED = (_Y, _ROW, _Y, _Y, _ROW, _GATE, _GATE, _GATE, _Y)
_WKV = (uniform(-1, -0.1, 2), normal(2), normal(2, 3, 2), normal(2, 3, 2))


def _flat(size: int) -> Draw:
    return uniform(-1, 1, size, 1, 1)


def _stack(*inputs: Any, **attributes: Any) -> Case:
    plain = {"num_layers": 1, "has_bias": True, "bidirectional": False, "dropout": 0.0}
    return case(*inputs, **{"input_size": 2, "hidden_size": 1} | plain | attributes)


_DEEP = {"num_layers": 2, "bidirectional": True, "has_bias": False, "dropout": 0.3, "seed": 1}

SAMPLES: dict[str, list[Case]] = {
    "LSTM": [_stack(_X, _H, _H, _flat(16)), _stack(_X, _FOUR, _FOUR, _flat(48), **_DEEP)],
    "LSTMGrad": [_stack(_X, _H, _H, _flat(16), _Y, _H, _H, _Y, _H, _H, _RESERVE)],
    "LSTMGradData": [_stack(_Y, _Y, _H, _H, _flat(16), _H, _H, _RESERVE, _STATE)],
    "LSTMGradWeight": [_stack(_X, _H, _Y, _RESERVE, _STATE, _Y, _H, _H, _flat(16), _H)],
    "CudnnGRU": [_stack(_X, _H, _flat(15))],
    "GruGradData": [_stack(_Y, _Y, _H, _flat(15), _H, _RESERVE, _STATE)],
    "GruGradWeight": [_stack(_X, _H, _Y, _RESERVE, _STATE, _Y, _H, _flat(15))],
    "GRUV2": [_stack(_X, normal(2, 2, 1), _flat(30), _LENGTHS, bidirectional=True, is_train=False)],
    "GRUV2Grad": [_stack(_X, _H, _flat(15), _LENGTHS, _Y, _H, _Y, _H, _RESERVE)],
    "BasicLSTMCell": [case(normal(2, 2), _ROW, _ROW, normal(3, 4), normal(4), forget_bias=0.5)],
    "BasicLSTMCellCStateGrad": [
        case(_ROW, _ROW, _ROW, *[_GATE_ROW] * 5, forget_bias=1.0, activation="tanh")
    ],
    "BasicLSTMCellInputGrad": [case(normal(2, 4), normal(3, 4), keep_prob=1.0)],
    "BasicLSTMCellWeightGrad": [case(normal(2, 2), _ROW, normal(2, 4))],
    "DynamicRNN": [case(_X, normal(3, 4), normal(4), _LENGTHS, _H, _H, forget_bias=0.5)],
    "DynamicRNNGrad": [
        case(_X, normal(3, 4), normal(4), _Y, _ROW, _ROW, _Y, _Y, _Y, _ROW, _ROW, *[_GATE] * 5)
    ],
    "DynamicGRUV2": [
        case(*_GRU, None, None, None, _ROW),
        case(*_GRU, normal(3), normal(3), _LENGTHS, _ROW, gate_order="zrh", reset_after=False),
    ],
    "DynamicGRUV2Grad": [case(*_GRU, *_GRU_SAVED, None, None)],
    "WKV": [case(*_WKV, normal(2, 2), positive(2, 2), normal(2, 2))],
    "WKVGrad": [case(*_WKV, normal(2, 3, 2))],
    "DynamicRNNBackprop": [case((_Y,) * 8, _X, normal(3, 4), normal(4), _LENGTHS, _H, _H)],
    "DynamicGRUV2Backprop": [case((_Y,) * 6, *_GRU, normal(3), None, None, _ROW)],
    "WKVBackprop": [
        case(
            (normal(2, 3, 2), *[normal(2, 2)] * 3),
            *_WKV,
            normal(2, 2),
            positive(2, 2),
            normal(2, 2),
        )
    ],
}
