"""Matrix products and determinants."""

from irc import core
from irc.core import Array
from irc.errors import ArgumentError
from irc.onnx.importer.registry import onnx_op
from irc.ops.linalg.einsum import einsum as contract
from irc.ops.linalg.matrices import matrix_determinant

onnx_op("MatMul")(core.matmul)
onnx_op("Det")(matrix_determinant)


@onnx_op("Gemm", since=7)
def gemm(
    a: Array,
    b: Array,
    c: Array = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    opset: int,
) -> Array:
    if b.ndim != 2 or (a.ndim != 2 and opset < 29):
        raise ArgumentError(f"it multiplies matrices, got the shapes {a.shape} and {b.shape}")
    y = core.matmul(a.mT if transA and a.ndim > 1 else a, b.T if transB else b)
    y = y if alpha == 1 else y * alpha
    if c is not None and beta != 0:
        y = y + (c if beta == 1 else c * beta)
    return core.cast(y, a.dtype)


@onnx_op("Einsum")
def einsum(*xs: Array, equation: str) -> Array:
    return core.cast(contract(equation, xs), xs[0].dtype)
