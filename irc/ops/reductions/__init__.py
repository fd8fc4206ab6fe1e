"""Reductions, and operators that order elements."""
