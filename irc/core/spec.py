"""The type of an array without its contents."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from irc import dims
from irc.core.tensor import Type
from irc.dtypes import DType, as_dtype
from irc.errors import ArgumentError


@dataclass(frozen=True, init=False)
class Spec:
    """An example argument: a dtype and sizes. A name is one unknown size, None an unnamed one."""

    dtype: DType
    shape: tuple[int | str | None, ...]

    def __init__(self, dtype: Any, shape: Sequence[int | str | None] = ()) -> None:
        if isinstance(shape, str) or not isinstance(shape, Sequence):
            raise ArgumentError(f"a Spec's shape is a list of sizes, got {shape!r}")
        for size in shape:
            if not (size is None or isinstance(size, str) or (dims.is_size(size) and size >= 0)):
                raise ArgumentError(f"a size is a non-negative int, a name or None, got {size!r}")
        object.__setattr__(self, "dtype", as_dtype(dtype))
        sizes = tuple(size if isinstance(size, str | None) else int(size) for size in shape)
        object.__setattr__(self, "shape", sizes)

    def to_type(self, named: dict[str, dims.Dim]) -> Type:
        """`named` holds the symbols of the program's other arguments, and gains this one's."""

        def resolve(size: int | str | None) -> dims.Size:
            if isinstance(size, str):
                return named.setdefault(size, dims.fresh(size))
            return dims.fresh() if size is None else size

        return Type(self.dtype, tuple(map(resolve, self.shape)))
