"""Test vectors for another runtime: inputs, and the results that irc gives for them.

`examples` lists calls of the core functions, `generate` runs those and each operator's samples,
and `encoding` turns the values into JSON.
"""
