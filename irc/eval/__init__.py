"""One evaluator of the generic IR. On arrays it interprets; on symbolic tensors it traces.

`code` flattens a graph and `interpreter` runs it. `branches` and `loops` handle control flow that
depends on data. `tables` says what a name in a file may mean, from `language`, `members` and
`helpers`; nothing else is reachable from a file.
"""
