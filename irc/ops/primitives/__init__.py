"""Samples of the primitives that have a rule and no operator."""
