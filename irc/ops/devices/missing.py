"""Operators whose kernels irc lacks. Their rules can be exported, and running one is an error."""

from typing import Any, NoReturn

from irc.core import Tensor
from irc.dims import Shape
from irc.errors import UnsupportedError
from irc.ops.attributes import ints, non_negative, positive
from irc.ops.base import operator

_ATTENTION = "it is a sparse-attention kernel of Ascend devices, whose layout is not documented"
_SHARD = "it resizes one shard of an image on Ascend devices, in a way that is not documented"

MISSING_KERNELS = {
    **dict.fromkeys(("DSDMatmul", "DSDGrad", "MatmulDDS", "MatmulDDSGrad"), _ATTENTION),
    **dict.fromkeys(("ParallelResizeBilinear", "ParallelResizeBilinearGrad"), _SHARD),
    "NPUGetFloatStatus": "it reads an Ascend device's overflow register; use IsFinite instead",
    "embed": "it names a node inside MindSpore's compiler",
}


def _missing(name: str) -> NoReturn:
    raise UnsupportedError(f"{name} is a kernel that irc lacks: {MISSING_KERNELS[name]}")


@operator("DSDMatmul")
def dsd_matmul(w1: Tensor, w2: Tensor, v: Tensor) -> Tensor:
    """A kernel that irc lacks."""
    return _missing("DSDMatmul")


@operator("DSDGrad")
def dsd_grad(w1: Tensor, w2: Tensor, v: Tensor, y: Tensor, dy: Tensor) -> tuple[Tensor, ...]:
    """A kernel that irc lacks."""
    return _missing("DSDGrad")


@operator("MatmulDDS", bs=positive, heads=positive)
def matmul_dds(
    q: Tensor, k: Tensor, local_mask: Tensor, global_mask: Tensor, *, bs: int, heads: int
) -> tuple[Tensor, Tensor]:
    """A kernel that irc lacks."""
    return _missing("MatmulDDS")


@operator("MatmulDDSGrad")
def matmul_dds_grad(
    q: Tensor, k: Tensor, local: Tensor, whole: Tensor, d_local: Tensor, d_whole: Tensor
) -> tuple[Tensor, Tensor]:
    """A kernel that irc lacks."""
    return _missing("MatmulDDSGrad")


_SHARDED: dict[str, Any] = {
    "ori_image_size": ints(2, 1),
    "src_start_w": non_negative,
    "dst_start_w": non_negative,
}


@operator("ParallelResizeBilinear", split_size=ints(2, 1), **_SHARDED)
def parallel_resize_bilinear(
    x: Tensor,
    size: Shape,
    *,
    ori_image_size: Shape,
    split_size: Shape,
    src_start_w: int,
    dst_start_w: int,
    align_corners: bool,
) -> Tensor:
    """A kernel that irc lacks."""
    return _missing("ParallelResizeBilinear")


@operator("ParallelResizeBilinearGrad", **_SHARDED)
def parallel_resize_bilinear_grad(
    dy: Tensor,
    x: Tensor,
    size: Shape,
    *,
    ori_image_size: Shape,
    src_start_w: int,
    dst_start_w: int,
    align_corners: bool,
) -> Tensor:
    """A kernel that irc lacks."""
    return _missing("ParallelResizeBilinearGrad")


@operator("NPUGetFloatStatus")
def npu_get_float_status(flags: Tensor) -> Tensor:
    """A kernel that irc lacks."""
    return _missing("NPUGetFloatStatus")


@operator("embed")
def embed(x: Tensor) -> Tensor:
    """A kernel that irc lacks."""
    return _missing("embed")
