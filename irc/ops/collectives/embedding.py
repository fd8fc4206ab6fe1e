"""The communication in the gradient of an embedding table that is split over processes."""

from irc import core, dims
from irc.core import Tensor
from irc.errors import ArgumentError
from irc.nn.checks import checked
from irc.ops.base import operator
from irc.ops.collectives.groups import all_gather


@operator("EmbeddingLookupCommGrad")
def embedding_lookup_comm_grad(dy: Tensor, split_num: int) -> Tensor:
    """dy cut into parts along axis 0, and each part gathered from all ranks in turn.

    MindSpore fixes the number of ranks at 8. Here it is the size of the world.
    """
    dy, parts = checked(dy, "dy", min_rank=1), core.as_int(split_num, "split_num")
    if parts < 1 or dims.differ(dy.shape[0] % parts, 0):
        raise ArgumentError(f"split_num must divide the {dy.shape[0]} rows of dy, got {parts}")
    by_rank = all_gather(core.reshape(dy, (1, parts, dy.shape[0] // parts, *dy.shape[1:])))
    return core.reshape(
        core.swapaxes(by_rank, 0, 1), (by_rank.shape[0] * dy.shape[0], *dy.shape[1:])
    )
