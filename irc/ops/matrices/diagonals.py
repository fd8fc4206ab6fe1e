"""Reading and writing diagonals and bands.

The V3 operators take one diagonal k, or a range (lowest, highest) packed with the highest first.
`align` names the side at which a short superdiagonal, then a short subdiagonal, lies in its row.
"""

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.dims import Shape, Size
from irc.errors import ArgumentError
from irc.nn.checks import checked, shaped, single
from irc.nn.linear_algebra import offsets
from irc.ops.attributes import one_of
from irc.ops.base import operator

_ALIGNMENTS = one_of("RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT")


def _range_of(k: Tensor) -> tuple[int, int]:
    ends = core.as_ints(k, "k")
    if len(ends) not in (1, 2) or ends[0] > ends[-1]:
        raise ArgumentError(f"k must be one diagonal, or the lowest and the highest, got {ends}")
    return ends[0], ends[-1]


def _packed_shape(shape: Shape, low: int, high: int) -> Shape:
    rows, columns = shape[-2:]
    if (low < 0 and dims.less(rows, 1 - low)) or (high > 0 and dims.less(columns, high + 1)):
        raise ArgumentError(f"a {rows} by {columns} matrix lacks the diagonals {low} to {high}")
    longest = dims.minimum(rows + min(high, 0), columns - max(low, 0))
    return (*shape[:-2], longest) if low == high else (*shape[:-2], high - low + 1, longest)


def _extent(diagonal: Tensor, shape: Shape, longest: Size, align: str) -> tuple[Tensor, Tensor]:
    """Where each diagonal starts in its packed row, and its length."""
    length = core.minimum(
        shape[-2] + core.minimum(diagonal, 0), shape[-1] - core.maximum(diagonal, 0)
    )
    at_right = core.where(diagonal > 0, align.startswith("RIGHT"), align.endswith("RIGHT"))
    return core.where(at_right, longest - length, 0), length


def _merged(x: Tensor, count: int) -> Tensor:
    """x with its last axes as one: two of them, or for a count of 1, as it is."""
    return x if count == 1 else core.reshape(x, (*x.shape[:-2], x.shape[-2] * x.shape[-1]))


def _in_dtype(value: Tensor, x: Tensor) -> Tensor:
    return core.cast(single(value, "padding_value"), x.dtype)


@operator("MatrixDiagPartV3", align=_ALIGNMENTS)
def matrix_diag_part_v3(
    x: Tensor, k: Tensor, padding_value: Tensor, *, align: str = "RIGHT_LEFT"
) -> Tensor:
    """The diagonals k of each matrix, packed, with the padding value beside the short ones."""
    x, (low, high) = checked(x, "x", min_rank=2), _range_of(k)
    longest = _packed_shape(x.shape, low, high)[-1]
    diagonal = core.asarray(high) if low == high else high - core.iota((high - low + 1, 1), 0)
    start, length = _extent(diagonal, x.shape, longest, align)
    along = core.arange(longest) - start
    inside = (along >= 0) & (along < length)
    row, column = along - core.minimum(diagonal, 0), along + core.maximum(diagonal, 0)
    found = core.take(_merged(x, 2), core.where(inside, row * x.shape[-1] + column, 0), -1)
    return found if low == high else core.where(inside, found, _in_dtype(padding_value, x))


@operator("MatrixSetDiagV3", align=_ALIGNMENTS)
def matrix_set_diag_v3(
    x: Tensor, diagonal: Tensor, k: Tensor, *, align: str = "RIGHT_LEFT"
) -> Tensor:
    """x with the diagonals k of each matrix replaced by the packed ones."""
    x, (low, high) = checked(x, "x", min_rank=2), _range_of(k)
    packed = shaped(diagonal, _packed_shape(x.shape, low, high), "the packed diagonals")
    longest, own = packed.shape[-1], offsets(x)
    along = core.minimum(core.iota(x.shape[-2:], 0), core.iota(x.shape[-2:], 1))
    position = (high - own) * longest + _extent(own, x.shape, longest, align)[0] + along
    inside = (own >= low) & (own <= high)
    flat = _merged(core.cast(packed, x.dtype), 1 if low == high else 2)
    return core.where(inside, core.take(flat, core.where(inside, position, 0), -1), x)


@operator("MatrixDiagV3", align=_ALIGNMENTS)
def matrix_diag_v3(
    x: Tensor,
    k: Tensor,
    num_rows: Tensor,
    num_cols: Tensor,
    padding_value: Tensor,
    *,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Matrices with the packed diagonals x at k, and the padding value elsewhere.

    A size of -1 is the least that fits. If both are -1, the matrices are square.
    """
    low, high = _range_of(k)
    packed_rank = 1 if low == high else 2
    x = checked(x, "x", min_rank=packed_rank)
    rows, columns = core.as_size(num_rows, "num_rows"), core.as_size(num_cols, "num_cols")
    least_rows, least_columns = x.shape[-1] - min(high, 0), x.shape[-1] + max(low, 0)
    if dims.same(rows, -1) and dims.same(columns, -1):
        rows = columns = dims.maximum(least_rows, least_columns)
    rows = least_rows if dims.same(rows, -1) else rows
    columns = least_columns if dims.same(columns, -1) else columns
    shape = (*x.shape[:-packed_rank], rows, columns)
    return matrix_set_diag_v3(
        core.broadcast_to(_in_dtype(padding_value, x), shape), x, k, align=align
    )


@operator("MatrixDiag")
def matrix_diag(x: Tensor, assist: Tensor) -> Tensor:
    """Matrices with x on the diagonal. `assist`, MindSpore's identity, gives only their shape."""
    x, shape = core.asarray(x), checked(assist, "assist", min_rank=2).shape
    return matrix_set_diag_v3(core.zeros(x.shape[:-1] + shape[-2:], x.dtype), x, 0)


@operator("MatrixDiagPart")
def matrix_diag_part(x: Tensor, assist: Tensor) -> Tensor:
    """The main diagonal of each matrix. `assist`, MindSpore's identity, is not read."""
    return matrix_diag_part_v3(x, 0, 0)


@operator("MatrixSetDiag")
def matrix_set_diag(x: Tensor, diagonal: Tensor, assist: Tensor) -> Tensor:
    """x with the main diagonal of each matrix replaced. `assist` is not read."""
    return matrix_set_diag_v3(x, diagonal, 0)


@operator("Diagonal")
def diagonal_along(x: Tensor, *, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """The elements with index2 = index1 + offset along two axes, as a new last axis."""
    x = checked(x, "x", min_rank=2)
    x = core.moveaxis(x, core.normalize_axes((dim1, dim2), x.ndim), (-2, -1))
    corner = x[..., max(-offset, 0) :, max(offset, 0) :]
    return matrix_diag_part_v3(corner, 0, 0)


def _limit(count: Tensor, name: str) -> Tensor:
    return core.cast(checked(single(count, name), name, kinds="iu"), dtypes.INT64)


@operator("MatrixBandPart")
def matrix_band_part(x: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    """x with zeros beyond that many diagonals below and above. A negative count keeps them all."""
    x = checked(x, "x", min_rank=2)
    lower, upper = _limit(lower, "lower"), _limit(upper, "upper")
    inside = ((lower < 0) | (offsets(x) >= -lower)) & ((upper < 0) | (offsets(x) <= upper))
    return core.where(inside, x, core.zeros((), x.dtype))
