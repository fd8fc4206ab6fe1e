"""Sparse arrays and maps as values. They are containers of arrays, so every transform takes them.

The gradient of one has its indices or keys. No operator makes one dense unless it is asked to.
"""

import copy
from typing import Any, Self

import numpy as np

from irc import core, dims, dtypes
from irc.core import Array, Tensor
from irc.core.primitives.convert import public
from irc.core.sparse import Sparse
from irc.dims import Shape
from irc.errors import ArgumentError
from irc.nn import sparse
from irc.nn.checks import checked, positions_below, refuse_if_known, shaped
from irc.support import tree


def _stored(x: Array) -> Array:
    return x if isinstance(x, Tensor | np.ndarray) else public(core.asarray)(x)


def _known_shape(shape: Shape, least_rank: int) -> tuple[int, ...]:
    sizes = core.as_ints(shape, "a sparse array's shape")
    if len(sizes) < least_rank or min(sizes) < 0:
        raise ArgumentError(f"the shape must be {least_rank} or more sizes, got {sizes}")
    return sizes


class _Indexed(Sparse):
    """A format that stores indices. A matrix multiplies dense arrays with `@`, on either side."""

    indices: Array
    __array_ufunc__ = None  # so that NumPy leaves `array @ self` to `__rmatmul__`

    def with_values(self, values: Array) -> Self:
        """The same pattern with other values."""
        other = copy.copy(self)
        other.values = _stored(values)
        shaped(other.values, core.shape(self.values), "the values")
        return other

    def _matrix(self, dense: Array, axis: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Rows, columns and values, and a dense operand that meets the given axis of the matrix."""
        coordinates, values = self.entries()
        dense = checked(dense, "the dense operand", min_rank=1)
        inner = max(dense.ndim - 1 - axis, 0)
        if self.ndim != 2 or dims.differ(self.shape[axis], dense.shape[inner]):
            raise ArgumentError(f"cannot multiply a sparse {self.shape} and a dense {dense.shape}")
        return coordinates[0], coordinates[1], values, core.moveaxis(dense, inner, 0)

    @public
    def __matmul__(self, other: Array) -> Array:
        rows, columns, values, dense = self._matrix(other, 1)
        found = sparse.product(rows, columns, values, self.shape[0], dense)
        return core.moveaxis(found, 0, max(dense.ndim - 2, 0))

    @public
    def __rmatmul__(self, other: Array) -> Array:
        rows, columns, values, dense = self._matrix(other, 0)
        return core.moveaxis(sparse.product(columns, rows, values, self.shape[1], dense), 0, -1)

    @public
    def to_coo(self) -> "COOTensor":
        coordinates, values = self.entries()
        indices = core.cast(core.stack(coordinates, 1), self.indices.dtype)
        return COOTensor(indices, values, self.shape)

    @public
    def to_csr(self) -> "CSRTensor":
        coordinates, values = self.entries()
        if len(coordinates) != 2:
            raise ArgumentError(f"only a matrix has rows to compress, got the shape {self.shape}")
        order = sparse.ascending(core.stack(coordinates, 1))
        indptr = core.cast(sparse.pointers_of(coordinates[0], self.shape[0]), self.indices.dtype)
        columns = core.cast(core.take(coordinates[1], order), self.indices.dtype)
        return CSRTensor(indptr, columns, core.take(values, order), self.shape)

    @property
    @public
    def T(self) -> "COOTensor":
        """The array with its indexed axes reversed."""
        coo = self.to_coo()
        depth = coo.indices.shape[1]
        shape = self.shape[:depth][::-1] + self.shape[depth:]
        return COOTensor(core.flip(coo.indices, 1), coo.values, shape)


class COOTensor(_Indexed):
    """`values[k]` at the coordinates `indices[k]` of zeros of `shape`. Repeats add up."""

    def __init__(self, indices: Array, values: Array, shape: Shape) -> None:
        self.indices, self.values = _stored(indices), _stored(values)
        self.shape = _known_shape(shape, 1)
        count, depth = checked(self.indices, "indices", rank=2, kinds="iu").shape
        if not 0 < depth <= len(self.shape):
            raise ArgumentError(f"indices give {depth} coordinates for the shape {self.shape}")
        shaped(self.values, (count, *self.shape[depth:]), "the values")
        self.entries()

    def entries(self) -> tuple[list[Tensor], Tensor]:
        message = f"an index is out of range for the shape {self.shape}"
        pairs = zip(core.unstack(core.as_indices(self.indices), 1), self.shape, strict=False)
        return [positions_below(k, size, message) for k, size in pairs], core.asarray(self.values)

    @classmethod
    def from_scipy(cls, matrix: Any) -> Self:
        coo = matrix.tocoo(copy=True)
        return cls(np.stack(coo.coords, 1), coo.data, coo.shape)

    def __repr__(self) -> str:
        return f"COOTensor({self.indices!r}, {self.values!r}, {self.shape})"


class CSRTensor(_Indexed):
    """Row i has `values[k]` in the column `indices[k]`, for k from indptr[i] to indptr[i + 1]."""

    def __init__(self, indptr: Array, indices: Array, values: Array, shape: Shape) -> None:
        self.indptr, self.indices, self.values = _stored(indptr), _stored(indices), _stored(values)
        self.shape = _known_shape(shape, 2)
        self.entries()

    def entries(self) -> tuple[list[Tensor], Tensor]:
        rows, columns, values = csr_entries(self.indptr, self.indices, self.values, self.shape)
        return [rows, columns], values

    @classmethod
    def from_scipy(cls, matrix: Any) -> Self:
        csr = matrix.tocsr(copy=True)
        return cls(csr.indptr, csr.indices, csr.data, csr.shape)

    def to_scipy(self) -> Any:
        """A matrix as a `scipy.sparse.csr_array`."""
        return super().to_scipy().tocsr()

    def __repr__(self) -> str:
        return f"CSRTensor({self.indptr!r}, {self.indices!r}, {self.values!r}, {self.shape})"


def csr_entries(
    indptr: Array, indices: Array, values: Array, shape: Shape
) -> tuple[Tensor, Tensor, Tensor]:
    """The row, the column and the value of each entry of a compressed matrix."""
    columns = core.as_indices(checked(indices, "indices", rank=1))
    pointers = core.as_indices(shaped(indptr, [shape[0] + 1], "indptr"))
    is_faulty = core.reduce_any(pointers[1:] < pointers[:-1])
    is_faulty = is_faulty | (pointers[0] != 0) | (pointers[-1] != columns.size)
    refuse_if_known(is_faulty, "indptr must ascend from 0 to the number of values")
    columns = positions_below(columns, shape[1], f"a column is out of range for the shape {shape}")
    values = shaped(values, (columns.size, *shape[2:]), "the values")
    return sparse.rows_of(pointers, columns.size), columns, values


def _column(keys: Array) -> Tensor:
    return core.as_indices(keys).ravel()[:, None]


class MapTensor:
    """`values[k]` under the integer `keys[k]`, and `default_value` under any other key."""

    def __init__(self, keys: Array, values: Array, default_value: Array = 0) -> None:
        self.keys, self.values = _stored(keys), _stored(values)
        column = _column(checked(self.keys, "the keys", rank=1))
        shaped(self.values, (column.shape[0], *self.value_shape), "the values")
        repeats = sparse.groups_of(column).first != core.arange(column.shape[0])
        refuse_if_known(repeats, "a key is given twice")
        shape = core.shape(self.values)[1:]
        self.default_value = public(core.full)(shape, default_value, self.values.dtype)

    @property
    def key_dtype(self) -> dtypes.DType:
        return core.dtype_of(self.keys)

    @property
    def value_shape(self) -> Shape:
        return core.shape(self.values)[1:]

    def positions(self, keys: Array) -> Tensor:
        """Where each key's value is; for an absent key, the number of keys."""
        found = sparse.positions_in(_column(self.keys), _column(keys))
        return core.reshape(found, core.shape(keys))

    @public
    def get(self, keys: Array) -> Array:
        return sparse.rows_or_else(self.values, self.positions(keys), self.default_value)

    @public
    def put(self, keys: Array, values: Array) -> "MapTensor":
        """A map with these values too, in the order of its keys. Of equal keys the last counts."""
        values = shaped(values, core.shape(keys) + self.value_shape, "the values")
        new = core.reshape(values, (core.asarray(keys).size, *self.value_shape))
        every = core.flip(core.concat([_column(self.keys), _column(keys)]), 0)
        rows = core.flip(core.concat([self.values, core.cast(new, self.values.dtype)]), 0)
        kept = sparse.distinct(every)[0]
        found = core.take(rows, sparse.positions_in(every, kept))
        return MapTensor(core.cast(kept[:, 0], self.key_dtype), found, self.default_value)

    def __repr__(self) -> str:
        return f"MapTensor({self.keys!r}, {self.values!r}, {self.default_value!r})"


tree.register(COOTensor, values=("values",), pattern=("indices",), static=("shape",))
tree.register(CSRTensor, values=("values",), pattern=("indptr", "indices"), static=("shape",))
tree.register(MapTensor, values=("values", "default_value"), pattern=("keys",))
