"""Checking gradient rules against finite differences in float64."""
