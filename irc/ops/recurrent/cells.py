"""Recurrent cells and single layers, time first. Each input projection is one product, up front."""

from collections.abc import Callable, Sequence
from typing import Any

from irc import core
from irc.core import Tensor
from irc.nn import recurrent as nn
from irc.nn.checks import as_float, checked, lengths_up_to, shaped
from irc.nn.precision import narrowed, on_floats
from irc.nn.recurrent import Tensors, gates_of, gru_cell, lstm_cell, unroll, zeroed
from irc.ops.attributes import number, one_of, within
from irc.ops.base import operator, pullback


def _equal_to(only: float) -> Callable[[Any], float]:
    return lambda value: one_of(only)(number(value))


# MindSpore accepts these attributes, but defines no meaning for another value.
_FIXED: dict[str, Any] = {
    "cell_type": one_of("LSTM"),
    "direction": one_of("UNIDIRECTIONAL"),
    "cell_depth": one_of(1),
    "use_peephole": one_of(False),
    "keep_prob": _equal_to(1.0),
    "cell_clip": _equal_to(-1.0),
    "num_proj": one_of(0),
    "time_major": one_of(True),
    "activation": one_of("tanh"),
    "gate_order": one_of("rzh", "zrh"),
}


def plus(x: Tensor, bias: Tensor | None, name: str = "the bias") -> Tensor:
    return x if bias is None else x + shaped(bias, x.shape[-1:], name)


def running_steps(x: Tensor, lengths: Tensor | None) -> Tensor | None:
    """(T, N, 1): whether each step is within its sequence."""
    if lengths is None:
        return None
    lengths = lengths_up_to(lengths, x.shape[1], x.shape[0], "the sequence lengths")
    return nn.running_steps(x.shape[0], lengths)


@operator("BasicLSTMCell", keep_prob=within(0, 1), activation=one_of("tanh"))
def basic_lstm_cell(
    x: Tensor,
    h: Tensor,
    c: Tensor,
    w: Tensor,
    b: Tensor,
    *,
    keep_prob: float = 1.0,
    forget_bias: float = 1.0,
    state_is_tuple: bool = True,
    activation: str = "tanh",
) -> Tensors:
    """One LSTM step: ct, ht (always float16), the gates i, g, f, o, and tanh(ct).

    w's rows are for [x; h]. `keep_prob` applies between layers, so to nothing here.
    """
    batch, size = checked(as_float(x), "x", rank=2).shape
    hidden = shaped(as_float(c, "c"), [batch, "H"], "c").shape[1]
    joined = core.widen(core.concat([x, shaped(h, c.shape, "h")], 1))
    i, g, f, o = gates_of(plus(joined @ shaped(w, [size + hidden, 4 * hidden], "w"), b), 4)
    (ht, ct), gates = lstm_cell(i, g, f + forget_bias, o, c)
    return core.cast(ct, c.dtype), core.cast(ht, "float16"), *narrowed(gates, c.dtype)


@operator("BasicLSTMCellCStateGrad", activation=one_of("tanh"))
@on_floats
def basic_lstm_cell_state_grad(
    c: Tensor,
    dht: Tensor,
    dct: Tensor,
    it: Tensor,
    jt: Tensor,
    ft: Tensor,
    ot: Tensor,
    tanhct: Tensor,
    *,
    forget_bias: float,
    activation: str,
) -> Tensors:
    """The gradients of the four gates' inputs, side by side, and of the previous c."""
    dc = shaped(dct, c.shape, "dct") + shaped(dht, c.shape, "dht") * ot * (1 - tanhct * tanhct)
    di, dg = dc * jt * it * (1 - it), dc * it * (1 - jt * jt)
    df, do = dc * c * ft * (1 - ft), dht * tanhct * ot * (1 - ot)
    return core.concat([di, dg, df, do], 1), dc * ft


@operator("BasicLSTMCellInputGrad", keep_prob=within(0, 1))
@on_floats
def basic_lstm_cell_input_grad(dgate: Tensor, w: Tensor, *, keep_prob: float) -> Tensors:
    """The gradients of x and h."""
    hidden = checked(dgate, "dgate", rank=2).shape[1] // 4
    w = shaped(w, ["I + H", 4 * hidden], "w")
    return core.split(dgate @ w.T, (w.shape[0] - hidden, hidden), 1)


@operator("BasicLSTMCellWeightGrad")
@on_floats
def basic_lstm_cell_weight_grad(x: Tensor, h: Tensor, dgate: Tensor) -> Tensors:
    """The gradients of w and b."""
    return core.concat([checked(x, "x", rank=2), h], 1).T @ dgate, core.reduce_sum(dgate, 0)


def _lstm_layer(
    x: Tensor,
    w: Tensor,
    b: Tensor,
    seq_length: Tensor | None,
    init_h: Tensor,
    init_c: Tensor,
    *,
    forget_bias: float,
) -> Tensors:
    _, batch, size = checked(x, "x", rank=3).shape
    hidden = shaped(init_h, [1, batch, "H"], "init_h").shape[2]
    w_input, w_hidden = core.split(shaped(w, [size + hidden, 4 * hidden], "w"), (size, hidden))

    def cell(projected: Tensor, state: list[Tensor]) -> tuple[Tensors, Tensors]:
        i, g, f, o = gates_of(projected + state[0] @ w_hidden, 4)
        return lstm_cell(i, g, f + forget_bias, o, state[1])

    running = running_steps(x, seq_length)
    state = init_h[0], shaped(init_c, init_h.shape, "init_c")[0]
    _, steps = unroll(cell, plus(zeroed(x, running) @ w_input, b), state, running)
    return zeroed(steps[0], running), *steps


@operator("DynamicRNN", **_FIXED)
@on_floats
def dynamic_rnn(
    x: Tensor,
    w: Tensor,
    b: Tensor,
    seq_length: Tensor | None,
    init_h: Tensor,
    init_c: Tensor,
    *,
    cell_type: str = "LSTM",
    direction: str = "UNIDIRECTIONAL",
    cell_depth: int = 1,
    use_peephole: bool = False,
    keep_prob: float = 1.0,
    cell_clip: float = -1.0,
    num_proj: int = 0,
    time_major: bool = True,
    activation: str = "tanh",
    forget_bias: float = 0.0,
    is_training: bool = True,
) -> Tensors:
    """An LSTM layer. For every step: y, h, c, the gates i, g, f, o, and tanh(c).

    w's rows are for [x; h]. Past a sequence's length, y is zero and h and c hold their values.
    """
    return _lstm_layer(x, w, b, seq_length, init_h, init_c, forget_bias=forget_bias)


def _all_gradients(layer: Callable[..., Tensors], inputs: Sequence[Any], douts: Tensors) -> Tensors:
    """The gradient of each input from the cotangents of all results, in float32 or wider."""

    def widened(*values: Any) -> Tensors:
        results = layer(*[core.widen(value) for value in values])
        return narrowed(results, core.dtype_of(values[0]))

    return pullback(widened, inputs, tuple(douts))


@operator("DynamicRNNBackprop")
def dynamic_rnn_backprop(
    douts: Tensors,
    x: Tensor,
    w: Tensor,
    b: Tensor,
    seq_length: Tensor | None,
    init_h: Tensor,
    init_c: Tensor,
    *,
    forget_bias: float = 0.0,
) -> Tensors:
    """The gradients of DynamicRNN's inputs. Unlike DynamicRNNGrad, it reads each cotangent."""
    inputs = x, w, b, seq_length, init_h, init_c
    return _all_gradients(
        lambda *values: _lstm_layer(*values, forget_bias=forget_bias), inputs, douts
    )


@operator("DynamicRNNGrad", **_FIXED)
def dynamic_rnn_grad(
    x: Tensor,
    w: Tensor,
    b: Tensor,
    y: Tensor,
    init_h: Tensor,
    init_c: Tensor,
    h: Tensor,
    c: Tensor,
    dy: Tensor,
    dh: Tensor,
    dc: Tensor,
    i: Tensor,
    j: Tensor,
    f: Tensor,
    o: Tensor,
    tanhc: Tensor,
    *,
    cell_type: str = "LSTM",
    direction: str = "UNIDIRECTIONAL",
    cell_depth: int = 1,
    use_peephole: bool = False,
    keep_prob: float = 1.0,
    cell_clip: float = -1.0,
    num_proj: int = 0,
    time_major: bool = True,
    forget_bias: float = 0.0,
) -> Tensors:
    """dw, db, dx, dh0 and dc0 from the saved gates. dh and dc are the last step's cotangents."""
    _, batch, size = checked(x, "x", rank=3).shape
    hidden = shaped(init_h, [batch, "H"], "init_h").shape[1]
    w_input, w_hidden = core.split(shaped(w, [size + hidden, 4 * hidden], "w"), (size, hidden))

    def step(carry: list[Tensor], row: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        (dh, dc), (dy, c, *gates) = carry, row
        dgate, dc = basic_lstm_cell_state_grad(
            c, dh + dy, dc, *gates, forget_bias=forget_bias, activation="tanh"
        )
        return [dgate @ w_hidden.T, dc], [dgate]

    last = [core.cast(core.widen(g), core.result_type(core.widen(c), w)) for g in (dh, dc)]
    rows = [dy, core.cast(_previous(init_c, c), last[0].dtype), i, j, f, o, tanhc]
    first, (dgates,) = core.scan(step, last, rows, reverse=True)
    dw = _weight_gradient(core.concat([x, _previous(init_h, h)], 2), dgates)
    results = dw, core.reduce_sum(dgates, (0, 1)), dgates @ w_input.T, *first
    return narrowed(results, x.dtype)


def _previous(first: Tensor, steps: Tensor) -> Tensor:
    return core.slice_axis(core.concat([core.expand_dims(first, 0), steps]), 0, 0, steps.shape[0])


def _weight_gradient(inputs: Tensor, dgates: Tensor) -> Tensor:
    rows = inputs.shape[0] * inputs.shape[1]
    return core.reshape(inputs, (rows, inputs.shape[2])).T @ core.reshape(
        dgates, (rows, dgates.shape[2])
    )


def _in_rzh(gates: Sequence[Tensor], gate_order: str) -> Tensors:
    """Three gates from the given order to reset, update, new, or back."""
    return tuple(gates) if gate_order == "rzh" else (gates[1], gates[0], gates[2])


def _gru_layer(
    x: Tensor,
    weight_input: Tensor,
    weight_hidden: Tensor,
    bias_input: Tensor | None,
    bias_hidden: Tensor | None,
    seq_length: Tensor | None,
    init_h: Tensor,
    *,
    gate_order: str,
    reset_after: bool,
) -> Tensors:
    _, batch, size = checked(x, "x", rank=3).shape
    hidden = shaped(init_h, [batch, "H"], "init_h").shape[1]
    weight_hidden = shaped(weight_hidden, [hidden, 3 * hidden], "weight_hidden")
    w_new, b_new = (None if p is None else gates_of(p, 3)[2] for p in (weight_hidden, bias_hidden))

    def cell(projected: Tensor, state: list[Tensor]) -> tuple[Tensors, Tensors]:
        r, z, n = _in_rzh(gates_of(projected, 3), gate_order)
        from_h = plus(state[0] @ weight_hidden, bias_hidden, "bias_hidden")
        hr, hz, hn = _in_rzh(gates_of(from_h, 3), gate_order)

        def recurrent(h: Tensor) -> Tensor:
            return hn if reset_after else plus(h @ w_new, b_new)

        return gru_cell(r + hr, z + hz, n, state[0], recurrent, reset_after=reset_after)

    running = running_steps(x, seq_length)
    projected = zeroed(x, running) @ shaped(weight_input, [size, 3 * hidden], "weight_input")
    _, steps = unroll(cell, plus(projected, bias_input, "bias_input"), [init_h], running)
    return zeroed(steps[0], running), *steps


@operator("DynamicGRUV2", **_FIXED)
@on_floats
def dynamic_gru_v2(
    x: Tensor,
    weight_input: Tensor,
    weight_hidden: Tensor,
    bias_input: Tensor | None,
    bias_hidden: Tensor | None,
    seq_length: Tensor | None,
    init_h: Tensor,
    *,
    direction: str = "UNIDIRECTIONAL",
    cell_depth: int = 1,
    keep_prob: float = 1.0,
    cell_clip: float = -1.0,
    num_proj: int = 0,
    time_major: bool = True,
    activation: str = "tanh",
    gate_order: str = "rzh",
    reset_after: bool = True,
    is_training: bool = True,
) -> Tensors:
    """A GRU layer. For every step: y, h, the update, reset and new gates, and h W_hn + b_hn.

    Without `reset_after`, the reset gate multiplies h before W_hn does. Past a sequence's length,
    y is zero and h holds its value.
    """
    return _gru_layer(
        x,
        weight_input,
        weight_hidden,
        bias_input,
        bias_hidden,
        seq_length,
        init_h,
        gate_order=gate_order,
        reset_after=reset_after,
    )


@operator("DynamicGRUV2Backprop", **_FIXED)
def dynamic_gru_v2_backprop(
    douts: Tensors,
    x: Tensor,
    weight_input: Tensor,
    weight_hidden: Tensor,
    bias_input: Tensor | None,
    bias_hidden: Tensor | None,
    seq_length: Tensor | None,
    init_h: Tensor,
    *,
    gate_order: str = "rzh",
    reset_after: bool = True,
) -> Tensors:
    """The gradients of DynamicGRUV2's inputs. Unlike DynamicGRUV2Grad, it reads each cotangent."""
    inputs = x, weight_input, weight_hidden, bias_input, bias_hidden, seq_length, init_h
    return _all_gradients(
        lambda *values: _gru_layer(*values, gate_order=gate_order, reset_after=reset_after),
        inputs,
        douts,
    )


@operator("DynamicGRUV2Grad", **_FIXED)
@on_floats
def dynamic_gru_v2_grad(
    x: Tensor,
    weight_input: Tensor,
    weight_hidden: Tensor,
    y: Tensor,
    init_h: Tensor,
    h: Tensor,
    dy: Tensor,
    dh: Tensor,
    update: Tensor,
    reset: Tensor,
    new: Tensor,
    hidden_new: Tensor,
    seq_length: Tensor | None = None,
    mask: None = None,
    *,
    direction: str = "UNIDIRECTIONAL",
    cell_depth: int = 1,
    keep_prob: float = 1.0,
    cell_clip: float = -1.0,
    num_proj: int = 0,
    time_major: bool = True,
    gate_order: str = "rzh",
    reset_after: bool = True,
) -> Tensors:
    """dw_input, dw_hidden, db_input, db_hidden, dx and dh0. dh is the last step's cotangent."""
    running = running_steps(checked(x, "x", rank=3), seq_length)
    hidden, before = init_h.shape[1], _previous(init_h, h)
    w_gates, w_new = core.split(weight_hidden, (2 * hidden, hidden), 1)
    if running is not None:  # a state that holds is one whose update gate is fully open
        update = core.where(running, update, 1)

    def step(carry: list[Tensor], row: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        dy, h, z, r, n, term = row
        dh = carry[0] + dy
        dn = dh * (1 - z) * (1 - n * n)
        d_term = dn * r if reset_after else dn
        back = d_term @ w_new.T
        dr = (dn * term if reset_after else back * h) * r * (1 - r)
        d_gates = core.concat(_in_rzh([dr, dh * (h - n) * z * (1 - z), dn], gate_order)[:2], 1)
        dh = dh * z + d_gates @ w_gates.T + (back if reset_after else back * r)
        return [dh], [d_gates, dn, d_term]

    rows = [zeroed(dy, running), before, update, reset, new, hidden_new]
    (dh0,), (d_gates, dn, d_term) = core.scan(step, [dh], rows, reverse=True)
    d_input, d_hidden = (core.concat([d_gates, last], 2) for last in (dn, d_term))
    dw_new = _weight_gradient(before if reset_after else before * reset, d_term)
    return (
        _weight_gradient(zeroed(x, running), d_input),
        core.concat([_weight_gradient(before, d_gates), dw_new], 1),
        core.reduce_sum(d_input, (0, 1)),
        core.reduce_sum(d_hidden, (0, 1)),
        d_input @ weight_input.T,
        dh0,
    )


def _wkv(w: Tensor, u: Tensor, k: Tensor, v: Tensor, state: Sequence[Tensor]) -> Tensors:
    keys, values = core.swapaxes(k, 0, 1), core.swapaxes(shaped(v, k.shape, "v"), 0, 1)
    y, *last = nn.wkv(w, u, keys, values, state)
    return core.swapaxes(y, 0, 1), *last


@operator("WKV")
@on_floats
def wkv(w: Tensor, u: Tensor, k: Tensor, v: Tensor, sp: Tensor, sq: Tensor, sm: Tensor) -> Tensors:
    """RWKV-4's attention: each step's mean of v, weighted by exp(k) decayed by exp(w) a step.

    The present step is weighted by exp(u + k), and the one before by exp(k). w (negative, to
    decay) and u are (C,); k and v are (B, T, C). The (B, C) state holds the weighted sum sp exp(sm)
    and the total weight sq exp(sm); it starts as 0, 0, -1e38. Gives the means and the new state.
    """
    batch, _, channels = checked(k, "k", rank=3).shape
    state = [shaped(s, [batch, channels], "the state") for s in (sp, sq, sm)]
    return _wkv(shaped(w, [channels], "w"), shaped(u, [channels], "u"), k, v, state)


@operator("WKVGrad")
@on_floats
def wkv_grad(w: Tensor, u: Tensor, k: Tensor, v: Tensor, dy: Tensor) -> Tensors:
    """WKV's gradients from an empty state. Those of w and u are (B, C): one row for each sample."""
    shape = checked(k, "k", rank=3).shape[::2]
    state = [core.full(shape, value, k.dtype) for value in (0, 0, -1e38)]
    primals = [core.broadcast_to(w, shape), core.broadcast_to(u, shape), k, v]
    return pullback(lambda w, u, k, v: _wkv(w, u, k, v, state)[0], primals, dy)


@operator("WKVBackprop")
def wkv_backprop(
    douts: Tensors, w: Tensor, u: Tensor, k: Tensor, v: Tensor, sp: Tensor, sq: Tensor, sm: Tensor
) -> Tensors:
    """The gradients of WKV's inputs, its state included, from the cotangents of all its results."""
    inputs = w, u, k, v, sp, sq, sm
    return _all_gradients(lambda w, u, k, v, *state: _wkv(w, u, k, v, state), inputs, douts)
