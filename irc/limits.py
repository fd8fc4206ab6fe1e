"""Bounds that keep a damaged file from exhausting time or memory. Each is far above real use."""

NESTING = 64  # tuples inside a constant, and brackets inside an expression of the text form
LOOP_STEPS = 1_000_000  # steps of one loop in the interpreter
