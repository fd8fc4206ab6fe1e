"""Record training steps that MindSpore 2.10 exports, with the weights that one step gives.

Run it with a Python that has MindSpore, outside the checkout: python mindspore_steps.py FOLDER
"""

import sys
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import nn

OPTIMIZERS = {
    "momentum": lambda weights: nn.Momentum(weights, 0.1, 0.9),  # its CPU kernel ignores Nesterov
    "adam": lambda weights: nn.Adam(weights, 0.1),
    "adamw": lambda weights: nn.AdamWeightDecay(weights, 0.1, weight_decay=0.3),
    "sgd": lambda weights: nn.SGD(weights, 0.1, momentum=0.8, dampening=0.2, weight_decay=0.1),
    "adagrad": lambda weights: nn.Adagrad(weights, learning_rate=0.1),
}


def record(folder: str, name: str, optimizer: Any) -> None:
    ms.set_seed(0)
    middle = nn.BatchNorm1d(3) if name == "momentum" else nn.Tanh()
    net = nn.SequentialCell(nn.Dense(4, 3), middle, nn.Dense(3, 2))
    loss = nn.WithLossCell(net, nn.MSELoss())
    step = nn.TrainOneStepCell(loss, optimizer(net.trainable_params())).set_train()
    random = np.random.default_rng(0)
    inputs = [random.normal(size=(5, size)).astype("float32") for size in (4, 2)]
    tensors = [ms.Tensor(x) for x in inputs]
    step(*tensors)  # so that the optimizer's state is not all zeros
    ms.export(step, *tensors, file_name=f"{folder}/{name}", file_format="MINDIR")
    arrays = {"output_0": step(*tensors).asnumpy(), "input_0": inputs[0], "input_1": inputs[1]}
    arrays |= {f"after:{weight.name}": weight.asnumpy() for weight in step.get_parameters()}
    np.savez(f"{folder}/{name}.npz", **arrays)


if __name__ == "__main__":
    ms.set_context(mode=ms.GRAPH_MODE)
    for label, make in OPTIMIZERS.items():
        record(sys.argv[1], label, make)
