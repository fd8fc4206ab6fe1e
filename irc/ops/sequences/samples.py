"""Samples of operators on containers, strings and numbers. 0-d arrays stand for floats."""

import numpy as np

from irc.ops.cases import case, each, normal, positive

_A, _B, _C = np.array(0.5), np.array(-1.25), np.array(2.0)
_VECTORS = [normal(2), normal(1), normal(2)]
_ORDERS = " ".join(
    f"{kind}_{order}"
    for kind in ("tuple", "list")
    for order in ("equal", "lt", "le", "greater_than", "greater_equal")
)

SAMPLES = {
    **each("sequence_len SequenceZerosLike", [case(_VECTORS)]),
    **each("list_getitem ListAppendAndInsertGrad", [case(_VECTORS, -2)]),
    "dict_getitem": [case({"a": normal(2), "b": normal(1)}, "b")],
    **each("tuple_setitem list_setitem", [case(_VECTORS, -1, normal(3))]),
    "ListAppend": [case(_VECTORS, normal(3))],
    "ListInsert": [case(_VECTORS, -1, normal(3))],
    **each("SequenceAdd SequenceAddOffset", [case(_VECTORS, [normal(3)])]),
    "SequenceMul": [case((normal(2), (normal(), None)), 2), case([normal(2)], 0)],
    "SequenceSlice": [case(_VECTORS, 5, -9, -2)],
    "SequenceSliceGrad": [case([normal(1)], _VECTORS, 1, 2, 1)],
    "InSequence": [case(_B, (_A, _C))],
    "SequenceCount": [case((_A, _C, 3), 3)],
    "SequenceIndex": [case((_A, 3, _C, 3), 3, 2, 4)],
    **each("SequenceMax SequenceMin shape_mul", [case((_A, _B, _C))]),
    "ShapeMulGrad": [case((_A, _B, _C), normal())],
    **each(_ORDERS, [case((3, _A), (3, _B, _C))]),
    **each("TupleToTensor ListToTensor", [case([_A, _B], "float64"), case([_A], "int32")]),
    **each("TensorToList TensorToTuple", [case(normal(2))]),
    **each("TensorToScalar array_to_scalar", [case(normal(1))]),
    **each("ScalarToTensor scalar_cast", [case(_A, "float64"), case(_A, "int32")]),
    **each("ScalarUadd ScalarUsub ScalarLog scalar_exp bool_not", [case(positive())]),
    **each("ScalarPow scalar_ne bool_and bool_or", [case(_A, _B)]),
    **each("bit_xor bit_left_shift bit_right_shift", [case(-13, 2)]),
    **each(
        "string_eq string_lt string_le string_gt string_ge string_in string_concat",
        [case("ab", "abc")],
    ),
    "string_not": [case("")],
    **each("string_mul string_getitem", [case("abc", 2)]),
}
