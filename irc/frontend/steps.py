"""The few statements that Python's are reduced to. Expressions stay as Python's syntax trees."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(eq=False)
class Step:
    origin: ast.AST
    live: frozenset[str] = field(default=frozenset(), init=False)  # may be read afterwards
    later: frozenset[str] = field(default=frozenset(), init=False)  # may be assigned afterwards

    def assigns(self) -> list[str]:
        """The names that it may set, in the order of the source, which no renaming affects."""
        return []


Block = list[Step]


@dataclass(eq=False)
class Assign(Step):
    targets: list[ast.expr]  # names, or patterns of them; none for an expression statement
    value: ast.expr

    def assigns(self) -> list[str]:
        return [name for target in self.targets for name in names_in(target)]


@dataclass(eq=False)
class Update(Step):
    """What Python does in place, as a rebinding of the name; `aliasing` checks that it is safe."""

    name: str
    value: ast.expr
    stored: list[ast.expr]  # what the container holds afterwards
    augmented: bool = False  # `+=` or `*=`, which are in place on a list but not on a number

    def assigns(self) -> list[str]:
        return [self.name]


@dataclass(eq=False)
class Define(Step):
    name: str
    function: ast.FunctionDef | ast.Lambda

    def assigns(self) -> list[str]:
        return [self.name]


@dataclass(eq=False)
class If(Step):
    test: ast.expr
    body: Block
    orelse: Block

    def __post_init__(self) -> None:
        self.names = assigned_by(self.body + self.orelse)
        self.jumps = any(map(jumps, self.body + self.orelse))
        self.falls_through = falls_through(self.body) or falls_through(self.orelse)

    def assigns(self) -> list[str]:
        return self.names


@dataclass(eq=False)
class While(Step):
    """A loop that ends only by its test: `break` and `return` have become flags."""

    test: ast.expr
    body: Block

    def __post_init__(self) -> None:
        self.names = assigned_by(self.body)
        self.live_at_head: frozenset[str] = frozenset()

    def assigns(self) -> list[str]:
        return self.names


@dataclass(eq=False)
class Return(Step):
    value: ast.expr


@dataclass(eq=False)
class Raise(Step):
    value: ast.expr


@dataclass(eq=False)
class Continue(Step):
    pass


def names_in(target: ast.expr) -> Iterator[str]:
    if isinstance(target, ast.Name):
        yield target.id
    elif isinstance(target, ast.Starred):
        yield from names_in(target.value)
    elif isinstance(target, ast.Tuple | ast.List):
        for item in target.elts:
            yield from names_in(item)


def assigned_by(block: Block) -> list[str]:
    return list(dict.fromkeys(name for step in block for name in step.assigns()))


def jumps(step: Step) -> bool:
    return step.jumps if isinstance(step, If) else isinstance(step, Return | Continue)


def falls_through(block: Block) -> bool:
    """Whether control may reach the block's end. Blocks hold no unreachable steps."""
    last = block[-1] if block else None
    if isinstance(last, If):
        return last.falls_through
    return not isinstance(last, Return | Raise | Continue)


def walk(block: Block) -> Iterator[Step]:
    for step in block:
        yield step
        if isinstance(step, If):
            yield from walk(step.body + step.orelse)
        elif isinstance(step, While):
            yield from walk(step.body)
