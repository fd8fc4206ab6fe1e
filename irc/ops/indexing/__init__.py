"""Gathers, scatters and segments."""
