"""A small classifier and its data, and the command line."""

import numpy as np
from click.testing import CliRunner

import irc
from irc.cli import cli
from tests.onnx.importer.graphs import normal

CLASSIFIER = """(float[N,4] x) => (float[N,3] y) {
    ["/fc1/MatMul"] a = MatMul(x, w1)  h = Tanh(a)  ["/fc2/Gemm"] y = Gemm<transB=1>(h, w2, b) }"""
WEIGHTS = {"w1": normal(4, 5), "w2": normal(3, 5), "b": normal(3)}


def examples(count, seed=0):
    x = normal(count, 4, seed=seed)
    return {"x": x, "labels": x[:, :3].argmax(1)}


def logits(x, w1, w2, b):
    return np.tanh(x @ w1) @ w2.T + b


def cross_entropy(scores, labels):
    logs = scores - np.log(np.exp(scores).sum(-1, keepdims=True))
    return -np.take_along_axis(logs, labels[..., None].clip(0), -1)[labels >= 0].mean()


def command(*words):
    return CliRunner().invoke(cli, list(map(str, words)))


def assert_same_weights(first, second, tolerance=0.0):
    """Each is a mapping, or a model's file."""
    first, second = (x if isinstance(x, dict) else irc.load(x).weights for x in (first, second))
    assert first.keys() == second.keys()
    for name, value in first.items():
        np.testing.assert_allclose(value, second[name], rtol=0, atol=tolerance, err_msg=name)
