"""Operators and the functions that they call, compiled into files that another runtime can run.

Every name that an exported file calls is in the core (`core_table`) or has a definition file.
`library` gives each Python function its name, `substitutes` stands in for those that cannot be
compiled from their own source, and `build` compiles whatever a set of rules reaches.
"""
