"""Older and further names of operators that other families define."""
