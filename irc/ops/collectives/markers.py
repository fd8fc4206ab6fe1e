"""The markers of MindSpore's automatic parallelism, which matter only in the backward pass.

`z` is an accumulator of gradients. Where MindSpore adds to it in place, irc gives that term as z's
gradient. Attributes that MindSpore sets later, with `add_prim_attr`, are keywords here.
"""

from typing import Any

from irc import core
from irc.core import Tensor
from irc.distributed.members import WORLD, Group
from irc.ops.attributes import above_zero, optional, positive
from irc.ops.base import Operator, operator
from irc.ops.collectives.groups import all_gather, as_group, within

_COUNT = optional(positive)


def _mirrored(op: Operator, *inputs: Tensor) -> dict[str, Any]:
    return {"dev_num": op.dev_num or within(op.group)["rank_size"]}


@operator("_MirrorOperator", derived=_mirrored, group=as_group, dev_num=_COUNT)
def mirror(
    x: Tensor, *, group: Group = None, dev_num: int | None = None, mean_flag: bool | None = None
) -> Tensor:
    """x, a weight that all ranks share. Its gradient is their sum, or with `mean_flag` the mean."""
    return core.asarray(x)


@operator(
    "_MirrorMiniStepOperator",
    derived=_mirrored,
    group=as_group,
    dev_num=_COUNT,
    grad_accumulation_step=_COUNT,
)
def mirror_mini_step(
    x: Tensor,
    z: Tensor,
    *,
    group: Group = None,
    dev_num: int | None = None,
    mean_flag: bool | None = None,
    grad_accumulation_step: int | None = None,
    do_mirror: bool = False,
    fusion: int = 0,
) -> Tensor:
    """x. With `do_mirror`, its gradient is the sum over all ranks of z and the cotangent."""
    return core.asarray(x)


@operator("_MirrorMicroStepOperator", derived=_mirrored, group=as_group, dev_num=_COUNT)
def mirror_micro_step(
    x: Tensor,
    z: Tensor,
    *,
    group: Group = None,
    dev_num: int | None = None,
    mean_flag: bool | None = None,
    fusion: int = 0,
) -> Tensor:
    """x. Its gradient is the sum of z over all ranks."""
    return core.asarray(x)


@operator("_VirtualDiv", divisor=optional(above_zero))
def virtual_div(x: Any, *, divisor: float | None = None) -> Any:
    """x, an array or a sequence. Its gradient is divided by `divisor`."""
    return x


@operator("_VirtualAdd")
def virtual_add(x: Tensor, z: Tensor) -> Tensor:
    """x. Its gradient is the cotangent plus z."""
    return core.asarray(x)


@operator("_VirtualAccuGrad")
def virtual_accu_grad(x: Tensor, z: Tensor) -> Tensor:
    """x. Its gradient is z."""
    return core.asarray(x)


@operator("_VirtualAssignAdd", group=as_group)
def virtual_assign_add(x: Tensor, z: Tensor, *, group: Group = None) -> Tensor:
    """x. The cotangent goes to z, after a ReduceScatter if there is a `group`."""
    return core.asarray(x)


@operator("_VirtualPipelineEnd")
def virtual_pipeline_end(x: Tensor) -> Tensor:
    """x, as the end of a pipeline's stage."""
    return core.asarray(x)


def _gathered(op: Operator, *inputs: Tensor) -> dict[str, Any]:
    return {"rank_size": 1 if op.group == "" else within(op.group)["rank_size"]}


@operator("_MiniStepAllGather", derived=_gathered, group=as_group, grad_accumulation_step=_COUNT)
def mini_step_all_gather(
    x: Tensor,
    z: Tensor,
    *,
    group: Group = WORLD,
    grad_accumulation_step: int | None = None,
    mean_flag: bool | None = None,
    do_mirror: bool = False,
    gradient_accumulation_shard: bool = False,
    add_accu: bool = False,
    fusion: int = 0,
) -> Tensor:
    """AllGather of x. With `do_mirror`, the gradient is a ReduceScatter of z plus the cotangent."""
    return all_gather(x, group=group)


@operator("_MicroStepAllGather", derived=_gathered, group=as_group)
def micro_step_all_gather(
    x: Tensor,
    z: Tensor,
    *,
    group: Group = WORLD,
    mean_flag: bool | None = None,
    do_mirror: bool = False,
    with_mirror_operator: bool = False,
    fusion: int = 0,
) -> Tensor:
    """AllGather of x, or x for the group "". With `do_mirror`, the gradient is z, scattered."""
    return core.asarray(x) if group == "" else all_gather(x, group=group)
