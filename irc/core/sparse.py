"""What all sparse arrays have in common, and the row-sparse gradient."""

import math
from typing import Any

import numpy as np

from irc.core.primitives.convert import Convertible, asarray, unwrap
from irc.core.primitives.indexing import as_indices, flat_positions, index_add, segment_sum
from irc.core.primitives.shapes import as_shape, concat, reshape
from irc.core.tensor import Array, NDArray, Tensor
from irc.dims import Shape
from irc.dtypes import DType
from irc.errors import ArgumentError


class Sparse:
    """An array of `shape` that is zero but for its `values`. A format defines `entries`."""

    shape: Shape
    values: Array

    def entries(self) -> tuple[list[Tensor], Tensor]:
        """A vector of coordinates for each leading axis, and the slices there. Repeats add up."""
        raise NotImplementedError

    @property
    def dtype(self) -> DType:
        return asarray(self.values).dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def dense(self) -> Tensor:
        coordinates, values = self.entries()
        leading = self.shape[: len(coordinates)]
        table = index_add(flat_positions(coordinates, leading), values, math.prod(leading))
        return reshape(table, self.shape)

    def to_dense(self) -> Array:
        return unwrap(self.dense())

    def to_scipy(self) -> Any:
        """A matrix as a `scipy.sparse.coo_array`."""
        import scipy.sparse

        if self.ndim != 2:
            raise ArgumentError(f"to_scipy needs a matrix, got the shape {self.shape}")
        coordinates, values = self.entries()
        data, rows = values.concrete(), coordinates[0].concrete()
        if len(coordinates) == 2:
            return scipy.sparse.coo_array(
                (data, (rows, coordinates[1].concrete())), self.shape, copy=True
            )
        inside = (rows >= 0) & (rows < self.shape[0])
        at = np.broadcast_arrays(rows[inside, None], np.arange(self.shape[1]))
        return scipy.sparse.coo_array((data[inside].ravel(), [k.ravel() for k in at]), self.shape)


class RowTensor(Sparse, Convertible):
    """A row-sparse gradient: `values` summed into the rows `indices` of zeros of `dense_shape`.

    Rows outside the array are dropped. `np.asarray` gives the dense array.
    """

    def __init__(self, indices: Array, values: Array, dense_shape: Any) -> None:
        self._indices, self._values = as_indices(indices), asarray(values)
        self.dense_shape = self.shape = as_shape(dense_shape)

    @property
    def indices(self) -> Array:
        return self._indices if self._indices.value is None else self._indices.value

    @property
    def values(self) -> Array:
        return self._values if self._values.value is None else self._values.value

    def entries(self) -> tuple[list[Tensor], Tensor]:
        count = math.prod(self._indices.shape)
        return [reshape(self._indices, count)], reshape(self._values, (count, *self.shape[1:]))

    def dense(self) -> Tensor:
        (rows,), values = self.entries()
        return segment_sum(values, rows, self.shape[0])

    def joined(self, other: "RowTensor") -> "RowTensor":
        """The sum of two gradients of one array, still sparse."""
        ((rows,), values), ((more_rows,), more_values) = self.entries(), other.entries()
        return RowTensor(concat([rows, more_rows]), concat([values, more_values]), self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        return np.array(self.dense().concrete(), dtype)

    def __repr__(self) -> str:
        return f"RowTensor({self.indices!r}, {self.values!r}, {self.shape})"
