"""Gradients and training steps of whole models, and writing trained weights back."""
