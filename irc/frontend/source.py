"""A Python file's syntax tree, the place of a live function in it, and errors that quote it."""

import ast
import linecache
from collections.abc import Iterator
from functools import cached_property, lru_cache
from types import CodeType, FunctionType
from typing import Any

from irc.errors import CompileError

# The global under which the importer leaves a module's Source, so that nothing is parsed twice.
SOURCE_GLOBAL = "__irc_source__"


class Source:
    """With `drops_checks`, statements that only validate are not compiled."""

    def __init__(self, path: str, text: str, drops_checks: bool = False) -> None:
        self.drops_checks = drops_checks
        self.path = path
        self.text = text
        self.tree = ast.parse(text, path)
        self.definitions: dict[ast.AST, Any] = {}  # the analysis of each function, once made

    def error(self, node: ast.AST, message: str) -> CompileError:
        return located_error(self.path, self.text, getattr(node, "lineno", 1), message)

    @cached_property
    def _defs_by_line(self) -> dict[int, ast.FunctionDef]:
        return {
            (node.decorator_list[0] if node.decorator_list else node).lineno: node
            for node in _statements(self.tree)
            if isinstance(node, ast.FunctionDef)
        }

    @cached_property
    def _lambdas_by_line(self) -> dict[int, list[ast.Lambda]]:
        found: dict[int, list[ast.Lambda]] = {}
        lines = self.text.split("\n")
        for top in self.tree.body:
            first = min(node.lineno for node in [top, *getattr(top, "decorator_list", ())])
            if any("lambda" in line for line in lines[first - 1 : top.end_lineno]):
                for node in ast.walk(top):
                    if isinstance(node, ast.Lambda):
                        found.setdefault(node.lineno, []).append(node)
        return found

    def find(self, code: CodeType) -> ast.FunctionDef | ast.Lambda | None:
        if code.co_name != "<lambda>":
            node = self._defs_by_line.get(code.co_firstlineno)
            return node if node and node.name == code.co_name else None
        lambdas = self._lambdas_by_line.get(code.co_firstlineno, [])
        if len(lambdas) > 1:
            spans = [span for span in code.co_positions() if span[2] or span[3]]
            lambdas = [node for node in lambdas if spans and _covers(node.body, spans)]
        return lambdas[-1] if lambdas else None  # the walk meets the innermost last


def _statements(tree: ast.AST) -> Iterator[ast.AST]:
    pending = [tree]
    while pending:
        node = pending.pop()
        yield node
        for field in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending += getattr(node, field, ())


def _covers(node: ast.expr, spans: list[Any]) -> bool:
    return all(
        (node.lineno, node.col_offset) <= (line, column)
        and (end_line, end_column) <= (node.end_lineno, node.end_col_offset)
        for line, end_line, column, end_column in spans
    )


def located_error(path: str, text: str, line: int, message: str) -> CompileError:
    quoted = "".join(text.split("\n")[line - 1 : line]).strip()
    return CompileError(f"{path}:{line}: {message}" + (f"\n    {quoted}" if quoted else ""))


_parse = lru_cache(maxsize=64)(Source)


def locate(
    function: FunctionType, source: Source | None = None
) -> tuple[Source, ast.FunctionDef | ast.Lambda]:
    code = function.__code__
    source = source or function.__globals__.get(SOURCE_GLOBAL)
    if source is None or source.path != code.co_filename:
        linecache.checkcache(code.co_filename)
        text = "".join(linecache.getlines(code.co_filename, function.__globals__))
        try:
            source = _parse(code.co_filename, text)
        except SyntaxError:
            source = None
    node = source.find(code) if source else None
    if source is None or node is None:
        raise CompileError(
            f"{code.co_filename}:{code.co_firstlineno}: cannot find the source of "
            f"`{code.co_name}`; write it as a plain `def` in a file, and import that file again "
            "if it has changed"
        )
    return source, node
