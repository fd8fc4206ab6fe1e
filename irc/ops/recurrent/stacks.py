"""Stacks of LSTM and GRU layers, with all their weights in one flat array.

An LSTM's array holds every W_ih, then every W_hh; a GRU's holds W_ih and W_hh for each layer and
direction in turn. The biases follow. The `reserve` result holds the input and the dropout masks:
what the gradient operators need to run the stack again.
"""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from irc import core, dims
from irc.core import Array
from irc.errors import ArgumentError, UnsupportedError
from irc.nn.checks import as_float, shaped
from irc.nn.precision import narrowed
from irc.nn.random import Seed, uniform
from irc.nn.recurrent import Tensors, gates_of, gru_cell, lstm_cell, unroll, zeroed
from irc.ops.attributes import positive, within
from irc.ops.base import operator, pullback
from irc.ops.recurrent.cells import plus, running_steps


def _lstm_step(projected: Array, from_h: Array, state: list[Array]) -> Tensors:
    i, f, g, o = gates_of(projected + from_h, 4)
    return lstm_cell(i, g, f, o, state[1])[0]


def _gru_step(projected: Array, from_h: Array, state: list[Array]) -> Tensors:
    (r, z, n), (hr, hz, hn) = gates_of(projected, 3), gates_of(from_h, 3)
    return gru_cell(r + hr, z + hz, n, state[0], lambda h: hn)[0]


@dataclass(frozen=True)
class _Cell:
    step: Callable[[Array, Array, list[Array]], Tensors]
    gates: int
    biases: int
    stores_input_weights_first: bool  # those of all layers, before any hidden weights


_LSTM = _Cell(_lstm_step, gates=4, biases=1, stores_input_weights_first=True)
_GRU = _Cell(_gru_step, gates=3, biases=2, stores_input_weights_first=False)


@dataclass(frozen=True)
class _Stack:
    """The fields after `cell` are the attributes that all these operators begin with."""

    cell: _Cell
    input_size: int
    hidden_size: int
    num_layers: int
    has_bias: bool
    bidirectional: bool
    dropout: float

    @property
    def directions(self) -> int:
        return 2 if self.bidirectional else 1

    def weights(self, flat: Array) -> list[list[Array]]:
        """W_ih, W_hh, b_ih and b_hh for each layer and direction; None for an absent bias."""
        rows, count = self.cell.gates * self.hidden_size, self.num_layers * self.directions
        sizes = [self.input_size] * self.directions
        sizes += [self.directions * self.hidden_size] * (count - self.directions)
        biases = self.cell.biases if self.has_bias else 0
        shapes: dict[tuple[int, int], tuple[int, ...]] = {}  # by layer and part, in stored order
        for k, size in enumerate(sizes):
            shapes |= {(k, 0): (rows, size), (k, 1): (rows, self.hidden_size)}
        if self.cell.stores_input_weights_first:
            shapes = dict(sorted(shapes.items(), key=lambda item: item[0][1]))
        shapes |= {(k, 2 + part): (rows,) for k in range(count) for part in range(biases)}
        lengths = tuple(map(math.prod, shapes.values()))
        if dims.differ(math.prod(flat.shape), sum(lengths)):
            raise ArgumentError(f"w must have {sum(lengths)} elements, got {flat.describe()}")
        pieces = core.split(core.reshape(flat, sum(lengths)), lengths)
        parts = dict(zip(shapes, map(core.reshape, pieces, shapes.values()), strict=True))
        return [[parts.get((k, part)) for part in range(4)] for k in range(count)]

    def mask_shape(self, steps: Sequence[Any]) -> tuple[Any, ...]:
        layers = self.num_layers - 1 if self.dropout else 0
        return (layers, *steps[:2], self.directions * self.hidden_size)

    def layer(
        self, x: Array, state: list[Array], weights: list[Array], running: Any, reverse: bool
    ) -> tuple[Array, list[Array]]:
        w_ih, w_hh, b_ih, b_hh = weights
        columns = w_hh.T

        def cell(projected: Array, state: list[Array]) -> tuple[Tensors, Tensors]:
            return self.cell.step(projected, plus(state[0] @ columns, b_hh), state), ()

        last, steps = unroll(cell, plus(x @ w_ih.T, b_ih), state, running, reverse)
        return zeroed(steps[0], running), last

    def run(
        self, x: Array, state: Sequence[Array], w: Array, lengths: Any, masks: Array
    ) -> Tensors:
        """The last layer's output at every step, then each part of every layer's last state."""
        x = shaped(as_float(x), ["T", "N", self.input_size], "x")
        shape = [self.num_layers * self.directions, x.shape[1], self.hidden_size]
        state = [core.widen(shaped(part, shape, "the state")) for part in state]
        weights, running = self.weights(core.widen(as_float(w, "w"))), running_steps(x, lengths)
        y, finals = zeroed(core.widen(x), running), []
        for layer in range(self.num_layers):
            if layer and self.dropout:
                y = core.where(masks[layer - 1], y / (1 - self.dropout or 1), 0)
            outputs = []
            for direction in range(self.directions):
                k = layer * self.directions + direction
                output, last = self.layer(
                    y, [s[k] for s in state], weights[k], running, direction > 0
                )
                outputs.append(output)
                finals.append(last)
            y = core.concat(outputs, 2)
        return narrowed((y, *map(core.stack, zip(*finals, strict=True))), x.dtype)

    def forward(
        self, x: Array, state: Sequence[Array], w: Array, lengths: Any, *draw: Any
    ) -> Tensors:
        """`run` with masks from the seed, stream and step in `draw`; then `reserve` and `state`."""
        x = shaped(x, ["T", "N", self.input_size], "x")
        shape = self.mask_shape(x.shape)
        masks = uniform(shape, *draw) >= self.dropout if shape[0] else None
        saved = [x] if masks is None else [x, core.cast(masks, x.dtype)]
        reserve = core.concat([core.reshape(part, (part.size, 1)) for part in saved])
        return *self.run(x, state, w, lengths, masks), reserve, core.zeros((1, 1), x.dtype)

    def reserved(self, reserve: Array, y: Array) -> Tensors:
        """The input and the masks."""
        shapes = (*y.shape[:2], self.input_size), self.mask_shape(y.shape)
        sizes = tuple(map(math.prod, shapes))
        parts = core.split(shaped(reserve, [sum(sizes), 1], "the reserve"), sizes)
        return tuple(map(core.reshape, parts, shapes))

    def gradients(
        self, x: Any, state: Sequence[Array], w: Array, lengths: Any, reserve: Array, douts: Tensors
    ) -> Tensors:
        """The cotangents of x (None for the one in the reserve), each part of the state, and w."""
        saved, masks = self.reserved(reserve, douts[0])
        primals = [saved if x is None else x, *state, w]
        return pullback(
            lambda x, *rest: self.run(x, rest[:-1], rest[-1], lengths, masks), primals, douts
        )


def _stack_operator(name: str, cell: _Cell) -> Callable[[Callable[..., Any]], Any]:
    """Define an operator whose function takes a _Stack first, in place of the shared attributes."""
    shared = [
        inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, annotation=field.type)
        for field in fields(_Stack)[1:]
    ]
    keys = [parameter.name for parameter in shared]

    def define(function: Callable[..., Any]) -> Any:
        @functools.wraps(function)
        def body(*inputs: Any, **attributes: Any) -> Any:
            stack = _Stack(cell, *(attributes[key] for key in keys))
            others = {key: value for key, value in attributes.items() if key not in keys}
            return function(stack, *inputs, **others)

        _, *own = inspect.signature(function).parameters.values()
        ordered = sorted([*shared, *own], key=lambda parameter: parameter.kind)
        vars(body)["__signature__"] = inspect.Signature(ordered)
        sizes: Any = dict.fromkeys(("input_size", "hidden_size", "num_layers"), positive)
        return operator(name, dropout=within(0, 1), **sizes)(body)

    return define


@_stack_operator("LSTM", _LSTM)
def lstm(
    stack: _Stack,
    x: Array,
    h: Array,
    c: Array,
    w: Array,
    step: Any = None,
    *,
    seed: Seed = 0,
    stream: int,
) -> Tensors:
    """y, the last h and c, `reserve` and `state`. The gates are i, f, g, o, with one bias a layer.

    `dropout` applies between layers.
    """
    return stack.forward(x, [h, c], w, None, seed, stream, step)


@_stack_operator("LSTMGrad", _LSTM)
def lstm_grad(
    stack: _Stack,
    x: Array,
    hx: Array,
    cx: Array,
    w: Array,
    y: Array,
    hy: Array,
    cy: Array,
    dy: Array,
    dhy: Array,
    dcy: Array,
    reserve: Array,
) -> Tensors:
    """dx, dhx, dcx and dw."""
    return stack.gradients(x, [hx, cx], w, None, reserve, (dy, dhy, dcy))


@_stack_operator("LSTMGradData", _LSTM)
def lstm_grad_data(
    stack: _Stack,
    y: Array,
    dy: Array,
    dhy: Array,
    dcy: Array,
    w: Array,
    hx: Array,
    cx: Array,
    reserve: Array,
    state: Array,
) -> Tensors:
    """dx, dhx and dcx."""
    return stack.gradients(None, [hx, cx], w, None, reserve, (dy, dhy, dcy))[:-1]


@_stack_operator("CudnnGRU", _GRU)
def cudnn_gru(
    stack: _Stack, x: Array, h: Array, w: Array, step: Any = None, *, seed: Seed = 0, stream: int
) -> Tensors:
    """y, the last h, `reserve` and `state`. The gates are r, z, n, with b_ih and b_hh a layer.

    `dropout` applies between layers.
    """
    return stack.forward(x, [h], w, None, seed, stream, step)


@_stack_operator("GruGradData", _GRU)
def gru_grad_data(
    stack: _Stack,
    y: Array,
    dy: Array,
    dhy: Array,
    w: Array,
    hx: Array,
    reserve: Array,
    state: Array,
) -> Tensors:
    """CudnnGRU's dx and dhx."""
    return stack.gradients(None, [hx], w, None, reserve, (dy, dhy))[:-1]


def _require(name: str, **inputs: Any) -> None:
    if any(value is None for value in inputs.values()):
        raise UnsupportedError(
            f"{name} also needs ({', '.join(inputs)}) after `state`: in MindSpore it reads what "
            "the data gradient wrote into `reserve`, and here no operator changes its arguments"
        )


@_stack_operator("GruGradWeight", _GRU)
def gru_grad_weight(
    stack: _Stack,
    x: Array,
    hx: Array,
    y: Array,
    reserve: Array,
    state: Array,
    dy: Any = None,
    dhy: Any = None,
    w: Any = None,
) -> Array:
    """CudnnGRU's dw. Unlike MindSpore's, it needs the last three inputs."""
    _require("GruGradWeight", dy=dy, dhy=dhy, w=w)
    return stack.gradients(x, [hx], w, None, reserve, (dy, dhy))[-1]


@_stack_operator("LSTMGradWeight", _LSTM)
def lstm_grad_weight(
    stack: _Stack,
    x: Array,
    hx: Array,
    y: Array,
    reserve: Array,
    state: Array,
    dy: Any = None,
    dhy: Any = None,
    dcy: Any = None,
    w: Any = None,
    cx: Any = None,
) -> Array:
    """LSTM's dw. Unlike MindSpore's, it needs the last five inputs."""
    _require("LSTMGradWeight", dy=dy, dhy=dhy, dcy=dcy, w=w, cx=cx)
    return stack.gradients(x, [hx, cx], w, None, reserve, (dy, dhy, dcy))[-1]


@_stack_operator("GRUV2", _GRU)
def gru_v2(
    stack: _Stack,
    x: Array,
    h: Array,
    w: Array,
    seq_lengths: Array,
    step: Any = None,
    *,
    is_train: bool = True,
    seed: Seed = 0,
    stream: int,
) -> Tensors:
    """CudnnGRU, with its weight layout, on sequences of the given lengths.

    Past a sequence's end y is zero; the last h is that of its own last step, where the reverse
    direction starts. `dropout` applies only with `is_train`.
    """
    stack = stack if is_train else replace(stack, dropout=0.0)
    return stack.forward(x, [h], w, seq_lengths, seed, stream, step)


@_stack_operator("GRUV2Grad", _GRU)
def gru_v2_grad(
    stack: _Stack,
    x: Array,
    hx: Array,
    w: Array,
    seq_lengths: Array,
    y: Array,
    hy: Array,
    dy: Array,
    dhy: Array,
    reserve: Array,
) -> Tensors:
    """dx, dhx and dw. For a GRUV2 without `is_train`, `dropout` must be 0."""
    return stack.gradients(x, [hx], w, seq_lengths, reserve, (dy, dhy))
