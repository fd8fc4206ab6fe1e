"""Rewrites that regroup work so that a back end makes fewer passes over large arrays.

Most pay only where an intermediate result has no other reader. Sums may be added in another order.
"""

from irc import core, dims
from irc.core import Array, Tensor
from irc.core.primitives.indexing import SCATTER
from irc.transforms.optimize.rewriter import Site, filling, operands, parameters, rewrite


@rewrite("StopGradient")
def no_stop_gradient(site: Site, x: Tensor) -> Array:
    return x


@rewrite("Add")
def bias_before_reshape(site: Site, x: Tensor, y: Tensor) -> Array:
    """reshape(a @ b) + bias -> reshape(a @ b + bias), which is one Gemm."""
    for shaped, bias in ((x, y), (y, x)):
        (product,) = operands(shaped, "CoreReshape") or (shaped,)
        fits = bias.ndim == 1 and dims.same_shape(bias.shape, shaped.shape[-1:])
        if fits and product is not shaped and operands(product, "CoreMatMul"):
            last_stays = dims.same(product.shape[-1], bias.shape[0])
            if last_stays and site.alone(shaped) and site.alone(product):
                return core.reshape(product + bias, shaped.shape)
    return None


@rewrite("CoreTranspose")
def transposed_product(site: Site, x: Tensor, *, perm: tuple[int, ...]) -> Array:
    """(a @ b).T -> b.T @ a.T, whose operands are read as they lie."""
    if x.ndim == 2 and (factors := operands(x, "CoreMatMul")) and site.alone(x):
        return factors[1].T @ factors[0].T
    return None


def _scattered(x: Tensor) -> tuple[Tensor, ...]:
    """The indices and updates that x holds among zeros, or nothing."""
    found = operands(x, "CoreScatter")
    if not found or parameters(x)["mode"] != "add":
        return ()
    (base,) = operands(found[0], "CoreBroadcast") or found[:1]
    return found[1:] if filling(base) == 0 else ()


@rewrite("CoreSum")
def sum_of_scattered(site: Site, x: Tensor, *, axes: tuple[int, ...]) -> Array:
    """sum(scatter(0, i, u)) -> sum(u), where the scatter stays to check its indices."""
    if (sparse := _scattered(x)) and parameters(x)["axis"] in axes and not site.alone(x):
        return core.reduce_sum(sparse[1], axes, keepdims=True)
    return None


def _negated(site: Site, x: Tensor) -> Array:
    """-x, by way of a product's smaller factor."""
    factors = operands(x, "Mul")
    if factors and site.alone(x):
        for small, large in (factors, factors[::-1]):
            if dims.same_shape(large.shape, x.shape) and not dims.same_shape(small.shape, x.shape):
                return large * -small
    return None


@rewrite("Add", "Sub")
def scatter_into_dense(site: Site, x: Tensor, y: Tensor) -> Array:
    """scatter(0, i, u) + y -> scatter(y, i, u), and so for a y that is cheap to negate."""
    adds = site.primitive.name == "Add"
    for scattered, dense in ((x, y), (y, x))[: 1 + adds]:
        if (sparse := _scattered(scattered)) and dims.same_shape(x.shape, y.shape):
            base = dense if adds else _negated(site, dense)
            if base is not None:
                return SCATTER(base, *sparse, **parameters(scattered))
    return None


@rewrite("CoreConcat")
def one_concat(site: Site, *xs: Tensor, axis: int) -> Array:
    """concat(concat(a, b), c) -> concat(a, b, c)."""

    def pieces(x: Tensor) -> tuple[Tensor, ...]:
        inner = operands(x, "CoreConcat")
        return inner if inner and parameters(x)["axis"] == axis and site.alone(x) else (x,)

    flat = [piece for x in xs for piece in pieces(x)]
    return core.concat(flat, axis) if len(xs) < len(flat) <= _MOST_PIECES else None


_MOST_PIECES = 64  # flattening a long chain again at each link would take quadratic time
REGROUPINGS = [
    no_stop_gradient,
    bias_before_reshape,
    transposed_product,
    sum_of_scattered,
    scatter_into_dense,
    one_concat,
]
