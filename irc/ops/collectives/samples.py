"""Samples for a group of one. The tests also run these operators on several processes."""

import numpy as np

from irc.ops.cases import Case, case, distinct, each, normal, positive

_REDUCED = [case(distinct(2, 3), op=op) for op in ("sum", "max", "min", "prod")]
_PERIODIC = {"send_rank_ids": (0,) * 8, "recv_rank_ids": (0,) * 8, "data_format": "NCHW"}
_VERTICAL = (0, -1, -1, -1, 0, -1, -1, -1)
_AVERAGED: dict[str, object] = {"dev_num": 2, "mean_flag": True}
_WAYS_BACK: list[dict[str, object]] = [{}, {"group_back": (0,)}]
_CHANNELS = normal(3), normal(3), normal(3), positive(3)


def _halos(send_lens: tuple[int, ...], recv_lens: tuple[int, ...], *shape: int) -> list[Case]:
    lens = {"send_lens": send_lens, "recv_lens": recv_lens}
    columns = _PERIODIC | {"send_rank_ids": _VERTICAL, "recv_rank_ids": _VERTICAL}
    return [case(normal(*shape), **ranks, **lens) for ranks in (_PERIODIC, columns)]


def _accumulating(*settings: dict[str, object]) -> list[Case]:
    return [case(normal(2, 3), np.zeros((2, 3)), **attributes) for attributes in settings]


SAMPLES = {
    **each("AllReduce ReduceScatter", _REDUCED),
    "AllGather": [case(normal(2, 3)), case(normal(2), mean_flag=True)],
    "_HostAllGather": [case(normal(2, 3), group=(0,))],
    "_HostReduceScatter": [case(*c.inputs, **c.attributes, group=(0,)) for c in _REDUCED],
    "AlltoAll": [case(normal(2, 3), split_count=1, split_dim=-1, concat_dim=0)],
    "EmbeddingLookupCommGrad": [case(normal(4, 2), 2)],
    "_AllSwap": [case(normal(2, 3), np.array([6]), np.array([6]))],
    "Broadcast": [case((normal(2, 3), normal(2)), root_rank=0), case(normal(2), root_rank=0)],
    "_GetTensorSlice": [case(normal(2, 3), (1, 1), (1, -1))],
    "Send": [case(normal(2, 3), sr_tag=0, dest_rank=-1, **way) for way in _WAYS_BACK],
    "Receive": [
        case(normal(2), sr_tag=0, src_rank=-1, shape=(2, 3), dtype="float32", **way)
        for way in _WAYS_BACK
    ],
    "NeighborExchange": [
        case(
            (normal(2, 3), normal(2)),
            send_rank_ids=(-1, -1),
            recv_rank_ids=(-1,),
            recv_shapes=((3,),),
            send_shapes=((2, 3), (2,)),
            recv_type="float32",
        ),
        case(
            (),
            send_rank_ids=(),
            recv_rank_ids=(-1,),
            recv_shapes=((3,),),
            send_shapes=(),
            recv_type="float64",
        ),
    ],
    "NeighborExchangeV2": _halos((1, 2, 0, 1), (2, 1, 1, 0), 2, 1, 3, 2),
    "NeighborExchangeV2Grad": _halos((2, 1, 1, 0), (1, 2, 0, 1), 2, 1, 6, 3),
    "SyncBatchNorm": [case(normal(4, 3, 2), *_CHANNELS), case(normal(4, 3), *_CHANNELS)],
    "SyncBatchNormGrad": [
        case(normal(4, 3, 2), normal(4, 3, 2), *_CHANNELS[1:], mean_flag=flag)
        for flag in (True, False)
    ],
    "_MirrorOperator": [case(normal(2, 3)), case(normal(2), **_AVERAGED)],
    "_MirrorMiniStepOperator": _accumulating({}, {"do_mirror": True, **_AVERAGED}),
    "_MirrorMicroStepOperator": _accumulating({}, _AVERAGED),
    "_VirtualDiv": [case(normal(2, 3), divisor=4), case((normal(2), np.ones(1, "int32")))],
    **each("_VirtualAdd _VirtualAccuGrad", _accumulating({})),
    "_VirtualAssignAdd": _accumulating({}, {"group": (0,)}),
    "_VirtualPipelineEnd": [case(normal(2, 3))],
    "_MiniStepAllGather": _accumulating(
        {"do_mirror": True, "mean_flag": True},
        {"do_mirror": True, "gradient_accumulation_shard": True, "add_accu": True},
        {},
    ),
    "_MicroStepAllGather": _accumulating(
        {"do_mirror": True, "with_mirror_operator": True, "mean_flag": True}, {"group": ""}
    ),
}
