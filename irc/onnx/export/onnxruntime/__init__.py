"""All of the lowering that is specific to onnxruntime."""
