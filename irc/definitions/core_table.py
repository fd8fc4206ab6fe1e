"""The core: the functions that a runtime must implement, with the exact meaning of each.

docs/core-functions.md is written from this table. Every other name has a definition file.
"""

from typing import NamedTuple

MOST_FUNCTIONS = 160


class Section(NamedTuple):
    title: str
    introduction: str
    functions: dict[str, str]  # "name(arguments)", and what it gives


_TYPES = Section(
    "Types and conversions",
    "The first ten are stored as `ClassType::NAME`. Each of them, `core.dtype` and `make_range` "
    "also stand for their types in `isinstance`. A tensor with one element converts to a number.",
    {
        "bool(value)": "The truth of the value, as in Python. A tensor must have one element",
        "int(value)": "An integer. A float is truncated",
        "float(value)": "A 64-bit float",
        "complex(real, imaginary=0)": "A complex number",
        "str(value)": "Python's text for the value. A dtype gives its name",
        "tuple(items=())": "The items that `iterable` gives, as a tuple",
        "list(items=())": "The same items, as a list",
        "dict(entries=(), **more)": "A dict, from another one or from pairs",
        "slice(start, stop, step)": "As `make_slice`",
        "Tensor(value, dtype=None)": "`F.asarray(value)`, converted to the dtype, and not weak",
        "core.dtype(value)": "The dtype that a dtype or its name stands for. The types `bool`, "
        "`int`, `float` and `complex` give bool, int64, float64 and complex128",
        "F.asarray(value)": "A tensor as it is. A number becomes a weak tensor of rank 0 and of "
        "the dtype that `core.dtype` gives for its type. The items of a tuple or list are "
        "converted in turn, promoted and stacked, and the result is not weak; no items give int64",
        "F.result_type(*values)": "The dtype to which the values [promote](#type-promotion)",
        "core.with_weakness(x, weak)": "The tensor `x`, made weak or not",
        "isinstance(value, kind)": "Whether the value is of that type, or of one in a tuple of "
        "types. A bool is an `int` too, and a record is a `tuple`. The kind `None` matches `None`, "
        "and a kind that is not a type matches nothing",
    },
)
_CONTAINERS = Section(
    "Containers",
    "They act as in Python, but no function changes an argument. A dict keeps the order in which "
    "its keys were added. An integer tensor with one element may stand for an index or a bound.",
    {
        "MakeTuple(*items)": "A tuple",
        "make_list(*items)": "A list",
        "make_dict(keys, values)": "A dict, from two sequences of one length",
        "make_slice(start, stop, step)": "A slice. Each part may be `None`",
        "make_range(*bounds)": "Python's `range`, from one to three integers",
        "ellipsis()": "Python's `...`, for an index",
        "core.record(type_name, fields, values)": "A tuple of the values, whose items `getattr` "
        "also finds by the names in `fields`",
        "len(items)": "The number of items. For a tensor, the size of its first axis",
        "TupleGetItem(items, index)": "As `getitem`",
        "getitem(container, key)": "`container[key]`. A tensor is indexed as in NumPy, by "
        "integers, slices, `None`, `...`, and integer or bool tensors or lists, and gives a tensor",
        "setitem(container, key, value)": "A copy of a list, dict or tensor after "
        "`container[key] = value`. For a tensor, the value is converted to its dtype and "
        "broadcast, and the last of several writes to one element stays",
        "in(item, container)": "Python's `in`: an equal item or element, a key, or a substring",
        "iterable(value)": "A sequence of what `for` would visit: the items of a sequence, the "
        "keys of a dict, the characters of a string, or a tensor's slices along its first axis",
        "unpack(items, count, starred=None)": "The items of `iterable` as a tuple of exactly "
        "`count`. With `starred`, that position holds a list of the items that the others leave",
        "zip(*sequences)": "A tuple of tuples, as long as the shortest sequence",
        "format(value, spec='', conversion='')": "Python's `format`, after `repr` or `str` if the "
        "conversion is `'r'` or `'s'`",
        "getattr(value, name, default)": "A member of the value, as [Members](#members) "
        "describes. One that does not exist gives `default`, or without it an error",
    },
)
_CONTROL = Section(
    "Calls and control flow",
    "A function is a graph with what it captures, a core function, a defined function, an operator "
    "class or an operator. Calling a dtype with one argument is `Tensor(argument, dtype)`.",
    {
        "Switch(condition, if_true, if_false)": "One of the two values, by `bool(condition)`. "
        "A branch is a choice between two graphs, followed by a call of the result",
        "while_loop(test, step, state)": "The last `state` of "
        "`while test(*state): state = step(*state)`",
        "Depend(value, other)": "`value`. It keeps `other` from being dropped as unused",
        "raise(kind, *parts)": "Stops with an error, whose message is the name `kind` and then "
        "the parts as text",
        "unbound()": "The value of a variable that has none yet. It may be put into a tuple and "
        "passed to a graph, and any other use is an error",
        "logical_not(value)": "`not bool(value)`",
        "is_(a, b)": "Whether both are the same one of `None`, `True`, `False`, `...` or a type. "
        "For any other values it may be false even if they are equal",
        "is_not(a, b)": "The opposite of `is_`",
        "Partial(function, *first)": "A function that calls `function` with `first` in front of "
        "its own arguments, and with its own keywords",
        "unpack_call(function, *parts)": "Calls the function. A part that is a dict gives "
        "keyword arguments, and the items of any other part are positional arguments",
        "core.function(graph, signature, defaults={})": "A function that binds its arguments as "
        "Python does, and passes `graph` one value for each name of the signature. In a signature "
        "such as `('x', '*rest', 'axis', '**more')`, `*rest` gets a tuple and `**more` a dict. A "
        "lone `'*'` gets no value and ends the positional parameters",
        "core.vjp(function, primals, cotangent)": "The gradient for each primal of "
        "`function(*primals)`, as [Gradients of definitions](#gradients-of-definitions) describes",
    },
)
_ARITHMETIC = Section(
    "Arithmetic and comparison",
    "Without a tensor, each is Python's operator: `add` also joins sequences, `mul` repeats them, "
    "`bitwise_or` merges dicts, sequences compare item by item, and a dtype equals its name. If "
    "an operand is a tensor and the other a tensor, a number or a sequence of numbers, each is an "
    "[element-wise primitive](#element-wise-primitives), whose name is given here for `core.vjp`. "
    "A tensor equals nothing else, such as `None`. Integer tensors wrap around.",
    {
        "add(a, b)": "`a + b`. `Add`",
        "sub(a, b)": "`a - b`. `Sub`",
        "mul(a, b)": "`a * b`. `Mul`",
        "div(a, b)": "`a / b`, on floats. `RealDiv`",
        "floordiv(a, b)": "`a / b` rounded down. `FloorDiv`",
        "mod(a, b)": "The remainder with the sign of `b`. `FloorMod`",
        "pow(a, b)": "`a ** b`. An integer tensor to a negative power is truncated. `Pow`",
        "negative(a)": "`-a`. `Neg`",
        "equal(a, b)": "`a == b`",
        "not_equal(a, b)": "`a != b`",
        "less(a, b)": "`a < b`",
        "less_equal(a, b)": "`a <= b`",
        "bitwise_and(a, b)": "`a & b`, on integers or bools",
        "bitwise_or(a, b)": "`a | b`, on integers or bools",
        "bitwise_xor(a, b)": "`a ^ b`, on integers or bools",
    },
)
_FUNCTIONS_OF_FLOATS = {
    "Floor": "The greatest whole number that is not above `x`",
    "Ceil": "The least whole number that is not below `x`",
    "Round": "The nearest whole number, and the even one of two",
    "Exp": "e to the power `x`",
    "Expm1": "`exp(x) - 1`, accurate near 0",
    "Log": "The natural logarithm",
    "Log1p": "`log(1 + x)`, accurate near 0",
    "Sqrt": "The square root",
    "Sin": "The sine",
    "Cos": "The cosine",
    "Tan": "The tangent",
    "Asin": "The inverse sine",
    "ACos": "The inverse cosine",
    "Atan": "The inverse tangent",
    "Sinh": "The hyperbolic sine",
    "Cosh": "The hyperbolic cosine",
    "Tanh": "The hyperbolic tangent",
    "Asinh": "The inverse hyperbolic sine",
    "Acosh": "The inverse hyperbolic cosine",
    "Atanh": "The inverse hyperbolic tangent",
    "Erf": "The error function",
    "Erfc": "`1 - erf(x)`, accurate for large `x`",
    "Sigmoid": "`1 / (1 + exp(-x))`",
    "IsNan": "Whether `x` is NaN, as a bool",
    "IsInf": "Whether `x` is infinite, as a bool",
}
_ELEMENTWISE = Section(
    "Element-wise primitives",
    "Each converts its operands with `F.asarray`, [promotes](#type-promotion) them to one dtype "
    "and broadcasts them as NumPy does. The result is weak if all operands are. A function *on "
    "floats* first converts integers and bools to float32, or to float64 if all operands are weak. "
    "Floats follow IEEE 754 and raise no error, and complex functions take NumPy's branch cuts.",
    {
        **{f"core.{name}(x)": f"{text}. On floats" for name, text in _FUNCTIONS_OF_FLOATS.items()},
        "core.Atan2(y, x)": "The angle of the point (x, y), from -π to π. On floats",
        "core.CoreNextAfter(x, y)": "The float next to `x` in the direction of `y`. On floats",
        "core.Complex(real, imaginary)": "A complex number from its parts. On floats",
        "core.Real(z)": "The real part of a complex number",
        "core.Imag(z)": "The imaginary part of a complex number",
        "core.Conj(z)": "The conjugate of a complex number",
        "core.ComplexAbs(z)": "The modulus of a complex number, as a real one",
        "core.Abs(x)": "The absolute value of a real number",
        "core.Sign(x)": "-1, 0 or 1 by the sign of a real number. NaN stays",
        "core.Maximum(x, y)": "The greater one, or NaN if either is NaN",
        "core.Minimum(x, y)": "The lesser one, or NaN if either is NaN",
        "core.Mod(x, y)": "The remainder with the sign of `x`",
        "core.TruncateDiv(x, y)": "`x / y` rounded towards zero, in the operands' dtype",
        "core.ReLU(x)": "`core.Maximum(x, 0)`",
        "core.ReluGrad(dy, y)": "`dy` where `y > 0`, and 0 elsewhere",
        "core.StopGradient(x)": "`x`. `core.vjp` passes no gradient through it",
        "core.Select(condition, x, y)": "`x` where the condition is not zero, and `y` elsewhere. "
        "Only `x` and `y` are promoted. The result is weak if both are and its rank is 0",
    },
)
_SHAPES = Section(
    "Primitives that move elements",
    "From here on, the arguments before `*` are tensors, or are converted with `F.asarray`, and "
    "are not promoted. Those after it are *parameters*, which are always passed as keywords and "
    "which a primitive's rule reads from `self`. Axes are never negative. Indices are int64, and a "
    "negative one counts from the end; one that is out of range is an error. No result is weak.",
    {
        "core.CoreCast(x, *, dtype)": "The elements in another dtype. A float is truncated to an "
        "integer, a complex number gives a real one its real part, and a bool is `x != 0`",
        "core.CoreIota(*, size)": "The int64 vector 0, 1, ..., `size - 1`",
        "core.CoreReshape(x, *, shape)": "The same elements in row-major order. No size is -1",
        "core.CoreTranspose(x, *, perm)": "Axis `k` of the result is axis `perm[k]` of `x`",
        "core.CoreBroadcast(x, *, shape)": "`x` repeated to the shape, as NumPy broadcasts",
        "core.CoreSlice(x, *, starts, sizes, steps)": "On each axis, `size` elements from "
        "`start`, a positive `step` apart",
        "core.CorePad(x, *, before, after)": "That many zeros before and after each axis",
        "core.CoreFlip(x, *, axes)": "The order of the elements reversed along the axes",
        "core.CoreConcat(*xs, axis)": "The tensors joined along the axis",
        "core.CoreTake(x, indices, *, axis)": "The slices at the indices. In the result's shape, "
        "the indices' shape takes the place of the axis",
        "core.CoreIndexAdd(indices, updates, *, axis, size)": "Zeros whose axis has the given "
        "size, with slice `k` of `updates` added to slice `indices[k]`. `indices` is a vector",
        "core.CoreTakeAlong(x, indices, *, axis)": "At each position of `indices`, the element of "
        "`x` whose coordinate along the axis is that index. The other axes have equal sizes",
        "core.CoreScatter(x, indices, updates, *, axis, mode)": "`x`, with each update combined "
        "into the element that `core.CoreTakeAlong` would read for it, by `'add'`, `'max'` or "
        "`'min'`. `indices` and `updates` have one shape",
        "core.CoreArgSort(x, *, axis, descending)": "The int64 positions that sort each row along "
        "the axis. Equal elements keep their order in both directions, and NaN is the greatest",
        "core.CoreNonZero(mask)": "The int64 positions of the true elements of a bool vector",
    },
)
_REDUCTIONS = Section(
    "Reductions",
    "A reduced axis stays in the result, with size 1. Here and below, sums and products of "
    "float16 values are computed in float32 and rounded once.",
    {
        "core.CoreSum(x, *, axes)": "The sum, in the dtype of `x`",
        "core.CoreProd(x, *, axes)": "The product, in the dtype of `x`",
        "core.CoreMax(x, *, axes)": "The maximum, or NaN if there is one. No elements give the "
        "dtype's lowest value, which is -inf for floats",
        "core.CoreMin(x, *, axes)": "The minimum, likewise",
        "core.CoreArgMax(x, *, axis)": "The int64 position of the first NaN or the first maximum",
        "core.CoreArgMin(x, *, axis)": "The int64 position of the first NaN or the first minimum",
        "core.CoreCumSum(x, *, axis)": "Each element's sum with all before it along the axis",
        "core.Softmax(x, *, axis)": "`exp(x)` over its sum along the axis, without overflow",
        "core.LogSoftmax(x, *, axis)": "The logarithm of that, without overflow",
        "core.CoreLayerNorm(x, gamma, beta, *, epsilon)": "The list `[(x - mean) * r * gamma + "
        "beta, mean, r]`, with `r = 1 / sqrt(variance + epsilon)`. The mean and the biased "
        "variance are over the last axis, and `gamma` and `beta` are vectors",
    },
)
_MATRICES = Section(
    "Matrices",
    "The last two axes hold a matrix, and any before them count matrices. The signs of singular "
    "vectors and real eigenvectors, and the order of `core.CoreEig`'s values, are a runtime's own.",
    {
        "core.CoreMatMul(a, b)": "The matrix product. The leading axes broadcast",
        "core.CoreSolve(a, b)": "The matrix `x` with `a @ x == b`. The leading axes are equal",
        "core.CoreDeterminant(x)": "The determinant, without the two axes",
        "core.CoreCofactors(x)": "The matrix of cofactors, which a singular `x` has too",
        "core.CoreCholesky(x)": "The lower triangular `L` with `L @ Lᴴ == x`, from the lower "
        "triangle of `x`",
        "core.CoreSvd(x, *, full)": "The list `[s, u, v]` with `x == u @ diag(s) @ vᵀ` and `s` "
        "descending. With `full`, `u` and `v` are square",
        "core.CoreEigh(x)": "The list of the ascending eigenvalues of a Hermitian matrix and its "
        "unit eigenvectors, as columns. A complex vector's largest element is real and positive",
        "core.CoreEig(x)": "The same for any square matrix. Both results are complex",
        "core.CorePseudoInverse(x, *, rcond)": "The Moore-Penrose inverse. Singular values up to "
        "`rcond` times the largest count as zero",
        "core.CoreDft(pairs)": "The discrete Fourier transform, unscaled and with a negative "
        "exponent, along axis 1 of (signals, length, 2) real and imaginary parts",
    },
)
_GEOMETRY = "strides, pads, dilations"
_WINDOWS = Section(
    "Convolution and pooling",
    "An image has the shape (N, C, *spatial), with any number of spatial axes, and weights have "
    "(out, C / groups, *kernel). `kernel`, `strides` and `dilations` have an integer for each "
    "spatial axis, and `pads` a pair (before, after) that is not negative. Along an axis, tap `t` "
    "of window `i` reads position `i * stride + t * dilation - before`, and there are "
    "`(size + before + after - (kernel - 1) * dilation - 1) // stride + 1` windows.",
    {
        f"core.CoreConv(x, w, *, {_GEOMETRY}, groups)": "The cross-correlation: each window's "
        "taps times the weights, summed over the channels of the group. Padding is zero",
        f"core.CoreConvInput(dy, w, *, sizes, {_GEOMETRY}, groups)": "The gradient of "
        "`core.CoreConv` for an `x` with the spatial `sizes`",
        f"core.CoreConvWeight(x, dy, *, kernel, {_GEOMETRY}, groups)": "The gradient of "
        "`core.CoreConv` for weights with the spatial sizes `kernel`",
        f"core.CoreSumPool(x, *, kernel, {_GEOMETRY})": "Each window's sum. Padding is zero",
        f"core.CoreMaxPool(x, *, kernel, {_GEOMETRY})": "Each window's maximum, without padding",
        f"core.CoreMaxPoolPositions(x, *, kernel, {_GEOMETRY})": "The int64 row-major position, "
        "within its channel's plane, of each window's first NaN or first maximum",
    },
)

SECTIONS = (
    _TYPES,
    _CONTAINERS,
    _CONTROL,
    _ARITHMETIC,
    _ELEMENTWISE,
    _SHAPES,
    _REDUCTIONS,
    _MATRICES,
    _WINDOWS,
)
CORE = frozenset(call.partition("(")[0] for section in SECTIONS for call in section.functions)
# What arithmetic, indexing and conversions apply to tensors, as far as gradients go.
IMPLICIT_PRIMITIVES = frozenset(
    "Add Sub Mul RealDiv FloorDiv FloorMod Pow Neg Select CoreCast CoreConcat CoreReshape "
    "CoreTake".split()
)
