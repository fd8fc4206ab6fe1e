"""RNN, GRU and LSTM: one product for all the inputs, then a scan over time."""

from collections.abc import Callable, Sequence

from irc import core, dims
from irc.core import Tensor
from irc.core.primitives import fused
from irc.errors import ArgumentError
from irc.nn import recurrent as nn
from irc.nn.recurrent import Activation, Cell, Tensors
from irc.onnx.importer.operators import activations as known
from irc.onnx.importer.registry import choose, onnx_op
from irc.ops.activations.operators import softplus, softsign

_BACKWARDS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[str, ...]]] = {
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


def _activations(
    names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]
) -> list[Activation]:
    """Each function takes the next alpha and beta, if it has such a parameter."""
    unused = {"alpha": list(alphas), "beta": list(betas)}

    def bound(name: str) -> Activation:
        function, parameters = choose(_ACTIVATIONS, name.lower(), "an activation")
        values = {key: unused[key].pop(0) for key in parameters if unused[key]}
        return lambda x: function(x, **values)

    return list(map(bound, names))


def _clipping(activation: Activation, clip: float | None) -> Activation:
    return activation if clip is None else lambda x: activation(core.clip(x, -clip, clip))


def _recur(
    make_cell: Callable[[int], tuple[Tensor, Cell]],
    x: Tensor,
    w: Tensor,
    r: Tensor,
    lengths: Tensor | None,
    initial: list[Tensor | None],
    direction: str,
    layout: int,
    hidden_size: int | None,
) -> tuple[Tensor, ...]:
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
    running = None if lengths is None else nn.running_steps(steps, lengths.reshape(batch))
    runs = []
    for k, backwards in enumerate(directions):
        bias, cell = make_cell(k)
        state = [start[k] for start in starts]
        last, (ys, *_) = nn.unroll(cell, x @ w[k].T + bias, state, running, backwards)
        runs.append([nn.zeroed(ys, running), *last])
    y, *states = zip(*runs, strict=True)
    if layout:
        return core.stack(y, 2).swapaxes(0, 1), *(core.stack(state, 1) for state in states)
    return core.stack(y, 1), *map(core.stack, states)


def _biases(b: Tensor | None, r: Tensor, k: int) -> Sequence[Tensor]:
    """A direction's biases for the input and for the state."""
    width = r.shape[1]
    return [core.zeros(width, r.dtype)] * 2 if b is None else core.unstack(b[k].reshape(2, width))


@onnx_op("RNN", since=7)
def rnn(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = ("Tanh",) * 2,
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
) -> tuple[Tensor, ...]:
    functions = _activations(activations, activation_alpha, activation_beta)

    def make_cell(k: int) -> tuple[Tensor, Cell]:
        activation, recurrent = _clipping(functions[k], clip), r[k].T

        def cell(row: Tensor, state: list[Tensor]) -> tuple[Tensors, Tensors]:
            return (activation(row + state[0] @ recurrent),), ()

        return core.add(*_biases(b, r, k)), cell

    return _recur(make_cell, x, w, r, lengths, [initial_h], direction, layout, hidden_size)


@onnx_op("GRU", since=7)
def gru(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = ("Sigmoid", "Tanh") * 2,
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> tuple[Tensor, ...]:
    functions, size = _activations(activations, activation_alpha, activation_beta), r.shape[2]
    parts = (2 * size, size)

    def make_cell(k: int) -> tuple[Tensor, Cell]:
        gate, candidate = (_clipping(f, clip) for f in functions[2 * k : 2 * k + 2])
        input_bias, state_bias = _biases(b, r, k)
        gate_weights, new_weights = core.split(r[k].T, parts, 1)
        gate_bias, new_bias = core.split(state_bias, parts)

        def cell(row: Tensor, state: list[Tensor]) -> tuple[Tensors, Tensors]:
            (h,), (gates, new) = state, core.split(row, parts, 1)
            update, reset = nn.gates_of(gates + h @ gate_weights, 2)
            return nn.gru_cell(
                reset,
                update,
                new,
                h,
                lambda h: h @ new_weights + new_bias,
                reset_after=bool(linear_before_reset),
                gate=gate,
                candidate=candidate,
            )[0], ()

        return input_bias + core.pad(gate_bias, [(0, size)]), cell

    return _recur(make_cell, x, w, r, lengths, [initial_h], direction, layout, hidden_size)


@onnx_op("LSTM", since=7)
def lstm(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    initial_c: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = ("Sigmoid", "Tanh", "Tanh") * 2,
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: int = 0,
) -> tuple[Tensor, ...]:
    functions, size = _activations(activations, activation_alpha, activation_beta), r.shape[2]

    def make_cell(k: int) -> tuple[Tensor, Cell]:
        (gate, candidate, squash), recurrent = functions[3 * k : 3 * k + 3], r[k].T
        seeing_c: Tensors = ()
        if peepholes is not None:
            for_enter, for_leave, for_forget = core.split(peepholes[k], (size,) * 3)
            seeing_c = for_enter, for_forget, for_leave

        def cell(row: Tensor, state: list[Tensor]) -> tuple[Tensors, Tensors]:
            enter, leave, forget, new = core.split(row + state[0] @ recurrent, (size,) * 4, 1)
            return nn.lstm_cell(
                enter,
                new,
                forget,
                leave,
                state[1],
                gate=_clipping(gate, clip),
                candidate=_clipping(candidate, clip),
                squash=squash,
                peepholes=seeing_c,
                coupled=bool(input_forget),
            )[0], ()

        return core.add(*_biases(b, r, k)), cell

    initial = [initial_h, initial_c]
    return _recur(make_cell, x, w, r, lengths, initial, direction, layout, hidden_size)
