"""Functions that irc's own saved graphs name, for what the typed graph has and Python lacks."""

from collections.abc import Callable
from typing import Any

from irc import core
from irc.core.primitive import with_weakness
from irc.nn.random import Draws
from irc.transforms.batching import map_flat
from irc.transforms.checkpoint import checkpoint
from irc.transforms.custom_vjp import saved_rule


def _scan(body: Any, carry: Any, xs: Any, length: Any, reverse: bool) -> tuple[Any, ...]:
    """body(*carry, *row) gives (*carry, *ys); the result is the last carry and the stacked ys."""

    def step(state: list[Any], row: list[Any]) -> tuple[Any, Any]:
        results = body(*state, *row)
        return results[: len(carry)], results[len(carry) :]

    last, ys = core.scan(step, carry, xs, length=length, reverse=reverse)
    return (*last, *ys)


def _while(body: Any, go: Any, carry: Any, padded: bool) -> tuple[Any, ...]:
    """body(*carry) gives (whether to go on, *carry, *ys)."""

    def step(state: list[Any]) -> tuple[Any, Any, Any]:
        again, *results = body(*state)
        return again, results[: len(carry)], results[len(carry) :]

    last, ys = core.while_loop(step, go, carry, padded=padded)
    return (*last, *ys)


def functions() -> dict[str, Callable[..., Any]]:
    """For one model, which counts its own runs."""
    draws = {is_seeded: Draws(is_seeded) for is_seeded in (False, True)}
    return _STATELESS | {"staged.new_run": lambda is_seeded: draws[is_seeded].next_index()}


_STATELESS: dict[str, Callable[..., Any]] = {
    "staged.scan": _scan,
    "staged.while": _while,
    "staged.map": lambda function, inputs, mapped: tuple(map_flat(function, inputs, mapped)),
    "staged.checkpoint": lambda function, inputs: checkpoint(function)(*inputs),
    "staged.custom_vjp": saved_rule,
    "staged.weak": lambda x: with_weakness(core.asarray(x), True),
}
