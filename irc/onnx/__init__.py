"""ONNX import and export: the only package that imports onnx."""
