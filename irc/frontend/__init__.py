"""From Python source to the generic IR.

`importer` runs a folder of rules and `registry` collects them. For each function that a rule
reaches, `source` finds its syntax tree, `desugar` reduces it to the few statements of `steps`,
`definition` and `aliasing` analyse those, and `statements`, `expressions` and `calls` emit graphs.
"""
