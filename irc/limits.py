"""Bounds that keep a damaged file from exhausting time or memory. Each is far above real use."""

NESTING = 64  # tuples inside a constant, and brackets inside an expression of the text form
CONSTANT_ITEMS = 1_000_000  # in the tuples, lists and attributes of one constant; an array is one
CAPTURES = 2_000_000  # in one file: each value that a graph, or one it uses, takes from outside
LOOP_STEPS = 1_000_000  # steps of one loop in the interpreter
CALL_DEPTH = 10_000  # calls in progress in the interpreter; a tail call does not count
BRANCH_DEPTH = 64  # nested conditions that depend on data, while tracing
SEQUENCE_ITEMS = 1_000_000  # items of a tuple, list or string that a program builds
MODEL_NODES = 2_000_000  # nodes of an ONNX model once its local functions are expanded
COMPILED_BYTES = 2**32  # kept by one compiled function, before it drops its oldest signatures
FILLED_BYTES = 2**30  # one tensor that an ONNX model makes from next to no data, such as a Range
