"""The evaluator's main loop. Calls use a stack of its own, and a tail call replaces its caller.

Python's stack grows only where a symbolic test has both of its branches traced. A `raise` in such
a branch becomes a *check*: a symbolic bool that stops the program when it is computed. Checks
travel outwards beside the values, and the final result is made to depend on them.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from irc import core, limits
from irc.core import Tensor
from irc.core.control import too_many_steps
from irc.core.control.while_loop import more_steps
from irc.core.primitives.convert import wrap
from irc.core.scope import Scope
from irc.errors import ArgumentError, Error, LimitError, RaisedError, prefixed
from irc.eval import loops, tables
from irc.eval.branches import Raised, failed_check, guarded, join
from irc.eval.code import Code, Step, flatten
from irc.eval.endless import check_unrolling
from irc.eval.language import CARRIERS, unpack_call, while_loop
from irc.eval.values import UNBOUND, Choice, Hole, Partial, bounded, used_too_early
from irc.ir.nodes import Module
from irc.support import providers, tree

Tap = Callable[[str, Tensor], Tensor]
_CALLS_PER_STEP = 4  # a step of a loop written as recursion passes through a few graphs
_ALL_CALLS_PER_STEP = 20  # bounds the whole run: calls that branch, and loops inside loops
_PLAIN = frozenset([Tensor, int, float, bool, str, type(None)])
# What Python raises when an operation meets a value of the wrong kind or size.
_MISUSE = (TypeError, ValueError, LookupError, ArithmeticError, AttributeError, MemoryError)


class Interpreter:
    """Runs one module, from any number of threads. `name` starts the message of each error."""

    def __init__(
        self, module: Module, name: str, builtins: Mapping[str, Any] | None = None
    ) -> None:
        self.module, self.name = module, name
        with prefixed(name):
            if module.producer != "irc":
                providers.prepare_foreign(module)
            self._code = flatten(module.entry, tables.Meanings(builtins or {}))

    def call(
        self, *args: Any, weights: Mapping[str, Any] | None = None, tap: Tap | None = None
    ) -> Any:
        """Tensors in, tensors out. `tap` may replace each tensor that the entry graph computes."""
        if weights is None:
            weights = {weight.name: tables.frozen(weight.value) for weight in self.module.weights}
        run = _Run(self.name, weights, self._code, tap)
        with prefixed(self.name):
            return run.finish(Closure(self._code, (), run), args)


@dataclass(slots=True, eq=False, repr=False)
class Closure:
    """A graph with the values that it captured. Python may call it too, as `irc.grad` does."""

    code: Code
    captured: tuple[Any, ...]
    origin: "_Run"

    def __call__(self, *args: Any) -> Any:
        return _Run(self.origin.name, self.origin.weights).finish(self, args)

    def __repr__(self) -> str:
        return "a function"


class _Run:
    """The state of one call from Python."""

    def __init__(
        self,
        name: str,
        weights: Mapping[str, Any],
        tapped: Code | None = None,
        tap: Tap | None = None,
    ) -> None:
        self.name, self.weights, self.tap = name, weights, tap
        self.tapped = tapped if tap else None
        self.check: Any = True
        self.branch_depth = 0
        self.calls_left = _ALL_CALLS_PER_STEP * limits.LOOP_STEPS + limits.CALL_DEPTH * 10

    def finish(self, function: Closure, args: Any) -> Any:
        try:
            result = self.call(function, wrap(args))
            if any(isinstance(leaf, Hole) for leaf in tree.leaves(result)):
                used_too_early()
            return guarded(result, self.check)
        except Error:
            raise
        except RecursionError:
            raise LimitError("its values or calls nest too deeply") from None
        except _MISUSE as error:
            raise ArgumentError(f"{type(error).__name__}: {error}") from error

    def call(self, function: Any, args: Any) -> Any:
        if type(function) is not Closure:
            function, args = self._direct(function, args)
            if function is None:
                return args
        callers: list[tuple[Code, list[Any], Iterator[Step], int, int]] = []
        code, slots, steps = self._enter(function, args)
        tail_calls = 0
        while True:
            for result, callee, operands, inner, released, name in steps:
                args = [slots[k] for k in operands]
                function = slots[callee] if inner is None else None
                for k in released:
                    slots[k] = None
                if inner is not None:
                    slots[result] = Closure(inner, tuple(args), self)
                    continue
                if type(function) is not Closure:
                    function, args = self._direct(function, args)
                if function is None:
                    slots[result] = self._tapped(name, args) if code is self.tapped else args
                    continue
                if result != code.output:
                    if len(callers) >= limits.CALL_DEPTH:
                        raise LimitError(f"its calls nest deeper than {limits.CALL_DEPTH:,}")
                    callers.append((code, slots, steps, result, tail_calls))
                    tail_calls = 0
                elif (tail_calls := tail_calls + 1) > _CALLS_PER_STEP * limits.LOOP_STEPS + 1000:
                    raise too_many_steps()
                elif not tail_calls % 1024:
                    check_unrolling(tail_calls // _CALLS_PER_STEP)
                code, slots, steps = self._enter(function, args)
                break
            else:
                value = slots[code.output]
                if not callers:
                    return value
                code, slots, steps, result, tail_calls = callers.pop()
                slots[result] = value

    def _enter(self, closure: Closure, args: Any) -> tuple[Code, list[Any], Iterator[Step]]:
        code = closure.code
        self.calls_left -= 1
        if self.calls_left < 0:
            raise LimitError(f"it makes too many calls in all{more_steps()}")
        if len(args) != code.arity:
            raise ArgumentError(f"{code.name!r} takes {code.arity} arguments, not {len(args)}")
        slots = [*args, *closure.captured, *code.rest]
        for slot, name in code.weights:
            slots[slot] = self.weights[name]
        return code, slots, iter(code.steps)

    def _direct(self, function: Any, args: Any) -> tuple[Any, Any]:
        """A closure and the arguments to enter it with, or else None and the call's result."""
        keywords: dict[str, Any] = {}
        while type(function) is Partial or function is unpack_call:
            if isinstance(function, Partial):
                function, args = function.function, [*function.args, *args]
            else:
                function, args, more = unpack_call(*args)
                keywords |= more
        if keywords and (type(function) in (Closure, Choice) or function is while_loop):
            raise ArgumentError("a function that is passed as a value takes no keyword arguments")
        if type(function) is Closure:
            return function, args
        if type(function) is Choice:
            return None, self.branch(
                function.test,
                lambda: self.call(function.if_true, args),
                lambda: self.call(function.if_false, args),
            )
        if function is while_loop:
            return None, loops.while_loop(self, *args)
        if id(function) in CARRIERS:
            return None, bounded(function(*args))
        for arg in (function, *args):
            if arg is UNBOUND:
                used_too_early()
        if not callable(function):
            return None, tables.call_value(function, args)
        result = function(*args, **keywords)
        return None, result if type(result) in _PLAIN else wrap(bounded(result))

    def _tapped(self, name: str, value: Any) -> Any:
        return self.tap(name, value) if self.tap and isinstance(value, Tensor) else value

    def require(self, check: Any) -> None:
        if check is not True:
            self.check = check if self.check is True else core.logical_and(self.check, check)

    def checked(self, function: Callable[[], Any]) -> tuple[Any, Any]:
        """The function's result, and the check that it needs, which the caller must pass on."""
        outer, self.check = self.check, True
        try:
            return function(), self.check
        finally:
            self.check = outer

    def branch(
        self,
        test: Tensor,
        if_true: Callable[[], Any],
        if_false: Callable[[], Any],
        spread: bool = False,
    ) -> Any:
        if self.branch_depth >= limits.BRANCH_DEPTH:
            raise LimitError(
                f"conditions that depend on data nest deeper than {limits.BRANCH_DEPTH}; "
                "recursion that ends on data cannot be traced, so write a loop"
            )
        with Scope() as scope:
            first, first_effects = self._outcome(test, if_true), scope.take_effects()
            second, second_effects = self._outcome(test, if_false), scope.take_effects()
        if isinstance(first[0], Raised) and isinstance(second[0], Raised):
            messages = dict.fromkeys([first[0].message, second[0].message])
            raise RaisedError(", or ".join(m.removeprefix(f"{self.name}: ") for m in messages))
        result, check = join(test, first, second, scope, spread, (first_effects, second_effects))
        self.require(check)
        return result

    def _outcome(self, test: Tensor, branch: Callable[[], Any]) -> tuple[Any, Any]:
        self.branch_depth += 1
        try:
            return self.checked(branch)
        except RaisedError as error:
            message = f"{self.name}: {error}"
            return Raised(message), failed_check(test, message)
        finally:
            self.branch_depth -= 1
