"""Recurrent cells and single layers, time first. Each input projection is one product, up front."""

from collections.abc import Callable, Sequence
from typing import Any

from irc import core
from irc.core import Array
from irc.nn.checks import as_float, checked, lengths_up_to, shaped
from irc.nn.precision import narrowed, on_floats
from irc.ops.attributes import number, one_of, within
from irc.ops.base import operator, pullback

Arrays = tuple[Array, ...]
Cell = Callable[[Array, list[Array]], tuple[Sequence[Array], Sequence[Array]]]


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


def gates_of(x: Array, count: int) -> Arrays:
    return core.split(x, (x.shape[-1] // count,) * count, -1)


def plus(x: Array, bias: Array | None, name: str = "the bias") -> Array:
    return x if bias is None else x + shaped(bias, x.shape[-1:], name)


def lstm_cell(i: Array, g: Array, f: Array, o: Array, c: Array) -> tuple[Arrays, Arrays]:
    """From the gates' inputs: the new h and c, then the gates and tanh(c)."""
    i, g, f, o = core.sigmoid(i), core.tanh(g), core.sigmoid(f), core.sigmoid(o)
    c = f * c + i * g
    squashed = core.tanh(c)
    return (o * squashed, c), (i, g, f, o, squashed)


def gru_cell(r: Array, z: Array, n: Array, recurrent: Any, h: Array) -> tuple[Arrays, Arrays]:
    """The new h, then z, r, n and n's recurrent term. `recurrent(r)` gives that, and it reset."""
    r, z = core.sigmoid(r), core.sigmoid(z)
    term, after_reset = recurrent(r)
    n = core.tanh(n + after_reset)
    return (n + z * (h - n),), (z, r, n, term)


def running_steps(x: Array, lengths: Array | None) -> Array | None:
    """(T, N, 1): whether each step is within its sequence."""
    if lengths is None:
        return None
    lengths = lengths_up_to(lengths, x.shape[1], x.shape[0], "the sequence lengths")
    return core.expand_dims(core.iota(x.shape[:2], 0) < lengths, 2)


def zeroed(x: Array, running: Array | None) -> Array:
    return x if running is None else core.where(running, x, 0)


def unroll(
    cell: Cell, inputs: Array, state: Sequence[Array], running: Array | None, reverse: bool = False
) -> tuple[list[Array], list[Array]]:
    """The last state, and each step's state and other results. Past its end, a state holds."""

    def step(old: list[Array], row: list[Array]) -> tuple[list[Array], list[Array]]:
        new, others = cell(row[0], old)
        if running is not None:
            new = [core.where(row[1], a, b) for a, b in zip(new, old, strict=True)]
        return list(new), [*new, *others]

    inputs, *state = core.promote(inputs, *state)
    rows = [inputs] if running is None else [inputs, running]
    return core.scan(step, state, rows, reverse=reverse)


@operator("BasicLSTMCell", keep_prob=within(0, 1), activation=one_of("tanh"))
def basic_lstm_cell(
    x: Array,
    h: Array,
    c: Array,
    w: Array,
    b: Array,
    *,
    keep_prob: float = 1.0,
    forget_bias: float = 1.0,
    state_is_tuple: bool = True,
    activation: str = "tanh",
) -> Arrays:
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
    c: Array,
    dht: Array,
    dct: Array,
    it: Array,
    jt: Array,
    ft: Array,
    ot: Array,
    tanhct: Array,
    *,
    forget_bias: float,
    activation: str,
) -> Arrays:
    """The gradients of the four gates' inputs, side by side, and of the previous c."""
    dc = shaped(dct, c.shape, "dct") + shaped(dht, c.shape, "dht") * ot * (1 - tanhct * tanhct)
    di, dg = dc * jt * it * (1 - it), dc * it * (1 - jt * jt)
    df, do = dc * c * ft * (1 - ft), dht * tanhct * ot * (1 - ot)
    return core.concat([di, dg, df, do], 1), dc * ft


@operator("BasicLSTMCellInputGrad", keep_prob=within(0, 1))
@on_floats
def basic_lstm_cell_input_grad(dgate: Array, w: Array, *, keep_prob: float) -> Arrays:
    """The gradients of x and h."""
    hidden = checked(dgate, "dgate", rank=2).shape[1] // 4
    w = shaped(w, ["I + H", 4 * hidden], "w")
    return core.split(dgate @ w.T, (w.shape[0] - hidden, hidden), 1)


@operator("BasicLSTMCellWeightGrad")
@on_floats
def basic_lstm_cell_weight_grad(x: Array, h: Array, dgate: Array) -> Arrays:
    """The gradients of w and b."""
    return core.concat([checked(x, "x", rank=2), h], 1).T @ dgate, core.reduce_sum(dgate, 0)


@operator("DynamicRNN", **_FIXED)
@on_floats
def dynamic_rnn(
    x: Array,
    w: Array,
    b: Array,
    seq_length: Array | None,
    init_h: Array,
    init_c: Array,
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
) -> Arrays:
    """An LSTM layer. For every step: y, h, c, the gates i, g, f, o, and tanh(c).

    w's rows are for [x; h]. Past a sequence's length, y is zero and h and c hold their values.
    """
    _, batch, size = checked(x, "x", rank=3).shape
    hidden = shaped(init_h, [1, batch, "H"], "init_h").shape[2]
    w_input, w_hidden = core.split(shaped(w, [size + hidden, 4 * hidden], "w"), (size, hidden))

    def cell(projected: Array, state: list[Array]) -> tuple[Arrays, Arrays]:
        i, g, f, o = gates_of(projected + state[0] @ w_hidden, 4)
        return lstm_cell(i, g, f + forget_bias, o, state[1])

    running = running_steps(x, seq_length)
    state = init_h[0], shaped(init_c, init_h.shape, "init_c")[0]
    _, steps = unroll(cell, plus(zeroed(x, running) @ w_input, b), state, running)
    return zeroed(steps[0], running), *steps


@operator("DynamicRNNGrad", **_FIXED)
def dynamic_rnn_grad(
    x: Array,
    w: Array,
    b: Array,
    y: Array,
    init_h: Array,
    init_c: Array,
    h: Array,
    c: Array,
    dy: Array,
    dh: Array,
    dc: Array,
    i: Array,
    j: Array,
    f: Array,
    o: Array,
    tanhc: Array,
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
) -> Arrays:
    """dw, db, dx, dh0 and dc0 from the saved gates. dh and dc are the last step's cotangents."""
    _, batch, size = checked(x, "x", rank=3).shape
    hidden = shaped(init_h, [batch, "H"], "init_h").shape[1]
    w_input, w_hidden = core.split(shaped(w, [size + hidden, 4 * hidden], "w"), (size, hidden))

    def step(carry: list[Array], row: list[Array]) -> tuple[list[Array], list[Array]]:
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


def _previous(first: Array, steps: Array) -> Array:
    return core.slice_axis(core.concat([core.expand_dims(first, 0), steps]), 0, 0, steps.shape[0])


def _weight_gradient(inputs: Array, dgates: Array) -> Array:
    rows = inputs.shape[0] * inputs.shape[1]
    return core.reshape(inputs, (rows, inputs.shape[2])).T @ core.reshape(
        dgates, (rows, dgates.shape[2])
    )


def _in_rzh(gates: Sequence[Array], gate_order: str) -> Arrays:
    """Three gates from the given order to reset, update, new, or back."""
    return tuple(gates) if gate_order == "rzh" else (gates[1], gates[0], gates[2])


@operator("DynamicGRUV2", **_FIXED)
@on_floats
def dynamic_gru_v2(
    x: Array,
    weight_input: Array,
    weight_hidden: Array,
    bias_input: Array | None,
    bias_hidden: Array | None,
    seq_length: Array | None,
    init_h: Array,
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
) -> Arrays:
    """A GRU layer. For every step: y, h, the update, reset and new gates, and h W_hn + b_hn.

    Without `reset_after`, the reset gate multiplies h before W_hn does. Past a sequence's length,
    y is zero and h holds its value.
    """
    _, batch, size = checked(x, "x", rank=3).shape
    hidden = shaped(init_h, [batch, "H"], "init_h").shape[1]
    weight_hidden = shaped(weight_hidden, [hidden, 3 * hidden], "weight_hidden")
    w_new, b_new = (None if p is None else gates_of(p, 3)[2] for p in (weight_hidden, bias_hidden))

    def cell(projected: Array, state: list[Array]) -> tuple[Arrays, Arrays]:
        r, z, n = _in_rzh(gates_of(projected, 3), gate_order)
        from_h = plus(state[0] @ weight_hidden, bias_hidden, "bias_hidden")
        hr, hz, hn = _in_rzh(gates_of(from_h, 3), gate_order)

        def recurrent(r: Array) -> Arrays:
            return (hn, r * hn) if reset_after else (plus((r * state[0]) @ w_new, b_new),) * 2

        return gru_cell(r + hr, z + hz, n, recurrent, state[0])

    running = running_steps(x, seq_length)
    projected = zeroed(x, running) @ shaped(weight_input, [size, 3 * hidden], "weight_input")
    _, steps = unroll(cell, plus(projected, bias_input, "bias_input"), [init_h], running)
    return zeroed(steps[0], running), *steps


@operator("DynamicGRUV2Grad", **_FIXED)
@on_floats
def dynamic_gru_v2_grad(
    x: Array,
    weight_input: Array,
    weight_hidden: Array,
    y: Array,
    init_h: Array,
    h: Array,
    dy: Array,
    dh: Array,
    update: Array,
    reset: Array,
    new: Array,
    hidden_new: Array,
    seq_length: Array | None = None,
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
) -> Arrays:
    """dw_input, dw_hidden, db_input, db_hidden, dx and dh0. dh is the last step's cotangent."""
    running = running_steps(checked(x, "x", rank=3), seq_length)
    hidden, before = init_h.shape[1], _previous(init_h, h)
    w_gates, w_new = core.split(weight_hidden, (2 * hidden, hidden), 1)
    if running is not None:  # a state that holds is one whose update gate is fully open
        update = core.where(running, update, 1)

    def step(carry: list[Array], row: list[Array]) -> tuple[list[Array], list[Array]]:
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


def _wkv(w: Array, u: Array, k: Array, v: Array, state: Sequence[Array]) -> Arrays:
    def merged(p: Array, q: Array, m: Array, key: Array, value: Array) -> list[Array]:
        top = core.maximum(m, key)
        old, new = core.exp(m - top), core.exp(key - top)
        return [old * p + new * value, old * q + new, top]

    def step(carry: list[Array], row: list[Array]) -> tuple[list[Array], list[Array]]:
        (p, q, m), (key, value) = carry, row
        numerator, denominator, _ = merged(p, q, m, u + key, value)
        return merged(p, q, m + w, key, value), [numerator / denominator]

    w, u, k, v, *state = core.promote(w, u, k, shaped(v, k.shape, "v"), *state)
    last, (y,) = core.scan(step, state, [core.swapaxes(k, 0, 1), core.swapaxes(v, 0, 1)])
    return core.swapaxes(y, 0, 1), *last


@operator("WKV")
@on_floats
def wkv(w: Array, u: Array, k: Array, v: Array, sp: Array, sq: Array, sm: Array) -> Arrays:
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
def wkv_grad(w: Array, u: Array, k: Array, v: Array, dy: Array) -> Arrays:
    """WKV's gradients from an empty state. Those of w and u are (B, C): one row for each sample."""
    shape = checked(k, "k", rank=3).shape[::2]
    state = [core.full(shape, value, k.dtype) for value in (0, 0, -1e38)]
    primals = [core.broadcast_to(w, shape), core.broadcast_to(u, shape), k, v]
    return pullback(lambda w, u, k, v: _wkv(w, u, k, v, state)[0], primals, dy)
