"""Runnable MindIR: models in that format, read and written.

Reading: `model` is the Program; `dialect` and `newer` give MindSpore's operators their meaning.
Writing: `builder` turns a typed graph into the generic IR, with `portable` for MindSpore's
operators and `staged` for the few functions that only irc's own files name.
"""
