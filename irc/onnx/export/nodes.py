"""ONNX nodes as light Python objects, which become protobuf messages only when all are known."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from irc.core.tensor import NDArray
from irc.dims import Shape
from irc.dtypes import DType


@dataclass(eq=False, slots=True)
class Wire:
    """An ONNX value. Wires of one `key` are the same value, with more or less known of it."""

    key: int
    dtype: DType
    shape: Shape = None  # type: ignore[assignment]  # unknown inside a lowering
    value: NDArray | None = None


@dataclass(eq=False, slots=True)
class Node:
    op_type: str
    inputs: tuple[Wire | None, ...]
    outputs: tuple[Wire, ...]
    attributes: Mapping[str, Any]
    name: str = ""


@dataclass(eq=False)
class Region:
    """A model's graph, a branch or a loop's body. It may read the wires of those around it."""

    inputs: list[Wire] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Wire] = field(default_factory=list)
