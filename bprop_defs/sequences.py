"""Rules of operators on containers, strings and Python numbers."""

from irc import bprops
from irc import functional as F
from irc import ops as P

from .elementwise import bprop_flat, bprop_flat_in_both, bprop_identity, bprop_pow
from .helpers import attains

for name in "sequence_len bool_not string_not".split():
    bprops.register(getattr(P, name))(bprop_flat)

for name in """
    InSequence SequenceCount scalar_ne bool_and bool_or bit_xor bit_left_shift bit_right_shift
    tuple_equal tuple_lt tuple_le tuple_greater_than tuple_greater_equal
    list_equal list_lt list_le list_greater_than list_greater_equal
    string_eq string_lt string_le string_gt string_ge string_in string_concat string_mul
    string_getitem
""".split():
    bprops.register(getattr(P, name))(bprop_flat_in_both)

bprops.register(P.ScalarUadd)(bprop_identity)
bprops.register(P.ScalarPow)(bprop_pow)


@bprops.register(P.SequenceIndex)
def bprop_sequence_index(items, item, start, end, out, dout):
    return F.zeros_like((items, item, start, end))


@bprops.register(P.list_getitem)
def bprop_list_getitem(items, index, out, dout):
    return P.list_setitem()(F.zeros_like(items), index, dout), F.zeros_like(index)


@bprops.register(P.dict_getitem)
def bprop_dict_getitem(items, key, out, dout):
    return {name: dout if name == key else F.zeros_like(x) for name, x in items.items()}, None


@bprops.register(P.tuple_setitem)
@bprops.register(P.list_setitem)
def bprop_setitem(items, index, value, out, dout):
    at = F.as_int(index, "the index")
    return P.list_setitem()(dout, at, F.zeros_like(items[at])), F.zeros_like(index), dout[at]


@bprops.register(P.ListAppend)
def bprop_list_append(items, value, out, dout):
    return dout[:-1], dout[-1]


@bprops.register(P.ListInsert)
def bprop_list_insert(items, index, value, out, dout):
    at = len(items[: F.as_int(index, "the index")])
    return P.ListAppendAndInsertGrad()(dout, at), F.zeros_like(index), dout[at]


@bprops.register(P.SequenceAdd)
def bprop_sequence_add(first, second, out, dout):
    return dout[: len(first)], dout[len(first) :]


def added(a, b):
    if isinstance(a, (tuple, list)):
        return [added(x, y) for x, y in zip(a, b, strict=True)]
    return None if a is None else a + b


@bprops.register(P.SequenceMul)
def bprop_sequence_mul(items, count, out, dout):
    totals = F.zeros_like(items)
    for k in range(len(dout)):
        at = k % len(items)
        totals = P.list_setitem()(totals, at, added(totals[at], dout[k]))
    return totals, F.zeros_like(count)


@bprops.register(P.SequenceSlice)
def bprop_sequence_slice(items, start, stop, step, out, dout):
    d_items = P.SequenceSliceGrad()(dout, items, start, stop, step)
    return d_items, *F.zeros_like((start, stop, step))


@bprops.register(P.SequenceMax)
@bprops.register(P.SequenceMin)
def bprop_sequence_extreme(items, out, dout):
    values = F.stack(items)
    first = F.argmax(F.cast(attains(values, out), "int64"))
    return ([F.unbroadcast(F.where(first == k, dout, 0), x) for k, x in enumerate(items)],)


@bprops.register(P.shape_mul)
def bprop_shape_mul(sizes, out, dout):
    return (P.ShapeMulGrad()(sizes, dout),)


def through_conversion(x, out, dout):
    """Rounding to an integer is flat."""
    if F.dtype(out).kind in "biu":
        return F.zeros_like(x)
    return F.unbroadcast(F.reshape(dout, F.shape(x)), x)


@bprops.register(P.TupleToTensor)
@bprops.register(P.ListToTensor)
def bprop_to_tensor(items, dtype, out, dout):
    return [through_conversion(x, out, dout[k]) for k, x in enumerate(items)], None


@bprops.register(P.ScalarToTensor)
@bprops.register(P.scalar_cast)
def bprop_scalar_cast(x, dtype, out, dout):
    return through_conversion(x, out, dout), None


@bprops.register(P.TensorToTuple)
@bprops.register(P.TensorToList)
def bprop_from_tensor(x, out, dout):
    return (F.reshape(P.TupleToTensor()(dout, x.dtype), x.shape),)


@bprops.register(P.TensorToScalar)
@bprops.register(P.array_to_scalar)
def bprop_tensor_to_scalar(x, out, dout):
    return (F.reshape(F.cast(dout, F.dtype(x)), F.shape(x)),)


@bprops.register(P.ScalarUsub)
def bprop_scalar_usub(x, out, dout):
    return (-dout,)


@bprops.register(P.ScalarLog)
def bprop_scalar_log(x, out, dout):
    return (dout / x,)


@bprops.register(P.scalar_exp)
def bprop_scalar_exp(x, out, dout):
    return (dout * out,)
