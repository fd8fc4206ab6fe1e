"""A class whose `__init__` only sets attributes is compiled as a record of them."""

import ast
from copy import deepcopy


class _Locals(ast.NodeTransformer):
    """Turns `self.name` into a local name that no source can spell."""

    def __init__(self, owner: str, fields: list[str]) -> None:
        self.owner, self.fields = owner, fields

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if getattr(node.value, "id", None) == self.owner and node.attr in self.fields:
            return ast.copy_location(ast.Name(f"self.{node.attr}", node.ctx), node)
        return self.generic_visit(node)


def initializer_body(function: ast.FunctionDef, body: list[ast.stmt]) -> list[ast.stmt] | None:
    """Statements that return the attributes' names and values, unless `self` has another use."""
    owner = function.args.args[0].arg
    fields = sorted(
        {
            node.attr
            for node in ast.walk(function)
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        }
    )
    statements = [_Locals(owner, fields).visit(deepcopy(statement)) for statement in body]
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Return) or getattr(node, "id", None) == owner:
            return None
    values = ast.Tuple([ast.Name(f"self.{name}", ast.Load()) for name in fields], ast.Load())
    names = ast.Tuple([ast.Constant(name) for name in fields], ast.Load())
    result = ast.copy_location(ast.Return(ast.Tuple([names, values], ast.Load())), function)
    return [*statements, ast.fix_missing_locations(result)]
