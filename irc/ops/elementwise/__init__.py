"""Element-wise and scalar operators."""
