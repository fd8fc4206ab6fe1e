"""From a folder of rules to a folder of .mindir files.

`build` compiles, `sync` compares and writes, and `stamp` proves that there is nothing to do.
Only `build` needs more than the standard library, so the others import it late.
"""
