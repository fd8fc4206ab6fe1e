"""Forward mode, as the transpose of the pullback, which is linear in its cotangents."""

from collections.abc import Sequence

from irc.core.graph import replay
from irc.core.primitive import symbolic_zero
from irc.core.reverse import Rules, cotangents, or_zeros
from irc.core.scope import Scope
from irc.core.tensor import Tensor


def pushed_forward(
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor],
    tangents: Sequence[Tensor | None],
    rules: Rules,
) -> list[Tensor]:
    """The outputs' tangents, given those of some symbolic tensors behind them."""
    scope = Scope()
    dummies = [Tensor(y.dtype, y.shape) for y in outputs]
    pulled = or_zeros(cotangents(outputs, dummies, inputs, rules), inputs)
    transposed = scope.take_effects()
    found = or_zeros(cotangents(pulled, tangents, dummies, rules, transposed), outputs)
    # The dummies survive only as operands that a call or a loop does not really use.
    graph, captures = scope.close(dummies, found)
    return replay(graph, [*(symbolic_zero(y.dtype, y.shape) for y in outputs), *captures])
