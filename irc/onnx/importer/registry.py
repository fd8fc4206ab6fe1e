"""The table of ONNX operators. A function's signature is its operator's schema.

Positional parameters are the inputs, with None for an omitted one, and keyword-only ones are the
attributes. Those in `SUPPLIED` are filled in by the caller: `output_count` is the number of results
that the node takes, and `as_levels` asks a quantizer for floats that keep their gradient. A
function returns a tensor, a list for a sequence, or a tuple for several results. A graph attribute
arrives as a `Body`.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from irc.errors import FormatError, UnsupportedError

MICROSOFT, ML = "com.microsoft", "ai.onnx.ml"
SUPPLIED = frozenset(["opset", "random", "output_count", "padding_row", "as_levels"])
Function = TypeVar("Function", bound=Callable[..., Any])


class Body(Protocol):
    """A subgraph, closed over the values around its node."""

    output_count: int
    output_sizes: tuple[tuple[Any, ...], ...]
    has_vector_counter: bool  # whether its first input is declared with rank 1
    is_concrete: bool  # whether all that it captures is

    def __call__(self, *inputs: Any) -> list[Any]: ...


@dataclass(frozen=True)
class Unavailable:
    """Stands for a result that irc cannot compute. It is an error only if an output needs it."""

    error: UnsupportedError


def no_strings() -> Unavailable:
    return Unavailable(UnsupportedError("the element type string is not supported"))


@dataclass(frozen=True)
class Operator:
    function: Callable[..., Any]
    keywords: Mapping[str, inspect.Parameter]
    since: int
    quantizes: bool

    def __call__(self, *inputs: Any, **keywords: Any) -> tuple[Any, ...]:
        results = self.function(*inputs, **keywords)
        return results if isinstance(results, tuple) else (results,)


OPERATORS: dict[tuple[str, str], Operator] = {}  # by domain and name; "" is the standard domain


def onnx_op(
    *names: str,
    domain: str = "",
    since: int = 1,
    quantizes: bool = False,
    like: Callable[..., Any] | None = None,
) -> Callable[[Function], Function]:
    """Register a function. Before the opset `since`, the operator meant something else.

    `quantizes` marks one whose integer results stand for its float inputs. A gradient that it cut
    off would be a silent zero, so `irc grad` goes through it only when asked to. `like` is another
    operator whose attributes this one takes too.
    """

    def register(function: Function) -> Function:
        signatures = [inspect.signature(f) for f in (function, like) if f is not None]
        parameters = [p for signature in signatures for p in signature.parameters.values()]
        keywords = {p.name: p for p in parameters if p.kind is p.KEYWORD_ONLY}
        for name in names:
            OPERATORS[domain, name] = Operator(function, keywords, since, quantizes)
        return function

    return register


def choose(table: dict[Any, Any], key: Any, attribute: str) -> Any:
    """The table's entry for an attribute's value."""
    if key not in table:
        raise FormatError(f"{attribute} must be one of {', '.join(map(str, table))}, got {key!r}")
    return table[key]


def check_choice(value: Any, attribute: str, *allowed: Any) -> None:
    choose(dict.fromkeys(allowed), value, attribute)
