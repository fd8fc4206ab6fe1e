"""Models of any number of nodes, for seeing how the commands grow with them."""

import time
from pathlib import Path

import numpy as np

from benchmarks import layers

_BLOCK = 6  # nodes


def write_chain(path, nodes):
    """A residual chain as deep as it is long, with a weight of its own in every block."""
    nn, x = layers.Onnx(), "x"
    for k in range(nodes // _BLOCK):
        hidden = nn.tanh(nn.add(nn.node("MatMul", x, nn.weight(f"w{k}", 4, 4)), x))
        x = nn.sub(nn.mul(hidden, nn.cos(x)), x)
    model = nn.model({"x": np.zeros((2, 4), "float32")}, nn.mean(x, (0, 1)))
    Path(path).write_bytes(model.SerializeToString())


def load_seconds(path):
    import irc.onnx.model

    load, start = irc.load, time.perf_counter()
    load(path)
    return time.perf_counter() - start
