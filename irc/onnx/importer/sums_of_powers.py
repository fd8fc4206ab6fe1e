"""Recognizing the inside of a norm or a standard deviation that an exporter has spelled out."""

from irc import dtypes
from irc.core import Tensor

_VIEWS = ("CoreReshape", "CoreTranspose", "CoreCast", "CoreBroadcast")
_SUMS = ("CoreSum", "CoreSumPool", "Add")
_DEPTH = 12


def _maker(x: Tensor) -> tuple[str, tuple[Tensor, ...]]:
    return (x.equation.primitive.name, x.equation.inputs) if x.equation else ("", ())


def is_sum_of_powers(x: Tensor, depth: int = _DEPTH) -> bool:
    """Whether x is a sum of squares or of other powers of magnitudes, times a constant."""
    name, operands = _maker(x) if depth else ("", ())
    if name == "Pow":
        base, exponent = operands[0], operands[1].value
        if exponent is None or (exponent < 1).any():
            return False
        return _maker(base)[0] == "Abs" or bool((exponent % 2 == 0).all())
    if name == "Mul" and operands[0] is operands[1]:
        return True
    if name == "Mul" and _maker(operands[1])[0] == "Abs":  # how a cube is computed
        inner, factors = _maker(operands[0])
        return inner == "Mul" and all(factor is operands[1] for factor in factors)
    if name in ("Mul", "RealDiv"):
        term, factor = operands[::-1] if name == "Mul" and _is_constant(operands[0]) else operands
        return _is_constant(factor) and is_sum_of_powers(term, depth - 1)
    return name in _VIEWS + _SUMS and all(is_sum_of_powers(y, depth - 1) for y in operands)


def _is_constant(x: Tensor, depth: int = _DEPTH // 2) -> bool:
    """Whether no gradient can reach x. A count of elements is such a value."""
    if x.value is not None or not dtypes.is_inexact(x.dtype):
        return True
    operands = _maker(x)[1]
    return bool(depth and operands) and all(_is_constant(y, depth - 1) for y in operands)
