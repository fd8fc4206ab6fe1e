"""Reading ONNX models, and applying them to tensors.

`reader` turns a file into plain, checked definitions. `walk` applies them, one node at a time, with
the functions in `operators`. Those are written in the core's vocabulary, so a model runs, traces,
lowers and differentiates like any other function.
"""
