"""The language's own functions, with the least and most arguments of each (None: any number).

They act as in Python on scalars, strings and sequences, and as in NumPy on arrays. None changes
an argument. Other `Builtin` names have a prefix: `F.` for `irc.functional`, `core.` for a
primitive, and `ops.` for an operator applied as a function, with its attributes as keywords.
"""

Arity = tuple[int, int | None]

# Stored as entries of the primitive table, as MindSpore stores them.
STRUCTURAL: dict[str, Arity] = {
    "MakeTuple": (0, None),
    "make_list": (0, None),
    "make_dict": (2, 2),  # keys, values
    "make_slice": (3, 3),
    "make_range": (1, 3),
    "TupleGetItem": (2, 2),
    "tuple_setitem": (3, 3),
    "Switch": (3, 3),  # condition, if true, if false: selects; the condition's truth is taken
    "Partial": (1, None),
    "Depend": (2, 2),  # the first, with the second evaluated too
    "Load": (2, 2),
    "UpdateState": (1, None),
    "getattr": (2, 3),  # object, name, default; a method comes back bound
    "resolve": (2, 2),
    "isinstance": (2, 2),  # value, a Class or a tuple of them
    "is_": (2, 2),
    "is_not": (2, 2),
    "raise": (1, None),  # the exception's name, then the parts of its message
}

_UNARY = "negative positive invert logical_not len abs sorted reversed any all typeof"
_BINARY = (
    "add sub mul div floordiv mod pow matmul bitwise_and bitwise_or bitwise_xor left_shift "
    "right_shift equal not_equal less less_equal greater greater_equal in not_in getitem hasattr "
    "divmod"
)

# Stored as MetaFuncGraph references.
GENERIC: dict[str, Arity] = {
    **dict.fromkeys(_UNARY.split(), (1, 1)),
    **dict.fromkeys(_BINARY.split(), (2, 2)),
    "setitem": (3, 3),  # container, key, value: a changed copy
    "min": (1, None),
    "max": (1, None),
    "sum": (1, 2),
    "round": (1, 2),
    "zip": (0, None),  # a tuple of tuples, as is enumerate's result
    "enumerate": (1, 2),
    "iterable": (1, 1),  # what `for` walks, as a value that has `len` and `getitem`
    "unpack": (2, 3),  # iterable, count of targets, position of the starred one: a checked tuple
    "format": (1, 3),  # value, format spec, conversion ("r", "s" or "")
    "ellipsis": (0, 0),
    "unpack_call": (1, None),  # function, then tuples of positional and dicts of keyword arguments
    # while_loop(test, step, state) is: while test(*state): state = step(*state)
    "while_loop": (3, 3),
    # A variable with no value yet. Using it is an error, also after a branch that may have set it.
    "unbound": (0, 0),
    # A slot that is read only on paths that have filled it, such as a loop's return value.
    "unset": (0, 0),
}

ARITY = STRUCTURAL | GENERIC

# Classes that are not operators. Calling one converts; `Tensor(value, dtype)` makes an array.
TYPE_NAMES = frozenset(
    ["bool", "int", "float", "complex", "str", "tuple", "list", "dict", "slice", "Tensor"]
)
