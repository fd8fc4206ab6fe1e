"""Operators that watch values, or change only their gradients."""

import logging
from collections.abc import Callable

import numpy as np

from irc import core, dtypes
from irc.core import Tensor
from irc.core.control import FAIL
from irc.core.effects import Effect
from irc.core.primitive import Primitive
from irc.core.primitives.elementwise import composed
from irc.core.tensor import NDArray, Type
from irc.errors import ArgumentError
from irc.nn.checks import checked, refuse_if_known, single
from irc.ops.base import operator

_NOT_FINITE = "the array holds NaN or infinity"


def _summary_kernel(x: NDArray, *, kind: str, tag: str) -> np.bool_:
    fields = {"kind": kind, "tag": tag, "value": x.copy()}
    logging.getLogger("irc.summary").info("%s: %s", tag, fields["value"], extra=fields)
    return np.True_


def _unreported(x: Tensor, *, kind: str, tag: str) -> Tensor:
    return core.ones((), dtypes.BOOL)


SUMMARY: Primitive = Primitive(
    "CoreSummary",
    kernel=_summary_kernel,
    infer=lambda x, *, kind, tag: Type(dtypes.BOOL, ()),
    lower=composed(_unreported),
    batch=lambda x, **params: core.broadcast_to(SUMMARY(x, **params), x.shape[:1]),
    effect=Effect.OUTPUT,
)


def _define_summary(kind: str, least_rank: int, most_rank: int | None) -> None:
    @operator(f"{kind}Summary", inline=True)
    def summary(tag: str, value: Tensor) -> None:
        """Report the value to the logger "irc.summary" whenever it is computed. ONNX does not."""
        if not isinstance(tag, str) or not tag:
            raise ArgumentError(f"the tag must be a string that is not empty, got {tag!r:.60}")
        value = checked(value, "the value", min_rank=least_rank, max_rank=most_rank)
        value = single(value, "the value") if kind == "Scalar" else value
        SUMMARY(core.stop_gradient(value), kind=kind.lower(), tag=tag)


_define_summary("Scalar", 0, 1)
_define_summary("Image", 4, 4)
_define_summary("Tensor", 0, None)
_define_summary("Histogram", 1, None)


def _function(value: object) -> object:
    if not callable(value):
        raise ValueError("must be a function")
    return value


@operator("InsertGradientOf", f=_function)
def insert_gradient_of(x: Tensor, *, f: Callable[[Tensor], Tensor]) -> Tensor:
    """x, whose gradient is f of its cotangent. f is traced, so print with TensorSummary."""
    return x


@operator("_DynamicLossScale")
def dynamic_loss_scale(x: Tensor, loss_scale: Tensor, *, layer: int = -1) -> Tensor:
    """x, whose gradient is multiplied by the scale."""
    single(loss_scale, "loss_scale")
    return x


@operator("CheckNumerics")
def check_numerics(x: Tensor) -> Tensor:
    """x. It is an error if x, or its gradient, holds NaN or infinity."""
    x = checked(x, "x", kinds="fc")
    is_faulty = ~core.reduce_all(core.isfinite(x))
    refuse_if_known(is_faulty, _NOT_FINITE)

    def failing() -> list[Tensor]:
        return [
            FAIL(is_faulty, message=f"CheckNumerics: {_NOT_FINITE}", dtype=dtypes.BOOL, shape=())
        ]

    passed = core.cond(is_faulty, failing, lambda: [core.ones((), dtypes.BOOL)])[0]
    return core.where(passed, x, 0)


@operator("NPUAllocFloatStatus")
def npu_alloc_float_status() -> Tensor:
    """Eight float32 zeros: the flags of an Ascend device that has seen no overflow."""
    return core.zeros(8, dtypes.FLOAT32)


@operator("NPUClearFloatStatus")
def npu_clear_float_status(flags: Tensor) -> Tensor:
    """Zeros like the flags."""
    return core.zeros_like(checked(flags, "the flags", kinds="f"))
