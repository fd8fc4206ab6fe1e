"""Four float32 networks with a scalar loss, each written once over a small set of layers.

`nn` is one of the classes in `benchmarks.layers`. A weight is asked for by name and shape.
"""

import numpy as np


def linear(nn, x, name, inputs, outputs):
    weight, bias = nn.weight(f"{name}.weight", outputs, inputs), nn.weight(f"{name}.bias", outputs)
    return nn.linear(x, weight, bias)


def perceptron(nn, x, labels, features, hidden):
    x = nn.relu(linear(nn, x, "fc1", features, hidden))
    x = nn.relu(linear(nn, x, "fc2", hidden, hidden))
    return nn.cross_entropy(linear(nn, x, "fc3", hidden, 10), labels)


def residual_network(nn, x, labels):
    """ResNet-8 with frozen BatchNorm statistics, and a max-pool before the mean."""

    def unit(x, name, inputs, outputs, size, stride):
        x = nn.conv(x, nn.weight(f"{name}.kernel", outputs, inputs, size, size), stride, size // 2)
        parts = ("scale", "bias", "running_mean", "running_scale")
        return nn.batch_norm(x, *(nn.weight(f"{name}.{part}", outputs) for part in parts))

    x = nn.relu(unit(x, "stem", 3, 16, 3, 1))
    for k, (inputs, outputs, stride) in enumerate([(16, 16, 1), (16, 32, 2), (32, 64, 2)]):
        y = nn.relu(unit(x, f"{k}.a", inputs, outputs, 3, stride))
        y = unit(y, f"{k}.b", outputs, outputs, 3, 1)
        skipped = x if stride == 1 else unit(x, f"{k}.skip", inputs, outputs, 1, stride)
        x = nn.relu(nn.add(y, skipped))
    return nn.cross_entropy(linear(nn, nn.mean(nn.max_pool(x), (2, 3)), "head", 64, 10), labels)


def encoder(nn, tokens, labels, batch=16, length=64, width=128, heads=4, words=1000):
    """Two pre-norm transformer layers that label each token."""

    def norm(x, name):
        return nn.layer_norm(x, nn.weight(f"{name}.scale", width), nn.weight(f"{name}.bias", width))

    x = nn.add(
        nn.embed(nn.weight("words", words, width), tokens), nn.weight("places", length, width)
    )
    for k in range(2):
        packed = linear(nn, norm(x, f"{k}.norm1"), f"{k}.qkv", width, 3 * width)
        by_head = [
            nn.transpose(nn.reshape(part, (batch, length, heads, width // heads)), (0, 2, 1, 3))
            for part in nn.split(packed, 3)
        ]
        mixed = nn.transpose(nn.attention(*by_head, (width // heads) ** -0.5), (0, 2, 1, 3))
        x = nn.add(
            x, linear(nn, nn.reshape(mixed, (batch, length, width)), f"{k}.out", width, width)
        )
        hidden = nn.gelu(linear(nn, norm(x, f"{k}.norm2"), f"{k}.up", width, 4 * width))
        x = nn.add(x, linear(nn, hidden, f"{k}.down", 4 * width, width))
    scores = nn.reshape(linear(nn, norm(x, "norm"), "head", width, words), (batch * length, words))
    return nn.cross_entropy(scores, nn.reshape(labels, (batch * length,)))


NETWORKS = {
    "small": lambda nn, x, labels: perceptron(nn, x, labels, 32, 64),
    "mlp": lambda nn, x, labels: perceptron(nn, x, labels, 784, 512),
    "transformer": encoder,
    "cnn": residual_network,
}


def batch(name):
    rng = np.random.default_rng(0)
    if name == "transformer":
        return {key: rng.integers(1000, size=(16, 64)) for key in ("x", "labels")}
    shape = {"small": (16, 32), "mlp": (128, 784), "cnn": (32, 3, 32, 32)}[name]
    return {"x": rng.standard_normal(shape, "float32"), "labels": rng.integers(10, size=shape[0])}


def is_trained(weight):
    return "running" not in weight
