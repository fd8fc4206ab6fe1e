"""Tells early that a long loop will not end, by running only the numbers that control it."""

import operator
from collections.abc import Callable
from typing import Any

from irc import limits
from irc.core.control.while_loop import more_steps
from irc.core.scope import is_tracing
from irc.errors import Error, LimitError
from irc.eval.code import Code, Step
from irc.eval.language import BUILTINS

_LEAST_UNROLLED = 20_000
_STEPS_FOR_EACH_UNROLLED = 50  # a traced step costs about this many plain ones, and keeps memory
_PLAIN = (bool, int, float, tuple, range)
_ON_NUMBERS: dict[Any, Callable[..., Any]] = {
    **{BUILTINS[name]: BUILTINS[name] for name in ("mul", "getattr", "len", "getitem")},
    **{BUILTINS[name]: getattr(operator, name) for name in ("add", "sub", "floordiv", "mod")},
    BUILTINS["div"]: operator.truediv,
    BUILTINS["negative"]: operator.neg,
    BUILTINS["logical_not"]: operator.not_,
    BUILTINS["equal"]: operator.eq,
    BUILTINS["not_equal"]: operator.ne,
    BUILTINS["less"]: operator.lt,
    BUILTINS["less_equal"]: operator.le,
    BUILTINS["greater"]: operator.gt,
    BUILTINS["greater_equal"]: operator.ge,
}


def check_unrolling(steps: int) -> None:
    """Refuse a loop that is not known to end, before its traced steps fill the memory."""
    if steps > _LEAST_UNROLLED and is_tracing():
        most = max(_LEAST_UNROLLED, limits.LOOP_STEPS // _STEPS_FOR_EACH_UNROLLED)
        if steps > most:
            raise LimitError(
                f"a loop did not end within {most:,} steps while it was unrolled. A count that is "
                f"an array avoids unrolling, where each step counts {_STEPS_FOR_EACH_UNROLLED} "
                f"times{more_steps()}"
            )


def _needed(code: Code, wanted: set[int]) -> tuple[list[Step], set[int]]:
    """The steps that some slots depend on, and the parameters."""
    wanted, steps = set(wanted), []
    for step in reversed(code.steps):
        if step.result in wanted:
            steps.append(step)
            wanted.update(step.args if step.code else (step.callee, *step.args))
    return steps[::-1], {slot for slot in wanted if slot < code.arity}


class _Slice:
    """Some steps of a closure, on plain numbers."""

    def __init__(self, closure: Any, steps: list[Step]) -> None:
        self.slots = [*[None] * closure.code.arity, *closure.captured, *closure.code.rest]
        if any(step.code for step in steps):
            raise LookupError("a branch")
        self.steps = [(s.result, _ON_NUMBERS[self.slots[s.callee]], s.args) for s in steps]

    def run(self, state: list[Any]) -> list[Any]:
        slots = self.slots
        slots[: len(state)] = state
        for result, function, args in self.steps:
            slots[result] = value = function(*map(slots.__getitem__, args))
            if type(value) not in _PLAIN:
                raise TypeError("an array")
        return slots


def ends_within(test: Any, step: Any, state: Any, most: int) -> bool | None:
    """Whether a loop whose test is now true ends within so many steps. None is unknown."""
    try:
        checks, variables = _needed(test.code, {test.code.output})
        if not variables:
            return False
        (packing,) = (s for s in step.code.steps if s.result == step.code.output)
        if _Slice(step, []).slots[packing.callee] is not BUILTINS["MakeTuple"] or packing.code:
            return None
        while True:
            updates, read = _needed(step.code, {packing.args[k] for k in variables})
            if read <= variables:
                break
            variables |= read
        checking, updating, values = _Slice(test, checks), _Slice(step, updates), list(state)
        for _ in range(most):
            slots = updating.run(values)
            for k in variables:
                values[k] = slots[packing.args[k]]
            if not checking.run(values)[test.code.output]:
                return True
    except (Error, ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return None
    return False
