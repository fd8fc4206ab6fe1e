"""Lowering a typed graph to standard ONNX operators."""
