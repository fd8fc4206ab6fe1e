"""Fake quantization, batch-norm folding and optimizer steps."""
