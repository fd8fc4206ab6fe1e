"""Sparse arrays, as index arrays and as values, and maps."""
