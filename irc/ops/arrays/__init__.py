"""Operators that make, rearrange, slice and pad arrays."""
