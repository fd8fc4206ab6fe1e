"""Operators through which processes exchange arrays, on `irc.distributed`."""
