"""Transforms of the typed graph: derivatives, batching and optimization."""
