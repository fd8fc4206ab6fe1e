"""What each MPI process runs. Every case is compared with the same computation on one process."""

import sys

import numpy as np
import pytest

import irc
from irc import distributed
from irc import functional as F
from irc import ops as P

distributed.init()
RANK, N = distributed.rank(), distributed.size()
RANKS = range(N)
NEXT, PREVIOUS = (RANK + 1) % N, (RANK - 1) % N
rng = np.random.default_rng(0)  # every process draws the inputs of all


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-12, strict=True)


def check(own, together, xs):
    """`own(x)` is this rank's result, and `together(xs)` the list of every rank's."""

    def share(y, rank):
        return np.sin(y * (1 + rank)).sum()

    def loss(x):
        return share(own(x), RANK)

    def total(xs):
        return sum(map(share, together(xs), RANKS))

    x, directions = xs[RANK], [np.cos(x * 3) for x in xs]
    close(own(x), np.asarray(together(xs)[RANK]))
    gradient = irc.grad(total)(xs)[RANK]
    close(irc.grad(loss)(x), gradient)
    compiled = irc.compile(irc.grad(loss), "numpy")
    close(compiled(x * 2), irc.grad(total)([x * 2 for x in xs])[RANK])
    close(compiled(x), gradient)
    curvature = irc.jvp(irc.grad(total), [xs], [directions])[1][RANK]
    close(irc.jvp(irc.grad(loss), [x], [directions[RANK]])[1], curvature)
    close(irc.vmap(irc.grad(loss))(np.stack([x * 2, x]))[1], gradient)


def normal(*shape):
    return list(rng.normal(size=(N, *shape)))


REDUCTIONS = {"sum": F.sum, "max": F.max, "min": F.min, "prod": F.prod}


def test_reductions():
    for op, reduce in REDUCTIONS.items():
        xs = normal(2 * N, 2)
        xs[0][0], xs[1][1], xs[0][1] = 0, xs[0][2], xs[0][2]  # zeros, and ties

        def reduced(xs, reduce=reduce):
            return reduce(F.stack(xs), 0)

        check(P.AllReduce(op), lambda xs: [reduced(xs)] * N, xs)
        check(P.ReduceScatter(op), lambda xs: F.split(reduced(xs), [2] * N), xs)


def test_dtypes_and_nans():
    for dtype in "bool", "uint8", "int64", "float16", "bfloat16", "complex64":
        x = F.cast(np.arange(4).reshape(2, 2).T, dtype)
        np.testing.assert_array_equal(P.AllReduce()(x), F.cast(x * N, dtype), strict=True)
        np.testing.assert_array_equal(P.AllGather()(x), np.concatenate([x] * N), strict=True)
    assert np.isnan(P.AllReduce("max")(np.float32(np.nan if RANK == 1 else 1)))
    assert P.AllReduce()(np.float32(2)) == 2 * N and P.AllReduce()(np.ones((0, 2))).shape == (0, 2)


def test_moving_blocks():
    check(P.AllGather(), lambda xs: [F.concat(xs)] * N, normal(2, 3))
    check(lambda x: P.Broadcast(1)((x, -x))[1], lambda xs: [-xs[1]] * N, normal(2))
    check(
        P.AlltoAll(N, -1, 0),
        lambda xs: [F.concat([x[:, 2 * r : 2 * r + 2] for x in xs]) for r in RANKS],
        normal(3, 2 * N),
    )
    rows = np.arange(N * N).reshape(N, N) % 3  # [i, j]: how many go from rank i to rank j
    check(
        lambda x: P._AllSwap()(x, 2 * rows[RANK], 2 * rows[:, RANK]),
        lambda xs: [F.concat([F.split(xs[i], rows[i].tolist())[j] for i in RANKS]) for j in RANKS],
        [rng.normal(size=(count, 2)) for count in rows.sum(1)],
    )
    check(
        lambda x: P._GetTensorSlice()(x, (N, 1), (0, 1)),
        lambda xs: [xs[r][:, 2 * r : 2 * r + 2] for r in RANKS],
        normal(3, 2 * N),
    )


def test_groups():
    last = N - 1
    distributed.create_group("ends", [last, 0])

    def on_ends(op):
        return lambda x: op(x) if RANK in (0, last) else x

    def gathered(xs):
        return [F.concat([xs[last], xs[0]]) if r in (0, last) else xs[r] for r in RANKS]

    def scattered(xs):
        return [(xs[0] + xs[last])[1:], *xs[1:last], (xs[0] + xs[last])[:1]]

    check(on_ends(P.AllGather("ends")), gathered, normal(2))
    check(on_ends(P._HostAllGather((last, 0))), gathered, normal(2))
    check(on_ends(P._HostReduceScatter("sum", (last, 0))), scattered, normal(2))


def test_a_pipeline():
    """Each rank runs other code, and only the last one's result is read."""

    def stage(w):
        x = P.Receive(7, RANK - 1, (3,), "float64")(w) if RANK else np.ones(3)
        y = np.tanh(x * w)
        if RANK == N - 1:
            return y
        P.Send(7, RANK + 1)(y)
        return w * 0

    def together(ws):
        y = 1.0
        for w in ws:
            y = np.tanh(y * w)
        return [*(w * 0 for w in ws[:-1]), y]

    check(stage, together, normal(3))


def test_large_messages_that_cross():
    P.Send(0, NEXT)(np.full(300_000, RANK))
    assert (P.Receive(0, PREVIOUS, (300_000,), "int64")() == PREVIOUS).all()


def test_constants_are_sent_in_each_call():
    def f():
        P.Send(1, NEXT)(np.int64(RANK))
        P.Send(1, NEXT)(np.int64(RANK + 10))
        return [P.Receive(1, PREVIOUS, (), "int64")() for _ in range(2)]

    compiled = irc.compile(f, "numpy")
    assert compiled() == compiled() == f() == [PREVIOUS, PREVIOUS + 10]


def test_a_result_that_only_one_rank_reads():
    def own(x):
        total = P.AllReduce()(x)
        return total if RANK == 0 else x

    check(own, lambda xs: [sum(xs), *xs[1:]], normal(2))


def test_neighbours():
    shapes = ((2,), (1, 3))
    ring = P.NeighborExchange((NEXT, NEXT), (PREVIOUS, PREVIOUS), shapes, shapes, "float64")

    def own(x):
        a, b = ring((x[:2], x[None, 2:]))
        return a.sum() * b

    check(own, lambda xs: [xs[r - 1][:2].sum() * xs[r - 1][None, 2:] for r in RANKS], normal(5))


def test_halos():
    """The ranks hold the rows of a torus, and then of a sheet with edges."""
    ranks = (PREVIOUS, PREVIOUS, RANK, NEXT, NEXT, NEXT, RANK, PREVIOUS)
    torus = P.NeighborExchangeV2(ranks, (2, 1, 1, 2), ranks, (1, 2, 2, 1), "NCHW")

    def wrapped(xs):
        whole, columns = F.concat(xs, 2), np.arange(-2, 5) % 4
        rows = [np.arange(3 * r - 1, 3 * r + 5) % (3 * N) for r in RANKS]
        return [F.take(F.take(whole, own, 2), columns, 3) for own in rows]

    check(torus, wrapped, normal(1, 2, 3, 4))
    ranks = (RANK - 1, -1, -1, -1, NEXT or -1, -1, -1, -1)
    sheet = P.NeighborExchangeV2(ranks, (1, 1, 1, 1), ranks, (1, 1, 1, 1), "NCHW")
    check(
        sheet,
        lambda xs: [F.concat(xs, 2)[:, :, max(3 * r - 1, 0) : 3 * r + 4] for r in RANKS],
        normal(1, 2, 3, 4),
    )


def test_batch_norm():
    """The batches differ in size, and so do the scales, which come from each rank's x."""
    xs = [rng.normal(size=(2 + r, 3, 2)) for r in RANKS]
    moving = np.zeros(3), np.ones(3)
    whole = P.BatchNorm(is_training=True)

    def together(xs):
        unit = whole(F.concat(xs), np.ones(3), np.zeros(3), *moving)[0]
        parts = F.split(unit, [len(x) for x in xs])
        return [y * x[0, :, :1] + x[1, :, :1] for x, y in zip(xs, parts, strict=True)]

    sync = P.SyncBatchNorm(device_num=N)
    check(lambda x: sync(x, x[0, :, 0], x[1, :, 0], *moving)[0], together, xs)
    args, x = (np.ones(3), np.zeros(3), *moving), xs[RANK]
    _, *statistics = sync(x, *args)
    close(np.stack(statistics), np.stack(whole(np.concatenate(xs), *args)[1:]))
    _, _, dbias = P.SyncBatchNormGrad()(x, x, args[0], *statistics[2:])
    close(dbias, np.concatenate(xs).sum((0, 2)) / N)


def test_in_a_loop_and_a_checkpoint():
    def layer(x, _):
        return np.tanh(P.AllReduce()(x) * (1 + RANK) / 4), None

    def together(xs):
        for _ in range(2):
            xs = [np.tanh(sum(xs) * (1 + r) / 4) for r in RANKS]
        return xs

    check(lambda x: irc.scan(layer, x, length=2)[0], together, normal(2))
    check(irc.checkpoint(lambda x: layer(layer(x, 0)[0], 0)[0]), together, normal(2))


def test_markers():
    dys, zs, x = normal(2 * N), normal(2 * N), np.ones(2 * N)
    dy, z, mine = dys[RANK], zs[RANK], slice(2 * RANK, 2 * RANK + 2)
    both, none = sum(dys) + sum(zs), 0 * z
    cases = [
        (P._MirrorOperator(), [x], [sum(dys)]),
        (P._MirrorOperator(dev_num=N, mean_flag=True), [x], [sum(dys) / N]),
        (P._MirrorOperator(dev_num=1), [x], [dy]),
        (P._MirrorMiniStepOperator(do_mirror=True, mean_flag=True), [x, z], [both / N, dy]),
        (P._MirrorMiniStepOperator(mean_flag=True), [x, z], [dy / N, none]),
        (P._MirrorMicroStepOperator(), [x, z], [sum(zs), none]),
        (P._VirtualDiv(4), [x], [dy / 4]),
        (P._VirtualAdd(), [x, z], [dy + z, none]),
        (P._VirtualAccuGrad(), [x, z], [z, none]),
        (P._VirtualAssignAdd(), [x, z], [none, dy]),
        (P._VirtualAssignAdd("nccl_world_group"), [x, z[:2]], [none, sum(dys)[mine]]),
        (P._VirtualPipelineEnd(), [x], [dy]),
        (P.AllGather(mean_flag=True), [x[:2]], [sum(dys)[mine] / N]),
        (P._MiniStepAllGather(do_mirror=True), [x[:2], z], [both[mine], dy]),
        (P._MicroStepAllGather(do_mirror=True), [x[:2], z], [sum(zs)[mine], none]),
    ]
    for op, inputs, expected in cases:
        y, pull = irc.vjp(op, *inputs)
        close(y, x)
        for got, want in zip(pull(dy), expected, strict=True):
            close(got, want)


def test_disagreements_are_errors_on_every_rank():
    with pytest.raises(irc.Error, match=r"has come to AllReduce\(sum\) of float64\[\d\], but rank"):
        P.AllReduce()(np.ones(1 + RANK))
    with pytest.raises(irc.Error, match=r"but rank \d to All"):
        (P.AllGather() if RANK else P.AllReduce())(np.ones(1))
    P.Send(2, NEXT)(np.ones(2))
    with pytest.raises(irc.Error, match=r"has sent float64\[2\], but float32\[2\] is expected"):
        P.Receive(2, PREVIOUS, (2,), "float32")()


def test_onnx_is_refused_by_name():
    with pytest.raises(irc.Error, match=f"AllReduce among {N} processes"):
        irc.to_onnx(irc.grad(lambda x: np.sin(P._MirrorOperator()(x)).sum()), np.ones(2))


for name in sys.argv[1:]:
    globals()[name]()
    if RANK == 0:
        print("passed", name, flush=True)
