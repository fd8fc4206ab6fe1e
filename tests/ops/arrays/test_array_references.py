"""Array operators against NumPy, on forms that the recorded cases leave out."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import irc
from irc import ops as P

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype("float32")


def random_subscript(rng, shape):
    """A NumPy key, with the masks and bounds that spell it. Ignored bounds are noise."""
    masks, key, bounds = dict.fromkeys(MASKS, 0), [], []
    axes = list(range(len(shape)))
    if rng.random() < 0.5:
        start = rng.integers(len(axes) + 1)
        axes[start : start + rng.integers(3)] = [...]
    else:
        axes = axes[: rng.integers(1, len(axes) + 1)]
    for _ in range(rng.integers(3)):
        axes.insert(rng.integers(len(axes) + 1), None)
    for k, axis in enumerate(axes):
        begin, end = rng.integers(-6, 7, 2).tolist()
        step = int(rng.choice([-3, -2, -1, 1, 1, 2, 3]))
        open_begin, open_end = (rng.random(2) < 0.5).tolist()
        masks["begin_mask"] |= open_begin << k
        masks["end_mask"] |= open_end << k
        if axis is None or axis is ...:
            masks["new_axis_mask" if axis is None else "ellipsis_mask"] |= 1 << k
            key.append(axis)
        elif rng.random() < 0.3:
            masks["shrink_axis_mask"] |= 1 << k
            key.append(begin := int(rng.integers(-shape[axis], shape[axis])))
        else:
            key.append(slice(None if open_begin else begin, None if open_end else end, step))
        bounds.append((begin, end, step))
    return tuple(key), masks, tuple(zip(*bounds, strict=True))


def placed(dy, x, key):
    dx = np.zeros_like(x)
    dx[key] = dy
    return dx


def test_strided_slice_and_its_gradient_with_any_masks():
    rng, x = np.random.default_rng(0), normal(3, 4, 5)
    for trial in range(200):
        key, masks, bounds = random_subscript(rng, x.shape)
        x = x.astype("float32") if trial % 2 else (x * 3).astype("int32") % 50
        assert_array_equal(P.StridedSlice(**masks)(x, *bounds), x[key], strict=True)
        dx = P.StridedSliceV2Grad(**masks)(x.shape, *bounds, np.asarray(x[key]))
        assert_array_equal(dx, placed(x[key], x, key), strict=True)


@pytest.mark.parametrize("seed", range(10))
def test_strided_slice_with_bounds_that_only_run_time_knows(run, seed):
    x = normal(3, 4, 5)
    key, masks, (begin, end, strides) = random_subscript(np.random.default_rng(seed), x.shape)

    def both(x, begin, end):
        y, pullback = irc.vjp(lambda x: P.StridedSlice(**masks)(x, begin, end, strides), x)
        return y, pullback(y)[0]

    y, dx = run(both, x, np.array(begin), np.array(end))
    assert_array_equal(y, x[key], strict=True)
    assert_array_equal(dx, placed(x[key], x, key))


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ii", [(3, 3)]),
        ("iii->i", [(3, 3, 3)]),
        ("ijji->j", [(2, 3, 3, 2)]),
        ("bA", [(2, 3)]),
        ("i,j", [(2,), (3,)]),
        (",i->i", [(), (3,)]),
        ("i...j, ...jk", [(2, 4, 1, 3), (5, 3, 2)]),
        ("ij,jk->ik", [(2, 1), (3, 4)]),
        ("ij,jk->ik", [(2, 0), (0, 4)]),
        ("bhqd,bhkd->bhqk", [(2, 2, 3, 4), (2, 2, 5, 4)]),
        ("ab,cd,bc,d->", [(2, 3), (4, 5), (3, 4), (5,)]),
        ("i,i,i->i", [(3,), (3,), (3,)]),
    ],
)
def test_einsum(run, equation, shapes):
    operands = [normal(*shape, seed=k) for k, shape in enumerate(shapes)]
    got = run(lambda *xs: P.Einsum(equation)(xs), *operands)
    assert_allclose(got, np.einsum(equation, *operands), atol=1e-5, strict=True)


X, CUBE, IDS = normal(4, 3), normal(2, 3, 4), np.array([2, 0, 2, 9])
TIED = np.array([3, 1, 3, 2, 1], "int32")
REFERENCES = {
    "broadcast matmul": (
        P.BatchMatMul(transpose_b=True),
        (CUBE[:, None], normal(5, 2, 4)),
        lambda a, b: a @ b.swapaxes(-1, -2),
    ),
    "integer matmul": (P.MatMul(), (TIED[:, None], TIED[None]), np.matmul),
    "integer mean": (P.ReduceMean(), (np.array([-100, -100, 1], "int8"),), lambda x: np.int8(-66)),
    "stable sort": (
        lambda x: P.Sort(descending=True)(x)[1],
        (TIED,),
        lambda x: np.argsort(-x, kind="stable").astype("int32"),
    ),
    "unique": (lambda x: P.Unique()(x)[0], (TIED,), lambda x: x[[0, 1, 3]]),
    "unique of nothing": (lambda x: P.Unique()(x)[0], (TIED[:0],), lambda x: x),
    "nonzero": (P.NonZero(), (CUBE > 0,), np.argwhere),
    "roll": (P.Roll((5, -1, 1), (0, 2, 0)), (CUBE,), lambda x: np.roll(x, (6, -1), (0, 2))),
    "bool tril": (P.Tril(1), (CUBE > 0,), lambda x: np.tril(x, 1)),
    "slice": (P.Slice(), (X, np.array([1, 0]), np.array([-1, 2])), lambda x, *_: x[1:, :2]),
    "reshape": (P.Reshape(), (X, np.array([2, -1])), np.reshape),
    "broadcast": (P.DynamicBroadcastTo(), (X, np.array([2, -1, 3])), lambda x, _: np.stack([x, x])),
    "tile": (P.Tile(), (X, np.array([2, 1, 2])), np.tile),
    "top k": (lambda x, k: P.TopK()(x, k)[0], (X, np.array(2)), lambda x, k: -np.sort(-x)[:, :k]),
    "range": (P.Range(), (np.array(9), np.array(-1), np.array(-3)), np.arange),
    "empty range": (P.Range(), (np.array(1), np.array(5), np.array(-1)), np.arange),
    "batched gather": (
        lambda x, i: P.Gather(batch_dims=-1)(x, i, 2),
        (CUBE, np.array([[3], [-2]])),
        lambda x, i: np.stack([x[0][:, [3]], x[1][:, [-2]]]),
    ),
    "gather without coordinates": (
        P.GatherNd(),
        (X, np.zeros((2, 0), "int32")),
        lambda x, _: np.stack([x, x]),
    ),
    "segment max": (
        lambda x, ids: P.UnsortedSegmentMax()(x, ids, 3),
        (X, IDS),
        lambda x, _: np.stack([x[1], np.full(3, np.finfo("f").min), np.maximum(x[0], x[2])]),
    ),
    "symmetric pad": (
        P.MirrorPad("SYMMETRIC"),
        (X, np.array([[4, 1], [0, 3]])),
        lambda x, w: np.pad(x, w, "symmetric"),
    ),
    "circular pad": (
        P.PadV3("circular"),
        (X, np.array([3, 1])),
        lambda x, _: np.pad(x, [(0, 0), (3, 1)], "wrap"),
    ),
    "cropping pad": (
        P.PadV3(),
        (X, np.array([-1, 2]), np.float32(7)),
        lambda x, *_: np.pad(x[:, 1:], [(0, 0), (0, 2)], constant_values=7),
    ),
    "cropping edge pad": (
        P.PadV3("edge"),
        (X, np.array([-1, 2])),
        lambda x, _: np.pad(x[:, 1:], [(0, 0), (0, 2)], "edge"),
    ),
    "broadcast axes": (
        lambda a, b: P.DynamicBroadcastGradientArgs()(a, b)[1],
        (np.array([2, 1, 3]), np.array([1, 3])),
        lambda *_: np.array([0, 1]),
    ),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_reference(run, name):
    f, args, reference = REFERENCES[name]
    assert_allclose(run(f, *args), reference(*args), atol=1e-5, strict=True)


ANY_SIZE = {
    "reverse stride": lambda x: P.StridedSlice(end_mask=1)(x, (-2,), (0,), (-2,)),
    "running product": lambda x: P.CumProd(True, True)(x, 0),
    "product": lambda x: P.ReduceProd()(x, 0),
    "roll": lambda x: P.Roll(-3, 0)(x),
    "median": lambda x: P.Median()(x)[0],
    "unique": lambda x: P.Unique()(x[:, 0])[0],
    "diagonal": lambda x: P.Diag()(x[:, 0]),
    "trace": P.Trace(),
    "pairs": P.Pdist(),
    "mirror": lambda x: P.MirrorPad()(x, ((1, 1), (0, 2))),
    "einsum": lambda x: P.Einsum("ij,kj,kl->il")((x, x, x)),
    "inverse": lambda x: P.MatrixInverse()(x @ x.T + P.Eye()(x.shape[0], x.shape[0], x.dtype)),
    "determinant": lambda x: P.MatrixDeterminant()(
        x @ x.T + P.Eye()(x.shape[0], x.shape[0], x.dtype)
    ),
    "cholesky": lambda x: P.Cholesky()(x @ x.T + P.Eye()(x.shape[0], x.shape[0], x.dtype)),
    "spectrum": lambda x: abs(P.FFTWithSize(1, False, True, "ortho")(x.T)),
}


@pytest.mark.parametrize("name", ANY_SIZE)
def test_one_model_serves_every_size(name):
    f = irc.value_and_grad(lambda x: np.sin(ANY_SIZE[name](x)).sum())
    model = irc.to_onnx(f, irc.Spec("float32", ["rows", 3]))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for x in (normal(2, 3), normal(5, 3)):
        for got, expected in zip(
            session.run(None, {session.get_inputs()[0].name: x}), f(x), strict=True
        ):
            assert_allclose(got, expected, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: P.Split(0, 3)(X), "size 4 does not split into 3"),
        (lambda: P.Unstack(num=2)(X), "num is 2, but axis 0 has size 4"),
        (lambda: P.Stack()((X, X[:2])), r"must have the shape \[4, 3\]"),
        (lambda: P.Slice()(X, (3, 0), (2, 1)), "does not fit"),
        (lambda: P.StridedSlice(ellipsis_mask=3), "one bit set at most"),
        (lambda: P.StridedSlice()(X, (0,), (1,), (0,)), "step may not be zero"),
        (
            lambda: P.StridedSlice(shrink_axis_mask=1)(X, (4,), (5,), (1,)),
            "index 4 is out of range",
        ),
        (lambda: P.Gather()(X, IDS, 0), "Gather: .*index 9"),
        (lambda: P.Gather()(X, X, 0), "indices must be integers"),
        (lambda: P.GatherNd()(X, np.array([[0, 3]])), "out of range for the shape"),
        (lambda: P.ScatterUpdate()(X, IDS[:1], X), r"updates must have the shape \[1, 3\]"),
        (lambda: P.ReverseSequence(1)(X, IDS), r"must lie in \[0, 3\]"),
        (lambda: P.MirrorPad()(X, ((4, 0), (0, 0))), "too wide for size 4"),
        (lambda: P.Pad(((1, -1),)), "paddings must be pairs"),
        (lambda: P.SpaceToDepth(2)(CUBE[None]), "must be a multiple of 2, got 3"),
        (lambda: P.Range(maxlen=3)(0, 9, 1), "maxlen is 3"),
        (lambda: P.TopK()(X, 4), r"k must lie in \[0, 3\]"),
        (lambda: P.MatMul()(CUBE, X), "a must have rank 2"),
        (lambda: P.MatrixInverse()(np.ones((2, 2))), "Singular matrix"),
        (lambda: P.Cholesky()(-np.eye(2)), "not positive definite"),
        (lambda: P.Einsum("i.j"), "like 'ij,jk->ik'"),
        (lambda: P.Einsum("ij,jk")((X, X)), "label 'j'"),
        (lambda: P.Einsum("ij->k")((X,)), "each output label"),
        (lambda: P.Mvlgamma(3)(np.ones(1)), "must be greater than"),
        (lambda: P.FakeQuantPerLayer(quant_delay=5)(X, -1.0, 1.0), "needs a count of steps"),
        (lambda: irc.to_onnx(P.Svd(), X), "Svd"),
    ],
)
def test_refusal(call, message):
    with pytest.raises(irc.Error, match=message):
        call()


@pytest.mark.parametrize(
    ("f", "args"),
    [
        (P.Slice(), (X, np.array([3, 0]), np.array([2, 2]))),
        (P.SliceGrad(), (X[:2, :2], X, np.array([3, 0]), np.array([2, 2]))),
        (P.TopK(), (X, np.array(4))),
        (P.GatherNd(), (X, np.array([[0, 3]]))),
        (P.MirrorPad(), (X, np.array([[0, 4], [0, 0]]))),
    ],
)
def test_reaching_past_the_end_fails_at_run_time_too(run, f, args):
    with pytest.raises(irc.Error):
        run(f, *args)
