"""Summaries, hooks, checks and operators of one kind of device."""
