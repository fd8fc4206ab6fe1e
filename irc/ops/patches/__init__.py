"""Sliding windows as columns or channels."""
