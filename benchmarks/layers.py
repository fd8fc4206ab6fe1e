"""The layers of `benchmarks.workloads` in ONNX and in each peer's own best spelling."""

import math

import numpy as np


class Onnx:
    """Values are names. It draws the weights that the other classes are then given."""

    def __init__(self):
        self.nodes, self.weights, self.constants, self.ranks = [], {}, {}, {}
        self.rng = np.random.default_rng(1)

    def node(self, op_type, *inputs, outputs=1, **attributes):
        from onnx import helper

        names = [f"t{len(self.nodes)}_{k}" for k in range(outputs)]
        inputs = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self.nodes.append(helper.make_node(op_type, inputs, names, **attributes))
        return names if outputs > 1 else names[0]

    def _constant(self, value):
        name = f"c{len(self.nodes)}_{len(self.constants)}"
        self.constants[name] = np.asarray(value)
        return name

    def model(self, inputs, loss):
        from onnx import TensorProto, helper, numpy_helper

        constants = [
            helper.make_node("Constant", [], [name], value=numpy_helper.from_array(value))
            for name, value in self.constants.items()
        ]
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ]
        result = helper.make_tensor_value_info(loss, TensorProto.FLOAT, [])
        weights = [numpy_helper.from_array(value, name) for name, value in self.weights.items()]
        graph = helper.make_graph(constants + self.nodes, "workload", declared, [result], weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)

    def weight(self, name, *shape):
        reach = math.prod(shape[1:]) ** -0.5 if shape[1:] else 0.1
        values = self.rng.uniform(-reach, reach, shape) + name.endswith("scale")
        self.weights[name] = values.astype("float32")
        return name

    def linear(self, x, weight, bias):
        return self.add(self.node("MatMul", x, self.transpose(weight, (1, 0))), bias)

    def attention(self, q, k, v, scale):
        scores = self.node("MatMul", q, self.transpose(k, (0, 1, 3, 2)))
        return self.node(
            "MatMul", self.node("Softmax", self.node("Mul", scores, np.float32(scale))), v
        )

    def conv(self, x, kernel, stride, pad):
        return self.node("Conv", x, kernel, strides=[stride] * 2, pads=[pad] * 4)

    def max_pool(self, x):
        return self.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def mean(self, x, axes):
        return self.node("ReduceMean", x, axes, keepdims=0)

    def split(self, x, count):
        return self.node("Split", x, outputs=count, axis=-1, num_outputs=count)

    def transpose(self, x, perm):
        return self.node("Transpose", x, perm=perm)

    def __getattr__(self, layer):
        op_type = {
            "batch_norm": "BatchNormalization",
            "layer_norm": "LayerNormalization",
            "embed": "Gather",
            "cross_entropy": "SoftmaxCrossEntropyLoss",
        }.get(layer, layer.title())
        return lambda *inputs: self.node(op_type, *inputs)


class Peer:
    def __init__(self, weights):
        self.weights = weights

    def weight(self, name, *shape):
        return self.weights[name]

    def add(self, x, y):
        return x + y

    def reshape(self, x, shape):
        return x.reshape(shape)

    def mean(self, x, axes):
        return x.mean(axes)


class Torch(Peer):
    def __init__(self, weights):
        from torch.nn import functional

        super().__init__(weights)
        self.f = functional
        self.linear, self.relu, self.gelu = functional.linear, functional.relu, functional.gelu
        self.cross_entropy = functional.cross_entropy

    def attention(self, q, k, v, scale):
        return self.f.scaled_dot_product_attention(q, k, v, scale=scale)

    def conv(self, x, kernel, stride, pad):
        return self.f.conv2d(x, kernel, None, stride, pad)

    def batch_norm(self, x, scale, bias, mean, variance):
        return self.f.batch_norm(x, mean, variance, scale, bias)

    def layer_norm(self, x, scale, bias):
        return self.f.layer_norm(x, scale.shape, scale, bias)

    def max_pool(self, x):
        return self.f.max_pool2d(x, 3, 2, 1)

    def embed(self, table, tokens):
        return self.f.embedding(tokens, table)

    def split(self, x, count):
        return x.chunk(count, -1)

    def transpose(self, x, perm):
        return x.permute(perm)


class Arrays(Peer):
    """The perceptron's layers over a NumPy-like module, such as autograd's."""

    def __init__(self, weights, module):
        super().__init__(weights)
        self.np = module

    def linear(self, x, weight, bias):
        return self.np.dot(x, weight.T) + bias

    def relu(self, x):
        return self.np.maximum(x, 0)

    def cross_entropy(self, scores, labels):
        shifted = scores - self.np.max(scores, axis=1, keepdims=True)
        totals = self.np.log(self.np.sum(self.np.exp(shifted), axis=1))
        return self.np.mean(totals - shifted[np.arange(len(labels)), labels])


class Jax(Arrays):
    def __init__(self, weights):
        import jax

        super().__init__(weights, jax.numpy)
        self.jax, self.relu, self.transpose = jax, jax.nn.relu, jax.numpy.transpose

    def gelu(self, x):
        return self.jax.nn.gelu(x, approximate=False)

    def attention(self, q, k, v, scale):
        return self.jax.nn.softmax(q @ k.mT * scale) @ v

    def conv(self, x, kernel, stride, pad):
        return self.jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, [(pad, pad)] * 2)

    def batch_norm(self, x, scale, bias, mean, variance):
        factor = scale * self.jax.lax.rsqrt(variance + 1e-5)
        return x * factor[:, None, None] + (bias - mean * factor)[:, None, None]

    def layer_norm(self, x, scale, bias):
        return self.jax.nn.standardize(x, epsilon=1e-5) * scale + bias

    def max_pool(self, x):
        lax, pads = self.jax.lax, [(0, 0), (0, 0), (1, 1), (1, 1)]
        return lax.reduce_window(x, -np.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), pads)

    def embed(self, table, tokens):
        return table[tokens]

    def split(self, x, count):
        return self.np.split(x, count, -1)
