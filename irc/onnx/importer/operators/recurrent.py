"""RNN, GRU and LSTM: one product for all the inputs, then a scan over time."""

from collections.abc import Callable, Sequence
from typing import Any

from irc import core, dims
from irc.core import Array
from irc.core.primitives import fused
from irc.errors import ArgumentError
from irc.onnx.importer.operators import activations as known
from irc.onnx.importer.registry import choose, onnx_op
from irc.ops.activations.operators import softplus, softsign

Activation = Callable[[Array], Array]
Cell = Callable[[Array, list[Array]], list[Array]]  # (projected input, state) -> state

_BACKWARDS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_ACTIVATIONS: dict[str, tuple[Callable[..., Array], tuple[str, ...]]] = {
    "relu": (fused.relu, ()),
    "tanh": (core.tanh, ()),
    "sigmoid": (core.sigmoid, ()),
    "softsign": (softsign, ()),
    "softplus": (softplus, ()),
    "elu": (known.elu, ("alpha",)),
    "leakyrelu": (known.leaky_relu, ("alpha",)),
    "thresholdedrelu": (known.thresholded_relu, ("alpha",)),
    "hardsigmoid": (known.hard_sigmoid, ("alpha", "beta")),
    "affine": (lambda x, alpha=1.0, beta=0.0: alpha * x + beta, ("alpha", "beta")),
    "scaledtanh": (lambda x, alpha, beta: alpha * core.tanh(beta * x), ("alpha", "beta")),
}


def _activations(names: Sequence[str], alphas: Any, betas: Any) -> list[Activation]:
    """Each function takes the next alpha and beta, if it has such a parameter."""
    unused = {"alpha": list(alphas), "beta": list(betas)}

    def bound(name: str) -> Activation:
        function, parameters = choose(_ACTIVATIONS, name.lower(), "an activation")
        values = {key: unused[key].pop(0) for key in parameters if unused[key]}
        return lambda x: function(x, **values)

    return list(map(bound, names))


def _clipped(x: Array, clip: float | None) -> Array:
    return x if clip is None else core.clip(x, -clip, clip)


def _recur(
    make_cell: Callable[[int], tuple[Array, Cell]],
    x: Array,
    w: Array,
    r: Array,
    lengths: Array,
    initial: list[Array],
    direction: str,
    layout: int,
    hidden_size: int | None,
) -> tuple[Array, ...]:
    """`make_cell` gives a direction's input bias, and its step."""
    directions = choose(_BACKWARDS, direction, "direction")
    x = core.swapaxes(x, 0, 1) if layout else x
    (steps, batch, _), (count, _, hidden) = x.shape, r.shape
    if dims.differ(count, len(directions)) or dims.differ(hidden, hidden_size or hidden):
        raise ArgumentError(f"weights of shape {r.shape} do not fit its direction and hidden_size")
    starts = [
        core.zeros((count, batch, hidden), x.dtype)
        if state is None
        else core.reshape(core.swapaxes(state, 0, 1) if layout else state, (count, batch, hidden))
        for state in initial
    ]
    masks = [] if lengths is None else [core.iota((steps, 1, 1), 0) < lengths.reshape(batch, 1)]
    runs = []
    for k, backwards in enumerate(directions):
        bias, cell = make_cell(k)

        def step(state: list[Array], row: list[Array], cell: Cell = cell) -> Any:
            new = cell(row[0], state)
            if not masks:
                return new, new[:1]
            kept = [core.where(row[1], a, b) for a, b in zip(new, state, strict=True)]
            return kept, [core.where(row[1], new[0], 0)]

        xs = [x @ w[k].T + bias, *masks]
        last, (ys,) = core.scan(step, [start[k] for start in starts], xs, reverse=backwards)
        runs.append([ys, *last])
    y, *states = zip(*runs, strict=True)
    if layout:
        return core.stack(y, 2).swapaxes(0, 1), *(core.stack(state, 1) for state in states)
    return core.stack(y, 1), *map(core.stack, states)


def _biases(b: Array, r: Array, k: int) -> Sequence[Array]:
    """A direction's biases for the input and for the state."""
    width = r.shape[1]
    return [core.zeros(width, r.dtype)] * 2 if b is None else core.unstack(b[k].reshape(2, width))


@onnx_op("RNN", since=7)
def rnn(
    x: Array,
    w: Array,
    r: Array,
    b: Array = None,
    lengths: Array = None,
    initial_h: Array = None,
    *,
    activation_alpha: Any = (),
    activation_beta: Any = (),
    activations: Any = ("Tanh",) * 2,
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
) -> tuple[Array, ...]:
    functions = _activations(activations, activation_alpha, activation_beta)

    def make_cell(k: int) -> tuple[Array, Cell]:
        recurrent = r[k].T
        return core.add(*_biases(b, r, k)), lambda row, state: [
            functions[k](_clipped(row + state[0] @ recurrent, clip))
        ]

    return _recur(make_cell, x, w, r, lengths, [initial_h], direction, layout, hidden_size)


@onnx_op("GRU", since=7)
def gru(
    x: Array,
    w: Array,
    r: Array,
    b: Array = None,
    lengths: Array = None,
    initial_h: Array = None,
    *,
    activation_alpha: Any = (),
    activation_beta: Any = (),
    activations: Any = ("Sigmoid", "Tanh") * 2,
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> tuple[Array, ...]:
    functions, size = _activations(activations, activation_alpha, activation_beta), r.shape[2]
    parts = (2 * size, size)

    def make_cell(k: int) -> tuple[Array, Cell]:
        (f, g), (input_bias, state_bias) = functions[2 * k : 2 * k + 2], _biases(b, r, k)
        gate_weights, new_weights = core.split(r[k].T, parts, 1)
        gate_bias, new_bias = core.split(state_bias, parts)

        def cell(row: Array, state: list[Array]) -> list[Array]:
            (h,), (gates, new) = state, core.split(row, parts, 1)
            gates = f(_clipped(gates + h @ gate_weights + gate_bias, clip))
            update, reset = core.split(gates, (size, size), 1)
            if linear_before_reset:
                new = new + reset * (h @ new_weights + new_bias)
            else:
                new = new + (reset * h) @ new_weights + new_bias
            return [(1 - update) * g(_clipped(new, clip)) + update * h]

        return input_bias, cell

    return _recur(make_cell, x, w, r, lengths, [initial_h], direction, layout, hidden_size)


@onnx_op("LSTM", since=7)
def lstm(
    x: Array,
    w: Array,
    r: Array,
    b: Array = None,
    lengths: Array = None,
    initial_h: Array = None,
    initial_c: Array = None,
    peepholes: Array = None,
    *,
    activation_alpha: Any = (),
    activation_beta: Any = (),
    activations: Any = ("Sigmoid", "Tanh", "Tanh") * 2,
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: int = 0,
) -> tuple[Array, ...]:
    functions, size = _activations(activations, activation_alpha, activation_beta), r.shape[2]

    def make_cell(k: int) -> tuple[Array, Cell]:
        (f, g, squash), recurrent = functions[3 * k : 3 * k + 3], r[k].T
        peeps = None if peepholes is None else core.split(peepholes[k], (size,) * 3)

        def gate(total: Array, which: int, c: Array) -> Array:
            return f(_clipped(total if peeps is None else total + peeps[which] * c, clip))

        def cell(row: Array, state: list[Array]) -> list[Array]:
            h, c = state
            enter, leave, forget, new = core.split(row + h @ recurrent, (size,) * 4, 1)
            enter = gate(enter, 0, c)
            forget = 1 - enter if input_forget else gate(forget, 2, c)
            c = forget * c + enter * g(_clipped(new, clip))
            return [gate(leave, 1, c) * squash(c), c]

        return core.add(*_biases(b, r, k)), cell

    initial = [initial_h, initial_c]
    return _recur(make_cell, x, w, r, lengths, initial, direction, layout, hidden_size)
