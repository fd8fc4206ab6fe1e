"""The generic IR: untyped, functional A-normal form with nested functions."""
