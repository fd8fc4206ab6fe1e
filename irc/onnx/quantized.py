"""The quantized matrices of an ONNX model: the products that read them, and adding to them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from irc import core
from irc.core.tensor import NDArray
from irc.nn.quantization import lined_up
from irc.onnx.importer.graph import Graph, Node


class _Levels(NamedTuple):
    """A matrix as it is stored. Its values are (levels - zeros) * scales[groups]."""

    levels: NDArray
    zeros: NDArray | int
    groups: NDArray
    lowest: int
    highest: int
    pack: Callable[[NDArray], NDArray]


@dataclass
class QuantizedMatrix:
    name: str
    shape: tuple[int, int]  # (inputs, outputs)
    products: list[tuple[str, str]]  # the names of each one's float input and result
    is_transposed: bool
    scale_name: str
    scales: NDArray
    owns_scales: bool
    unpack: Callable[[], _Levels]

    def plus(self, change: NDArray) -> tuple[dict[str, NDArray], NDArray]:
        """The stored tensors with a change added, and the change that they really hold.

        Most of a fine-tuning's changes are below half a level, and rounding to the nearest would
        drop them all. Rounding up with the probability of the fraction keeps them on average.
        """
        levels, zeros, groups, lowest, highest, pack = self.unpack()
        scales = self.scales.astype("float64").reshape(-1)
        before = (levels - zeros) * scales[groups]
        wanted = before + (change.T if self.is_transposed else change)
        groups = np.broadcast_to(groups, levels.shape)
        if self.owns_scales:
            scales = _widened(scales, groups, wanted, lowest - zeros, highest - zeros)
            scales = scales.astype(self.scales.dtype).astype("float64")
        noise = np.random.default_rng(0).random(levels.shape)
        steps = np.floor(wanted / np.where(scales == 0, 1, scales)[groups] + noise)
        levels = np.clip(steps + np.round(zeros), lowest, highest)
        held = (levels - zeros) * scales[groups] - before
        new = {self.name: pack(levels)}
        if self.owns_scales:
            new[self.scale_name] = scales.astype(self.scales.dtype).reshape(self.scales.shape)
        return new, held.T if self.is_transposed else held


def _widened(scales: NDArray, groups: NDArray, values: NDArray, low: Any, high: Any) -> NDArray:
    """The scales, grown where a value lies more than a step outside the steps from low to high."""
    signs = np.where(scales < 0, -1, 1)
    values = values * signs[groups]
    reach = np.where(values < 0, -low, high)
    needed, sizes = np.zeros_like(scales), np.abs(scales)
    is_outside = (np.abs(values) > (reach + 1) * sizes[groups]) & (reach > 0)
    np.maximum.at(needed, groups[is_outside], np.abs(values[is_outside]) / reach[is_outside])
    return signs * np.maximum(sizes, needed)


def _attribute(node: Node, name: str, default: Any = 0) -> Any:
    return node.attributes[name].value if name in node.attributes else default


def _input(node: Node, position: int) -> str:
    return node.inputs[position] if position < len(node.inputs) else ""


class _Finder:
    def __init__(self, graph: Graph) -> None:
        self._stored, self._outputs = graph.initializers, graph.outputs
        self._makers = {name: node for node in graph.nodes for name in node.outputs}
        self._readers: dict[str, list[Node]] = defaultdict(list)
        for node in graph.nodes:
            for name in node.reads:
                self._readers[name].append(node)

    def matrices(self) -> Iterator[QuantizedMatrix]:
        """Those whose every reader is a product that is understood here."""
        for name, value in self._stored.items():
            if "int" in value.dtype.name and value.ndim in (2, 3):
                found = [self._read_by(node, name) for node in self._readers[name]]
                understood = [matrix for matrix in found if matrix is not None]
                ways = {(matrix.scale_name, matrix.is_transposed) for matrix in understood}
                if len(ways) == 1 and len(understood) == len(found):
                    understood[0].products = [p for matrix in understood for p in matrix.products]
                    yield understood[0]

    def _read_by(self, node: Node, name: str) -> QuantizedMatrix | None:
        if node.op_type == "DequantizeLinear" and node.inputs[0] == name:
            products = list(self._float_products(node.outputs[0], False))
            ways = {is_transposed for _, _, is_transposed in products}
            if len(ways) != 1 or None in ways:
                return None
            ends = [(x, y) for x, y, _ in products]
            layout = _attribute(node, "axis", 1), _attribute(node, "block_size")
            return self._plain(name, ends, node.inputs[1], _input(node, 2), True in ways, *layout)
        if _input(node, 1) != name:
            return None
        x, y = node.inputs[0], node.outputs[0]
        if node.op_type == "MatMulNBits":
            return self._packed(node)
        if node.op_type == "DynamicQuantizeMatMul":
            return self._plain(name, [(x, y)], node.inputs[2], _input(node, 3))
        quantizer = self._makers.get(x)
        if quantizer is None or quantizer.op_type != "DynamicQuantizeLinear":
            return None
        if node.op_type == "MatMulIntegerToFloat":
            return self._plain(name, [(quantizer.inputs[0], y)], node.inputs[3], _input(node, 5))
        return self._integer_product(node, quantizer) if node.op_type == "MatMulInteger" else None

    def _float_products(
        self, w: str, is_transposed: bool
    ) -> Iterator[tuple[str, str, bool | None]]:
        """The ends of each product with w, and how it reads w. None marks any other reader."""
        if w in self._outputs:
            yield "", "", None
        for node in self._readers[w]:
            if node.op_type in ("Cast", "Identity", "Transpose"):
                flips = node.op_type == "Transpose" and _attribute(node, "perm", ()) != (0, 1)
                yield from self._float_products(node.outputs[0], is_transposed != flips)
                continue
            is_plain = not _attribute(node, "transA") and _attribute(node, "alpha", 1) == 1
            is_second = node.inputs.count(w) == 1 and _input(node, 1) == w
            if node.op_type in ("MatMul", "Gemm") and is_plain and is_second:
                yield node.inputs[0], node.outputs[0], is_transposed != _attribute(node, "transB")
            else:
                yield "", "", None

    def _integer_product(self, node: Node, quantizer: Node) -> QuantizedMatrix | None:
        """Quantizers write y = Cast(MatMulInteger(x, w)) * (the scale of x * the scale of w)."""
        cast = self._only_reader(node, "Cast")
        if not cast or not (scaling := self._only_reader(cast, "Mul")):
            return None
        both = self._makers.get(scaling.inputs[1 - scaling.inputs.index(cast.outputs[0])])
        if not both or both.op_type != "Mul" or quantizer.outputs[1] not in both.inputs:
            return None
        scale = both.inputs[1 - both.inputs.index(quantizer.outputs[1])]
        ends = [(quantizer.inputs[0], scaling.outputs[0])]
        return self._plain(node.inputs[1], ends, scale, _input(node, 3))

    def _only_reader(self, node: Node, op_type: str) -> Node | None:
        readers = self._readers[node.outputs[0]]
        return readers[0] if [reader.op_type for reader in readers] == [op_type] else None

    def _plain(
        self,
        name: str,
        products: list[tuple[str, str]],
        scale: str,
        zero: str,
        is_transposed: bool = False,
        axis: int = 1,
        block_size: int = 0,
    ) -> QuantizedMatrix | None:
        stored = self._stored[name]
        if stored.ndim != 2 or not self._stored.keys() >= {scale, zero or scale}:
            return None

        def spread(values: NDArray) -> NDArray:
            like = core.zeros(stored.shape)
            return lined_up(core.asarray(values), like, axis, block_size).concrete()

        def unpack() -> _Levels:
            scales, limits = self._stored[scale], ml_dtypes.iinfo(stored.dtype)
            return _Levels(
                stored.astype("float64"),
                spread(self._stored[zero].astype("int64")) if zero else 0,
                spread(np.arange(scales.size).reshape(scales.shape)),
                limits.min,
                limits.max,
                lambda levels: levels.astype("int64").astype(stored.dtype),
            )

        shape = stored.shape[::-1] if is_transposed else stored.shape
        return QuantizedMatrix(name, shape, products, is_transposed, *self._scales(scale), unpack)

    def _packed(self, node: Node) -> QuantizedMatrix | None:
        """MatMulNBits stores (outputs, blocks, bytes), with the first level in the lowest bits."""
        (x, name, scale), zero = node.inputs[:3], _input(node, 3)
        if _input(node, 4) or not self._stored.keys() >= {scale, zero or scale}:
            return None
        inputs, outputs, block_size = (_attribute(node, k) for k in ("K", "N", "block_size"))
        bits, stored = _attribute(node, "bits", 4), self._stored[name]
        shifts, highest = np.arange(0, 8, bits), 2**bits - 1

        def rows(packed: NDArray) -> NDArray:
            return ((packed[..., None] >> shifts) & highest).reshape(outputs, -1)

        def pack(levels: NDArray) -> NDArray:
            padded = rows(stored)
            padded[:, :inputs] = levels
            return (padded.reshape(*stored.shape, -1) << shifts).sum(-1).astype(stored.dtype)

        def unpack() -> _Levels:
            blocks, zeros = np.arange(inputs) // block_size, 2 ** (bits - 1)
            if zero:
                given = self._stored[zero]
                each = rows(given) if given.dtype == stored.dtype else given.reshape(outputs, -1)
                zeros = each[:, blocks].astype("float64")
            groups = np.arange(self._stored[scale].size).reshape(outputs, -1)[:, blocks]
            return _Levels(rows(stored)[:, :inputs], zeros, groups, 0, highest, pack)

        ends = [(x, node.outputs[0])]
        return QuantizedMatrix(name, (inputs, outputs), ends, True, *self._scales(scale), unpack)

    def _scales(self, name: str) -> tuple[str, NDArray, bool]:
        return name, self._stored[name], len(self._readers[name]) == 1


def quantized_matrices(graph: Graph) -> dict[str, QuantizedMatrix]:
    return {matrix.name: matrix for matrix in _Finder(graph).matrices()}
