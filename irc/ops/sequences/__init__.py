"""Tuples, lists, dicts, strings and Python numbers."""
