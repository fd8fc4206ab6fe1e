"""Leaves out the statements of irc's own operators that only validate.

Their messages would be a third of every definition, and they may look at what only irc has, such
as whether a size is known yet. A refusal of valid input, `UnsupportedError`, stays.
"""

import ast
from copy import copy

_INVALID_INPUT = ("ArgumentError", "ValueError", "TypeError")
_CHANGES_ITS_OBJECT = frozenset(
    "add append clear discard extend fill insert pop remove reverse setdefault sort update".split()
)


def without_checks(statements: list[ast.stmt]) -> list[ast.stmt]:
    kept: list[ast.stmt] = []
    for statement in statements:
        match statement:
            case ast.If(_, body, orelse) if _only_refuses(body):
                kept += without_checks(orelse)
            case ast.If() | ast.For():
                reduced = copy(statement)
                reduced.body = without_checks(statement.body)
                reduced.orelse = without_checks(statement.orelse)
                if reduced.body or reduced.orelse:
                    kept.append(reduced)
            case ast.Try(body, handlers, [], []) if all(_only_refuses(h.body) for h in handlers):
                kept += without_checks(body)
            case ast.With([ast.withitem(ast.Call(ast.Name("prefixed")), None)], body):
                kept += without_checks(body)
            case ast.Expr(ast.Call(ast.Attribute(_, method))) if method in _CHANGES_ITS_OBJECT:
                kept.append(statement)
            case ast.Expr() | ast.Assert():
                pass
            case _:
                kept.append(statement)
    return kept


def _only_refuses(body: list[ast.stmt]) -> bool:
    match body:
        case [*before, ast.Raise(ast.Call(ast.Name(kind)))] if kind in _INVALID_INPUT:
            return all(isinstance(statement, ast.Assign) for statement in before)
    return False
