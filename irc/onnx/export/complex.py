"""A pass that leaves no complex tensor, for runtimes that have none.

Each primitive on complex operands becomes `make_complex` of real formulas, and taking a part of
that gives the formula back, so the complex tensors end up dead. At the boundaries of the graph and
of its regions, a complex array is a real one with a trailing axis of 2.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from irc import core, dtypes
from irc.core import Array, absolute, cos, cosh, imag, make_complex, real, sin, sinh, where
from irc.core.control import FAIL, HigherOrder
from irc.core.graph import Graph, placeholder, renewed
from irc.core.primitive import ZERO, Primitive
from irc.core.primitives import elementwise, factorizations, indexing, linalg, reductions, shapes
from irc.core.primitives.convert import CAST
from irc.core.primitives.cumprod import product_by_loop
from irc.core.scope import Scope
from irc.core.tensor import NDArray, Tensor, Type, Typed
from irc.errors import UnsupportedError
from irc.transforms.optimize.prune import prune
from irc.transforms.optimize.simplify import Simplifier


def to_pairs(array: NDArray) -> NDArray:
    if not dtypes.is_complex(array.dtype):
        return array
    return np.require(array, requirements="C")[..., None].view(array.real.dtype)


def from_pairs(array: NDArray) -> NDArray:
    return np.ascontiguousarray(array).view(dtypes.complex_of(array.dtype))[..., 0]


def _modulus(z: Array) -> Array:
    a, b = absolute(real(z)), absolute(imag(z))
    high, low = core.maximum(a, b), core.minimum(a, b)
    ratio = where(high == low, 1, low / high)
    return where(core.isinf(z), np.inf, high * core.sqrt(1 + ratio * ratio))


def _with_sign(magnitude: Array, of: Array) -> Array:
    """The sign of a zero counts: it picks the side of a branch cut."""
    return magnitude * where((of < 0) | (1 / of < 0), -1, core.cast(1, of.dtype))


def _bilinear(product: Callable[..., Array]) -> Callable[..., Array]:
    def multiply(x: Array, y: Array) -> Array:
        a, b, c, d = real(x), imag(x), real(y), imag(y)
        return make_complex(product(a, c) - product(b, d), product(a, d) + product(b, c))

    return multiply


def _divide(x: Array, y: Array) -> Array:
    # Dividing y by its larger part first keeps the squares in range.
    scale = core.maximum(absolute(real(y)), absolute(imag(y)))
    a, b, c, d = real(x), imag(x), real(y) / scale, imag(y) / scale
    norm = c * c + d * d
    re, im = (
        where(scale == 0, a, (a * c + b * d) / norm),
        where(scale == 0, b, (b * c - a * d) / norm),
    )
    return make_complex(re / scale, im / scale)


def _exp(z: Array) -> Array:
    size, angle = core.exp(real(z)), imag(z)
    return make_complex(size * cos(angle), where(angle == 0, angle, size * sin(angle)))


def _expm1(z: Array) -> Array:
    a, b = real(z), imag(z)
    return make_complex(core.expm1(a) * cos(b) - 2 * sin(b / 2) ** 2, imag(_exp(z)))


def _log(z: Array) -> Array:
    return make_complex(core.log(absolute(z)), core.atan2(imag(z), real(z)))


def _log1p(z: Array) -> Array:
    a, b, plain = real(z), imag(z), _log(make_complex(1 + real(z), imag(z)))
    near_zero = 0.5 * core.log1p(a * (2 + a) + b * b)
    return make_complex(where(absolute(z) < 0.5, near_zero, real(plain)), imag(plain))


def _sqrt(z: Array) -> Array:
    a, b = real(z), imag(z)
    large = core.sqrt(0.5 * absolute(z) + 0.5 * absolute(a))
    small = where(large == 0, 0, absolute(b) / (2 * large))
    return make_complex(where(a < 0, small, large), _with_sign(where(a < 0, large, small), b))


def _power(x: Array, y: Array) -> Array:
    return where(y == 0, 1, where(x == 0, where(real(y) > 0, x, np.nan), core.exp(y * core.log(x))))


def _tanh(z: Array) -> Array:
    t, u = core.tanh(real(z)), core.tan(imag(z))
    norm = 1 + (t * u) ** 2
    return make_complex(t * (1 + u * u) / norm, u / cosh(real(z)) ** 2 / norm)


def _turned(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """f(iz) / i: a circular function from a hyperbolic one, and the reverse."""

    def turned(z: Array) -> Array:
        w = function(make_complex(-imag(z), real(z)))
        return make_complex(imag(w), -real(w))

    return turned


# Kahan's forms of the inverse functions, which are right on the branch cuts and near zero.
def _roots(z: Array) -> tuple[Array, Array]:
    return _sqrt(make_complex(1 - real(z), -imag(z))), _sqrt(make_complex(1 + real(z), imag(z)))


def _asin(z: Array) -> Array:
    m, p = _roots(z)
    return make_complex(core.atan2(real(z), real(m * p)), core.asinh(imag(core.conj(m) * p)))


def _acos(z: Array) -> Array:
    m, p = _roots(z)
    return make_complex(2 * core.atan2(real(m), real(p)), core.asinh(imag(core.conj(p) * m)))


def _acosh(z: Array) -> Array:
    w = _acos(z)
    return make_complex(absolute(imag(w)), _with_sign(real(w), imag(z)))


def _atanh(z: Array) -> Array:
    a, b = absolute(real(z)), imag(z)
    re = core.log1p(4 * a / ((1 - a) ** 2 + b * b)) / 4
    return make_complex(_with_sign(re, real(z)), core.atan2(2 * b, (1 - a) * (1 + a) - b * b) / 2)


def _cast(x: Array, *, dtype: Any) -> Array:
    if not dtypes.is_complex(dtype):
        return x != 0 if dtypes.is_bool(dtype) else core.cast(real(x), dtype)
    return make_complex(*(core.cast(part(x), dtypes.real_of(dtype)) for part in (real, imag)))


def _part(position: int) -> Callable[[Tensor], Tensor]:
    def part(z: Tensor) -> Tensor:
        assert z.equation is not None
        if z.equation.primitive is not elementwise.COMPLEX:
            raise _no_counterpart(z.equation.primitive)
        return core.broadcast_to(z.equation.inputs[position], z.shape)

    return part


_FORMULAS: dict[Primitive, Callable[..., Array]] = {
    elementwise.REAL_PART: _part(0),
    elementwise.IMAGINARY_PART: _part(1),
    elementwise.CONJ: lambda z: make_complex(real(z), -imag(z)),
    elementwise.MODULUS: _modulus,
    CAST: _cast,
    reductions.PROD: product_by_loop,
    linalg.SOLVE: linalg.solve_by_elimination,
    linalg.DETERMINANT: linalg.determinant_by_elimination,
    factorizations.LOG_DETERMINANT: factorizations.log_determinant_by_elimination,
    factorizations.QR: factorizations.qr_by_reflections,
    factorizations.TRIDIAGONAL_SOLVE: factorizations.tridiagonal_by_elimination,
    linalg.COFACTORS: linalg.cofactors_from_minors,
    core.equal.primitive: lambda x, y: (real(x) == real(y)) & (imag(x) == imag(y)),
    core.isnan.primitive: lambda z: core.isnan(real(z)) | core.isnan(imag(z)),
    core.isinf.primitive: lambda z: core.isinf(real(z)) | core.isinf(imag(z)),
    elementwise.DIV: _divide,
    elementwise.POW: _power,
    core.exp.primitive: _exp,
    core.expm1.primitive: _expm1,
    core.log.primitive: _log,
    core.log1p.primitive: _log1p,
    core.sqrt.primitive: _sqrt,
    core.sigmoid.primitive: lambda z: 1 / (1 + core.exp(-z)),
    core.sin.primitive: lambda z: make_complex(
        sin(real(z)) * cosh(imag(z)), cos(real(z)) * sinh(imag(z))
    ),
    core.cos.primitive: lambda z: make_complex(
        cos(real(z)) * cosh(imag(z)), -sin(real(z)) * sinh(imag(z))
    ),
    core.cosh.primitive: lambda z: cos(make_complex(-imag(z), real(z))),
    core.sinh.primitive: _turned(sin),
    core.tanh.primitive: _tanh,
    core.tan.primitive: _turned(_tanh),
    core.asin.primitive: _asin,
    core.acos.primitive: _acos,
    core.atan.primitive: _turned(_atanh),
    core.asinh.primitive: _turned(_asin),
    core.acosh.primitive: _acosh,
    core.atanh.primitive: _atanh,
}
# These are linear over the reals, so each part goes through them alone.
_PARTWISE = {
    *(elementwise.NEG, elementwise.ADD, elementwise.SUB, elementwise.SELECT),
    *(elementwise.STOP_GRADIENT, ZERO, FAIL),
    *(shapes.RESHAPE, shapes.TRANSPOSE, shapes.BROADCAST),
    *(shapes.SLICE, shapes.PAD, shapes.FLIP, shapes.CONCAT),
    *(reductions.SUM, reductions.SUM_TO, reductions.CUMSUM),
    *(indexing.TAKE, indexing.INDEX_ADD, indexing.TAKE_ALONG, indexing.SCATTER),
}


def _no_counterpart(primitive: Primitive) -> UnsupportedError:
    return UnsupportedError(
        f"{primitive.name.removeprefix('Core')} of complex values has no counterpart in "
        "standard ONNX; it runs on the NumPy back end only"
    )


def _partwise(primitive: Primitive, inputs: list[Tensor], params: dict[str, Any]) -> Array:
    if "dtype" in params:
        params = params | {"dtype": dtypes.real_of(params["dtype"])}
    parts = ([part(x) if core.is_complex(x) else x for x in inputs] for part in (real, imag))
    return make_complex(*(primitive(*operands, **params) for operands in parts))


class _Splitter(Simplifier):
    def pack(self, x: Tensor) -> Tensor:
        return core.stack([real(x), imag(x)], -1) if core.is_complex(x) else x

    def unpack(self, x: Tensor, like: Typed) -> Tensor:
        return make_complex(*core.unstack(x, -1)) if dtypes.is_complex(like.dtype) else x

    def rewrite(self, primitive: Primitive, inputs: list[Tensor], params: dict[str, Any]) -> Any:
        makes_complex = "dtype" in params and dtypes.is_complex(params["dtype"])
        if not makes_complex and not any(map(core.is_complex, inputs)):
            return None
        if primitive in _FORMULAS:
            return _FORMULAS[primitive](*inputs, **params)
        if primitive in _PARTWISE and params.get("mode", "add") == "add":
            return _partwise(primitive, inputs, params)
        if primitive.linear == (0, 1):
            return _bilinear(lambda a, b: primitive(a, b, **params))(*inputs)
        raise _no_counterpart(primitive)


def _has_complex(graph: Graph) -> bool:
    used = {x.dtype for x in (*graph.inputs, *graph.outputs)}
    used |= {x.dtype for e in graph.equations for x in e.inputs}
    several = [e for e in graph.equations if e.primitive.multiple]  # a result may have no reader
    used |= {y.dtype for e in several for y in e.outputs}
    higher = ((e.primitive, e.params) for e in several)
    regions = (g for p, params in higher if isinstance(p, HigherOrder) for g in p.regions(params))
    return any(map(dtypes.is_complex, used)) or any(map(_has_complex, regions))


def without_complex(graph: Graph) -> Graph:
    """Takes a graph of primitives."""
    if not _has_complex(graph):
        return graph
    inputs = [
        placeholder(
            Type(dtypes.real_of(t.dtype), (*t.shape, 2)) if dtypes.is_complex(t.dtype) else t
        )
        for t in renewed(graph.inputs)
    ]
    with Scope(detached=True) as scope:
        return prune(scope.close(inputs, _Splitter().region(graph, inputs, ()))[0])
