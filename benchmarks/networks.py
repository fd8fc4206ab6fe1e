"""Common architectures in plain PyTorch, each with its loss and a batch. Weights are seeded."""

import itertools
from functools import partial

import torch
from torch import nn
from torch.nn import functional as F


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Applied(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Classified(nn.Sequential):
    """Layers that give scores on axis 1, and their cross-entropy."""

    def forward(self, x, labels):
        return F.cross_entropy(super().forward(x), labels)


class Continued(nn.Sequential):
    """Layers that give scores for each position, and the loss of predicting the next token."""

    def forward(self, x):
        return F.cross_entropy(super().forward(x)[:, :-1].flatten(0, 1), x[:, 1:].flatten())


class RootMeanSquare(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x):
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * self.weight


class Attention(nn.Module):
    def __init__(self, width, heads, causal=False, rotary=False):
        super().__init__()
        self.heads, self.size, self.causal, self.rotary = heads, width // heads, causal, rotary
        self.q, self.k, self.v, self.out = (nn.Linear(width, width) for _ in range(4))

    def turned(self, x):
        half = self.size // 2
        angles = torch.arange(x.shape[2])[:, None] * 1e4 ** -(torch.arange(half) / half)
        cos, sin, a, b = angles.cos(), angles.sin(), x[..., :half], x[..., half:]
        return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)

    def forward(self, x):
        shape = (*x.shape[:2], self.heads, self.size)
        q, k, v = (part(x).view(shape).transpose(1, 2) for part in (self.q, self.k, self.v))
        if self.rotary:
            q, k = self.turned(q), self.turned(k)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=self.causal)
        return self.out(mixed.transpose(1, 2).flatten(2))


class Gated(nn.Module):
    def __init__(self, width, hidden):
        super().__init__()
        self.gate, self.up = (nn.Linear(width, hidden, bias=False) for _ in range(2))
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x):
        return self.down(F.silu(self.gate(x)) * self.up(x))


def perceptron(width, approximate="none"):
    return nn.Linear(width, 4 * width), nn.GELU(approximate), nn.Linear(4 * width, width)


def transformer(layers, width, heads, causal=False, approximate="none"):
    for _ in range(layers):
        yield Residual(nn.LayerNorm(width), Attention(width, heads, causal))
        yield Residual(nn.LayerNorm(width), *perceptron(width, approximate))
    yield nn.LayerNorm(width)


def tokens(words, batch, length):
    return torch.randint(words, (batch, length))


def images(batch, size):
    return torch.randn(batch, 3, size, size), torch.randint(10, (batch,))


def bert():
    body = nn.Embedding(30522, 384), *transformer(6, 384, 12)
    network = Classified(*body, Applied(lambda x: x[:, 0]), nn.Linear(384, 10))
    return network, (tokens(30522, 4, 128), torch.randint(10, (4,)))


def gpt2():
    words, head = nn.Embedding(50257, 256), nn.Linear(256, 50257, bias=False)
    words.weight = head.weight
    return Continued(words, *transformer(4, 256, 4, True, "tanh"), head), (tokens(50257, 2, 128),)


def llama():
    layers = [nn.Embedding(4000, 256)]
    for _ in range(4):
        layers.append(Residual(RootMeanSquare(256), Attention(256, 8, causal=True, rotary=True)))
        layers.append(Residual(RootMeanSquare(256), Gated(256, 704)))
    head = RootMeanSquare(256), nn.Linear(256, 4000, bias=False)
    return Continued(*layers, *head), (tokens(4000, 2, 512),)


def vit():
    patches = nn.Conv2d(3, 192, 16, 16), Applied(lambda x: x.flatten(2).transpose(1, 2))
    head = Applied(lambda x: x.mean(1)), nn.Linear(192, 10)
    return Classified(*patches, *transformer(6, 192, 3), *head), images(4, 224)


def unit(inputs, outputs, size, stride=1, groups=1):
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return convolution, nn.BatchNorm2d(outputs)


def pooled(width):
    return nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 10)


class Block(nn.Module):
    def __init__(self, inputs, width, stride, bottleneck):
        super().__init__()
        self.outputs = 4 * width if bottleneck else width
        if bottleneck:
            layers = [*unit(inputs, width, 1), nn.ReLU(), *unit(width, width, 3, stride)]
        else:
            layers = [*unit(inputs, width, 3, stride)]
        last = unit(width, self.outputs, 1 if bottleneck else 3)
        self.body = nn.Sequential(*layers, nn.ReLU(), *last)
        is_same = stride == 1 and inputs == self.outputs
        self.skip = nn.Sequential(*([] if is_same else unit(inputs, self.outputs, 1, stride)))

    def forward(self, x):
        return F.relu(self.body(x) + self.skip(x))


def resnet(bottleneck=False):
    layers, channels = [*unit(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for width, position in itertools.product((64, 128, 256, 512), range(2)):
        layers.append(Block(channels, width, 1 if position or width == 64 else 2, bottleneck))
        channels = layers[-1].outputs
    return Classified(*layers, *pooled(channels)), images(8, 128)


def mobilenet():
    layers, channels = [*unit(3, 32, 3, 2), nn.ReLU6()], 32
    stages = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for outputs, count, first_stride in stages:
        for stride in [first_stride] + [1] * (count - 1):
            wide = channels if outputs == 16 else 6 * channels
            block = [] if wide == channels else [*unit(channels, wide, 1), nn.ReLU6()]
            block += [*unit(wide, wide, 3, stride, wide), nn.ReLU6(), *unit(wide, outputs, 1)]
            layers += [Residual(*block)] if channels == outputs else block
            channels = outputs
    return Classified(*layers, *unit(320, 1280, 1), nn.ReLU6(), *pooled(1280)), images(8, 128)


def convnext():
    layers, channels = [], 3
    for width, step in ((48, 4), (96, 2), (192, 2), (384, 2)):
        layers.append(nn.Conv2d(channels, width, step, step))
        for _ in range(2):
            mixing = nn.Conv2d(width, width, 7, padding=3, groups=width)
            last, first = (
                Applied(partial(torch.permute, dims=d)) for d in ((0, 2, 3, 1), (0, 3, 1, 2))
            )
            layers.append(Residual(mixing, last, nn.LayerNorm(width), *perceptron(width), first))
        channels = width
    return Classified(*layers, *pooled(channels)), images(8, 128)


class Level(nn.Module):
    """One level of a U-Net, around the next."""

    def __init__(self, inputs, widths):
        super().__init__()
        width, *deeper = widths
        self.down = self.stage(inputs, width)
        self.inner = Level(width, deeper) if deeper else nn.Identity()
        self.outputs = max(width // 2, 16)
        self.up = self.stage(width + (self.inner.outputs if deeper else width), self.outputs)

    @staticmethod
    def stage(inputs, outputs):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        return nn.Sequential(convolution, nn.GroupNorm(8, outputs), nn.SiLU())

    def forward(self, x):
        x = self.down(x)
        coarse = F.interpolate(self.inner(F.max_pool2d(x, 2)), scale_factor=2.0, mode="bilinear")
        return self.up(torch.cat([coarse, x], 1))


def unet():
    network = Classified(Level(3, (16, 32, 64)), nn.Conv2d(16, 8, 1))
    return network, (images(4, 128)[0], torch.randint(8, (4, 128, 128)))


def recurrent(kind):
    layers = nn.Embedding(5000, 128), kind(128, 256, 2, batch_first=True)
    network = Classified(*layers, Applied(lambda results: results[0].mean(1)), nn.Linear(256, 10))
    return network, (tokens(5000, 32, 100), torch.randint(10, (32,)))


NETWORKS = {
    "bert": bert,
    "gpt2": gpt2,
    "llama": llama,
    "vit": vit,
    "resnet": resnet,
    "bottleneck": partial(resnet, bottleneck=True),
    "mobilenet": mobilenet,
    "convnext": convnext,
    "unet": unet,
    "lstm": partial(recurrent, nn.LSTM),
    "gru": partial(recurrent, nn.GRU),
}


def build(name):
    """A module in training mode whose result is the loss, and its inputs."""
    torch.manual_seed(0)
    network, inputs = NETWORKS[name]()
    with torch.no_grad():
        for weight in network.parameters():  # the exporter would merge equal vectors
            weight += 0.02 * torch.randn_like(weight) if weight.ndim == 1 else 0
    return network, inputs
