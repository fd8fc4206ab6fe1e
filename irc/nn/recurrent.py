"""Recurrent cells, and the scan that runs one over time. Sequences are (time, batch, features)."""

from collections.abc import Callable, Sequence

from irc import core
from irc.core import Tensor
from irc.dims import Size

Tensors = tuple[Tensor, ...]
Activation = Callable[[Tensor], Tensor]
# From one step's projected input and the state: the new state, h first, and any other results.
Cell = Callable[[Tensor, list[Tensor]], tuple[Sequence[Tensor], Sequence[Tensor]]]


def gates_of(x: Tensor, count: int) -> Tensors:
    return core.split(x, (x.shape[-1] // count,) * count, -1)


def lstm_cell(
    i: Tensor,
    g: Tensor,
    f: Tensor,
    o: Tensor,
    c: Tensor,
    *,
    gate: Activation = core.sigmoid,
    candidate: Activation = core.tanh,
    squash: Activation = core.tanh,
    peepholes: Tensors = (),
    coupled: bool = False,
) -> tuple[Tensors, Tensors]:
    """From the inputs of the four gates and c: the new h and c, then the gates and squash(c).

    `peepholes` let i, f and o see c. With `coupled`, the forget gate is 1 - i.
    """
    if peepholes:
        i, f = i + peepholes[0] * c, f + peepholes[1] * c
    i, g = gate(i), candidate(g)
    f = 1 - i if coupled else gate(f)
    c = f * c + i * g
    o, squashed = gate(o + peepholes[2] * c if peepholes else o), squash(c)
    return (o * squashed, c), (i, g, f, o, squashed)


def gru_cell(
    r: Tensor,
    z: Tensor,
    n: Tensor,
    h: Tensor,
    recurrent: Callable[[Tensor], Tensor],
    *,
    reset_after: bool = True,
    gate: Activation = core.sigmoid,
    candidate: Activation = core.tanh,
) -> tuple[Tensors, Tensors]:
    """From the inputs of the three gates and h: the new h, then z, r, n and n's recurrent term.

    `recurrent` makes that term of h. The reset gate r applies after it, or else before.
    """
    r, z = gate(r), gate(z)
    term = recurrent(h if reset_after else r * h)
    n = candidate(n + r * term if reset_after else n + term)
    return (n + z * (h - n),), (z, r, n, term)


def running_steps(steps: Size, lengths: Tensor) -> Tensor:
    """(time, batch, 1): whether each step is within its sequence."""
    return core.iota((steps, 1, 1), 0) < core.expand_dims(lengths, 1)


def zeroed(x: Tensor, running: Tensor | None) -> Tensor:
    return x if running is None else core.where(running, x, 0)


def unroll(
    cell: Cell,
    inputs: Tensor,
    state: Sequence[Tensor],
    running: Tensor | None,
    reverse: bool = False,
) -> tuple[list[Tensor], list[Tensor]]:
    """The last state, and each step's state and other results. Past its end, a state holds."""

    def step(old: list[Tensor], row: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        new, others = cell(row[0], old)
        if running is not None:
            new = [core.where(row[1], a, b) for a, b in zip(new, old, strict=True)]
        return list(new), [*new, *others]

    promoted = core.promote(inputs, *state)
    rows = promoted[:1] if running is None else [promoted[0], running]
    return core.scan(step, promoted[1:], rows, reverse=reverse)


def _merged(p: Tensor, q: Tensor, m: Tensor, key: Tensor, value: Tensor) -> list[Tensor]:
    top = core.maximum(m, key)
    old, new = core.exp(m - top), core.exp(key - top)
    return [old * p + new * value, old * q + new, top]


def wkv(decay: Tensor, bonus: Tensor, k: Tensor, v: Tensor, state: Sequence[Tensor]) -> Tensors:
    """RWKV-4's attention, and the last state (p, q, m).

    Each result is a mean of v so far, weighted by exp(k + decay * age), or by exp(k + bonus) for
    the present step. The state holds the weighted sum p exp(m) and the total weight q exp(m).
    """
    w, u, keys, values, *start = core.promote(decay, bonus, k, v, *state)

    def step(carry: list[Tensor], row: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        (p, q, m), (key, value) = carry, row
        numerator, denominator, _ = _merged(p, q, m, u + key, value)
        return _merged(p, q, m + w, key, value), [numerator / denominator]

    last, (y,) = core.scan(step, start, [keys, values])
    return y, *last
