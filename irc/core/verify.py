"""Checking that a typed graph is closed, in order, and typed as its primitives say."""

from collections.abc import Sequence

from irc import dims
from irc.core.control.protocol import HigherOrder
from irc.core.graph import Graph, placeholder
from irc.core.scope import Scope
from irc.core.tensor import Equation, Tensor, Typed, dims_in
from irc.dims import Symbol
from irc.errors import Error, FormatError, prefixed


def verify(graph: Graph) -> None:
    """Raise FormatError at the first fault, in the graph or in a region of it."""
    defined: set[Tensor] = set()
    symbols: set[Symbol] = set()

    def define(tensors: Sequence[Tensor]) -> None:
        for x in tensors:
            if x.value is not None or x in defined:
                raise FormatError(f"a {x.describe()} array is defined twice, or is a constant")
            defined.add(x)
            symbols.update(size.symbol for size in dims_in(x.shape) if size.symbol)

    def read(tensors: Sequence[Tensor]) -> None:
        for x in tensors:
            if x.value is None and x not in defined:
                raise FormatError(f"a {x.describe()} array is read before it is defined")

    with prefixed("the inputs"):
        define(graph.inputs)
    for position, equation in enumerate(graph.equations):
        with prefixed(f"equation {position} ({equation.primitive})"):
            read(equation.inputs)
            for size in dims_in(equation.params.values()):
                if not symbols.issuperset(size.symbols()):
                    raise FormatError(f"the size {size} is not a dimension of any array in reach")
            _verify_types(equation)
            define(equation.outputs)
    with prefixed("the outputs"):
        read(graph.outputs)


def same_type(a: Typed, b: Typed) -> bool:
    """Whether nothing shows the types to differ."""
    return a.dtype == b.dtype and not dims.shapes_differ(a.shape, b.shape)


def _verify_types(equation: Equation) -> None:
    primitive, results = equation.primitive, equation.outputs
    if isinstance(primitive, HigherOrder):
        for region in primitive.regions(equation.params):
            verify(region)
    try:
        expected = _inferred(equation)
    except (Error, ValueError) as error:
        raise FormatError(f"its operands do not fit: {error}") from error
    if len(results) > len(expected):
        raise FormatError(f"it has {len(results)} results, but gives {len(expected)}")
    for y, like in zip(results, expected, strict=False):
        if not same_type(y, like):
            raise FormatError(f"a result is {y.describe()}, not {like.dtype}{list(like.shape)}")


def _inferred(equation: Equation) -> Sequence[Typed]:
    primitive, inputs = equation.primitive, equation.inputs
    if isinstance(primitive, HigherOrder):  # applying it again checks its regions' signatures
        with Scope(detached=True):
            args = [placeholder(x) if x.value is None or x.dtype == bool else x for x in inputs]
            return primitive.apply(args, equation.params)
    inferred = primitive.infer(*inputs, **equation.params)
    return inferred if primitive.multiple else [inferred]
