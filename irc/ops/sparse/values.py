"""Making and taking apart COOTensor, CSRTensor and MapTensor values."""

from typing import TypeVar

from irc import core
from irc.core import Tensor
from irc.dims import Shape
from irc.errors import ArgumentError
from irc.nn.checks import shaped
from irc.nn.sparse_values import COOTensor, CSRTensor, MapTensor
from irc.ops.base import operator

Value = TypeVar("Value")


def _instance(value: Value, kind: type) -> Value:
    if not isinstance(value, kind):
        raise ArgumentError(f"expected a {kind.__name__}, got {value!r:.60}")
    return value


@operator("MakeCOOTensor")
def make_coo_tensor(indices: Tensor, values: Tensor, shape: Shape) -> COOTensor:
    """`irc.COOTensor`."""
    return COOTensor(indices, values, shape)


@operator("MakeCSRTensor")
def make_csr_tensor(indptr: Tensor, indices: Tensor, values: Tensor, shape: Shape) -> CSRTensor:
    """`irc.CSRTensor`."""
    return CSRTensor(indptr, indices, values, shape)


def _define_getter(kind: type, part: str, attribute: str) -> None:
    @operator(f"{kind.__name__}Get{part}")
    def get(x: COOTensor | CSRTensor) -> Tensor:
        """That part of a sparse array."""
        _instance(x, kind)
        return getattr(x, attribute)


for _kind in (COOTensor, CSRTensor):
    _define_getter(_kind, "Indices", "indices")
    _define_getter(_kind, "Values", "values")
    _define_getter(_kind, "DenseShape", "shape")
_define_getter(CSRTensor, "Indptr", "indptr")


@operator("MapTensorGet")
def map_tensor_get(table: MapTensor, keys: Tensor, *, insert_default_value: bool = True) -> Tensor:
    """The values under the keys, or the default. The map never changes: `put` gives a new one."""
    return _instance(table, MapTensor).get(keys)


@operator("MapTensorGetGrad")
def map_tensor_get_grad(table: MapTensor, keys: Tensor, dy: Tensor) -> MapTensor:
    """A map with the table's keys that holds dy. The share of absent keys is its default value."""
    positions = _instance(table, MapTensor).positions(keys)
    dy = shaped(dy, positions.shape + table.value_shape, "dy")
    totals = core.index_add(positions, dy, table.keys.shape[0] + 1)
    return MapTensor(table.keys, totals[:-1], totals[-1])
