"""A named operator kept whole in the typed graph, so that its own rule can differentiate it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from irc import dims
from irc.core.graph import is_newer, realize
from irc.core.primitive import Primitive
from irc.core.primitives.convert import asarray
from irc.core.tensor import NDArray, Tensor, Type, next_serial
from irc.dims import Dim, Size


class Callee(Protocol):
    """A function from tensors to tensors, whose body is built only when it is needed."""

    def expand(self, *inputs: Tensor) -> list[Tensor]:
        """Apply the body, one level deep."""

    def sizes(self) -> Iterator[Dim]: ...

    def map_sizes(self, function: Callable[[Dim], Size]) -> "Callee": ...


def result_types(results: Sequence[Tensor], since: int) -> list[Type]:
    """The types of a body's results as seen from outside, where its own symbols mean nothing."""
    minted: dict[Any, Size] = {}

    def outside(size: Size) -> Size:
        return minted.setdefault(size.key, dims.fresh()) if is_newer(size, since) else size

    return [Type(x.dtype, tuple(map(outside, x.shape))) for x in results]


def _infer(*inputs: Tensor, callee: Callee) -> list[Type]:
    since = next_serial()
    return result_types(callee.expand(*inputs), since)


def _kernel(*arrays: NDArray, callee: Callee) -> list[NDArray]:
    since = next_serial()
    return [y.concrete() for y in realize(callee.expand(*map(asarray, arrays)), since)]


def _rebuild(*inputs: Tensor, callee: Callee) -> list[Tensor]:
    if all(x.value is not None for x in inputs):
        return callee.expand(*inputs)
    return CALL(*inputs, callee=callee)


CALL: Primitive = Primitive(
    "CoreCall", kernel=_kernel, infer=_infer, multiple=True, rebuild=_rebuild
)
