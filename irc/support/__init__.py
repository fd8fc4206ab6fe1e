"""Plumbing that knows nothing of graphs: files, nested values and progress."""
