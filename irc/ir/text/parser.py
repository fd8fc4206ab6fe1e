"""Parse the text form. Names are scoped as in Python; a `fn` is visible in its whole block.

Blocks are kept on a stack and may nest to any depth. Only expressions recurse, up to a limit.
"""

import math
import struct
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from irc import dtypes, limits
from irc.errors import LimitError
from irc.ir.builtins import ARITY
from irc.ir.nodes import ArrayType, Builtin, Const, Graph, Module, Node, Param, Prim, Token, Weight
from irc.ir.spelling import dtype_named
from irc.ir.text import syntax
from irc.ir.text.forms import is_literal
from irc.ir.text.tokens import END, Tokens, is_name, is_number
from irc.ir.verify import verify

_INFIX = {symbol: (name, level) for name, (symbol, level) in syntax.INFIX.items()}
_PREFIX = {symbol.strip(): (name, level) for name, (symbol, level) in syntax.PREFIX.items()}
_TOP = -1  # stands for the position of a brace around the whole text
_DEEPEST = limits.NESTING + 32  # room for the deepest constant inside an expression


def parse(text: str) -> Module:
    """The module that the text describes, verified. Its first `fn` is the entry."""
    module = _Parser(Tokens(text)).module()
    verify(module)
    return module


class _Parser:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.weights: dict[str, Weight] = {}
        self.bindings: dict[str, list[Node]] = defaultdict(list)
        self.blocks: list[tuple[Graph, list[str]]] = []  # each with the names that it binds
        self.depth = 0
        self.named: dict[int, Graph] = {}  # by the position of `fn`
        self.hoisted: dict[int, list[int]] = defaultdict(list)  # by the position of a brace
        braces = [_TOP]
        for at, token in enumerate(tokens.items):
            if token == "{":
                braces.append(at)
            elif token == "}" and len(braces) > 1:
                braces.pop()
            elif token == "fn" and is_name(tokens.items[at + 1]) and tokens.items[at + 2] == "(":
                self.named[at] = Graph(tokens.items[at + 1])
                self.hoisted[braces[-1]].append(at)

    def module(self) -> Module:
        tokens, module = self.tokens, Module(Graph())
        self._open(module.entry, _TOP)
        tokens.skip("\n", ";")
        while tokens.peek() != "fn":
            self._header(module)
            tokens.skip("\n", ";")
        module.takes_self = tokens.peek(2 + (tokens.at in self.named)) == "self"
        module.entry = self._function()
        module.is_rule |= module.takes_self and len(module.entry.params) > 2
        module.weights = list(self.weights.values())
        tokens.skip("\n", ";")
        while tokens.peek() != END:
            self._function()
            tokens.skip("\n", ";")
        return module

    def _header(self, module: Module) -> None:
        tokens = self.tokens
        if tokens.accept("rule"):
            module.is_rule = True
            if is_name(tokens.peek()) and tokens.peek() != "fn":
                module.operator = tokens.name()
        elif tokens.accept("producer"):
            module.producer, module.producer_version = tokens.string(), tokens.string()
        elif tokens.accept("metadata"):
            key = tokens.string()
            tokens.expect("=")
            module.metadata[key] = tokens.string()
        elif tokens.accept("weight"):
            name = self._weight_name()
            tokens.expect("=")
            value = self._constant()
            if name in self.weights or not isinstance(value, np.ndarray):
                raise tokens.error(f"weight {name!r} must be defined once, as an array")
            self.weights[name] = Weight(name, value)
        else:
            raise tokens.unexpected("'fn'")

    def _weight_name(self) -> str:
        if len(self.tokens.peek()) < 2 or self.tokens.peek()[0] != "$":
            raise self.tokens.unexpected("a weight's name")
        return self.tokens.unquoted(self.tokens.take()[1:])

    def _open(self, graph: Graph, brace: int) -> None:
        self.blocks.append((graph, []))
        names: set[str] = set()
        for at in self.hoisted.get(brace, ()):
            name = self.named[at].name
            if name in names:
                self.tokens.at = at
                raise self.tokens.error(f"fn {name!r} is defined twice")
            names.add(name)
            self._bind(name, Const(self.named[at]))

    def _bind(self, name: str, node: Node) -> None:
        if name in syntax.RESERVED:
            raise self.tokens.error(f"{name!r} is a reserved word")
        self.bindings[name].append(node)
        self.blocks[-1][1].append(name)

    def _begin_function(self) -> Graph:
        tokens = self.tokens
        graph = self.named.get(tokens.at) or Graph()
        tokens.expect("fn")
        tokens.at += bool(graph.name)
        tokens.expect("(")
        params, _ = tokens.separated(self._param, ")")
        if len(dict(params)) < len(params):
            raise tokens.error("a parameter is defined twice")
        tokens.expect("{")
        self._open(graph, tokens.at - 1)
        for token, param in params:
            graph.params.append(param)
            self._bind(token, param)
        return graph

    def _function(self) -> Graph:
        tokens, outside = self.tokens, len(self.blocks)
        graph = self._begin_function()
        while len(self.blocks) > outside:
            tokens.skip("\n", ";")
            if tokens.at in self.named:
                self._begin_function()
            elif tokens.accept("return"):
                items, comma = [self._expression()], False
                while tokens.accept(","):
                    comma = True
                    items += [] if tokens.peek() in ("\n", ";", "}") else [self._expression()]
                self.blocks[-1][0].output = self._sequence(tuple, items) if comma else items[0]
                tokens.skip("\n", ";")
                tokens.expect("}")
                for name in self.blocks.pop()[1]:
                    self.bindings[name].pop()
            elif is_name(tokens.peek()) and tokens.peek(1) == "=":
                name = tokens.take()
                tokens.take()
                node = self._expression()
                if self.blocks[-1][0].nodes[-1:] == [node]:
                    self.blocks[-1][0].nodes[-1].name = name
                self._bind(name, node)
                if tokens.peek() not in ("\n", ";"):
                    raise tokens.unexpected("the end of the statement")
            else:
                raise tokens.unexpected("an assignment, 'fn' or 'return'")
        return graph

    def _param(self) -> tuple[str, Param]:
        token, param = self.tokens.peek(), Param(self.tokens.name())
        if self.tokens.accept(":"):
            param.type = self._type()
        return token, param

    def _type(self) -> Any:
        tokens = self.tokens
        if tokens.accept("("):
            self._descend()
            items = tuple(tokens.separated(self._type, ")")[0])
            self.depth -= 1
            return items
        if isinstance(syntax.WORDS.get(tokens.peek(), 0), Token | None):
            return syntax.WORDS[tokens.take()]
        if tokens.peek() not in syntax.DTYPE_WORDS:
            raise tokens.unexpected("a type")
        dtype = dtype_named(syntax.DTYPE_WORDS[tokens.take()])
        tokens.expect("[")
        if tokens.accept("..."):
            tokens.expect("]")
            return ArrayType(dtype, None)
        return ArrayType(dtype, tuple(tokens.separated(self._size, "]")[0]))

    def _size(self) -> int | str | None:
        tokens = self.tokens
        if is_number(tokens.peek()) and tokens.peek().isdigit() and len(tokens.peek()) < 20:
            return int(tokens.take())
        return None if tokens.accept("?") else tokens.name()

    def _descend(self) -> None:
        self.depth += 1
        if self.depth > _DEEPEST:
            raise LimitError(str(self.tokens.error(f"brackets nest more than {_DEEPEST} deep")))

    def _apply(self, name: str, *args: Node) -> Node:
        return self.blocks[-1][0].apply(Builtin(name), *args)

    def _sequence(self, kind: type, items: Sequence[Node], fold: bool = True) -> Node:
        if fold and all(map(is_literal, items)):
            return Const(kind(item.value for item in items if isinstance(item, Const)))
        return self._apply("MakeTuple" if kind is tuple else "make_list", *items)

    def _expression(self, least: int = syntax.LOOSEST) -> Node:
        tokens = self.tokens
        self._descend()
        token = tokens.peek()
        if token == "-" and (is_number(tokens.peek(1)) or tokens.peek(1) in ("inf", "nan")):
            tokens.take()
            node: Node = Const(-self._number())
        elif token in _PREFIX:
            name, level = _PREFIX[tokens.take()]
            node = self._apply(name, self._expression(level))
        else:
            node = self._postfix(self._atom())
        while True:
            symbol = tokens.peek()
            if symbol in ("not", "is") and f"{symbol} {tokens.peek(1)}" in _INFIX:
                symbol = f"{symbol} {tokens.peek(1)}"
            if symbol not in _INFIX or _INFIX[symbol][1] < least:
                break
            tokens.at += len(symbol.split())
            name, level = _INFIX[symbol]
            right = self._expression(syntax.UNARY if level == syntax.POWER else level + 1)
            node = self._apply(name, node, right)
        self.depth -= 1
        return node

    def _postfix(self, node: Node) -> Node:
        tokens = self.tokens
        while tokens.peek() in ("(", ".", "["):
            opener = tokens.take()
            if opener == "(":
                node = self._call(node)
            elif opener == ".":
                node = self._apply("getattr", node, Const(tokens.name()))
            else:
                keys, comma = tokens.separated(self._index, "]")
                key = keys[0] if keys and not comma else self._sequence(tuple, keys)
                node = self._apply("getitem", node, key)
        return node

    def _index(self) -> Node:
        tokens = self.tokens
        bounds: list[Node] = []
        while True:
            is_omitted = tokens.peek() == ":" or (bool(bounds) and tokens.peek() in (",", "]"))
            bounds.append(Const(None) if is_omitted else self._expression())
            if len(bounds) == 3 or not tokens.accept(":"):
                break
        if len(bounds) == 1:
            return bounds[0]
        return self._apply("make_slice", *bounds, *[Const(None)] * (3 - len(bounds)))

    def _call(self, callee: Node) -> Node:
        tokens = self.tokens
        positional: list[Node] = []
        keys: list[str] = []
        values: list[Node] = []

        def argument() -> None:
            if tokens.peek(1) == "=" and (is_name(tokens.peek()) or tokens.peek()[:1] == '"'):
                keys.append(tokens.take())
                tokens.take()
            (values if keys else positional).append(self._expression())
            if len(values) != len(keys):
                raise tokens.error("a positional argument follows a keyword argument")

        tokens.separated(argument, ")")
        if not keys:
            return self.blocks[-1][0].apply(callee, *positional)
        fold = keys[0][0] != '"'
        parts = [self._sequence(tuple, positional, fold)] if positional else []
        names = self._sequence(tuple, [Const(tokens.unquoted(key)) for key in keys], fold)
        parts.append(self._apply("make_dict", names, self._sequence(tuple, values, fold)))
        return self._apply("unpack_call", callee, *parts)

    def _atom(self) -> Node:
        tokens = self.tokens
        token = tokens.peek()
        if self.bindings.get(token) and tokens.peek(1) != "{":
            return self.bindings[tokens.take()][-1]
        if token == "fn":
            return Const(self._function())
        if is_name(token):
            return Const(self._named_constant())
        if is_number(token):
            return Const(self._number())
        if token.startswith('"'):
            return Const(tokens.string())
        if token.startswith("$"):
            name = self._weight_name()
            if name not in self.weights:
                raise tokens.error(f"weight {name!r} is not defined")
            return self.weights[name]
        if tokens.accept("("):
            items, comma = tokens.separated(self._expression, ")")
            return items[0] if items and not comma else self._sequence(tuple, items)
        if tokens.accept("["):
            return self._sequence(list, tokens.separated(self._expression, "]")[0])
        raise tokens.unexpected("an expression")

    def _number(self) -> int | float:
        token = self.tokens.take()
        if len(token) > 400:
            raise self.tokens.error("a number is too long")
        return int(token) if token.isdigit() else float(token)

    def _constant(self) -> Any:
        node = self._expression()
        if not isinstance(node, Const) or not is_literal(node):
            raise self.tokens.error("expected a constant")
        return node.value

    def _named_constant(self) -> Any:
        tokens = self.tokens
        word = tokens.peek()
        if word in syntax.DTYPE_WORDS and tokens.peek(1) == "[":
            return self._array()
        name = tokens.name()
        if word in syntax.WORDS:
            return syntax.WORDS[word]
        if word in syntax.DTYPE_WORDS:
            return dtype_named(syntax.DTYPE_WORDS[word])
        if word in syntax.QUALIFIERS:
            tokens.expect(".")
            return syntax.QUALIFIERS[word](tokens.name())
        if word == "float_bits":
            tokens.expect("(")
            return struct.unpack(">d", self._hexadecimal(8))[0]
        if word == "complex" and tokens.accept("["):
            parts, _ = tokens.separated(self._constant, "]")
            if [type(part) for part in parts] != [float, float]:
                raise tokens.error("a complex number is written complex[real, imaginary]")
            return complex(*parts)
        while word[0] != "`" and tokens.accept("."):
            name += "." + tokens.name()
        if tokens.accept("{"):
            return self._operator(name)
        if word[0] != "`" and word not in syntax.KEYWORDS:
            value = syntax.global_named(name)
            if tokens.peek() == "(" or type(value) is not Builtin or name in ARITY or "." in name:
                return value
        raise tokens.error(f"the name {name!r} is not defined")

    def _operator(self, name: str) -> Prim:
        tokens, attributes = self.tokens, {}

        def setting() -> bool:
            if tokens.accept("..."):
                return True
            key = tokens.name()
            tokens.expect("=")
            attributes[key] = self._constant()
            return False

        trails, _ = tokens.separated(setting, "}")
        return Prim(name, attributes, any(trails))

    def _hexadecimal(self, size: int) -> bytes:
        try:
            data = bytes.fromhex(self.tokens.string())
        except ValueError:
            data = None
        if data is None or len(data) != size:
            raise self.tokens.error(f"expected {size} bytes in hexadecimal")
        self.tokens.expect(")")
        return data

    def _array(self) -> np.ndarray[Any, Any]:
        tokens, declared = self.tokens, self._type()
        dtype, shape = declared.dtype, declared.shape
        if shape is None or len(shape) > 64 or not all(isinstance(size, int) for size in shape):
            raise tokens.error("an array needs known sizes, at most 64 of them")
        tokens.expect("(")
        if tokens.peek() == "sha256":
            raise tokens.error("this array is abbreviated; `irc show --full` prints its elements")
        if tokens.peek().startswith('"'):
            data = self._hexadecimal(math.prod(shape) * dtype.itemsize)
            items = None
        else:
            items, _ = tokens.separated(self._constant, ")")
            allowed = {"b": (bool,), "i": (int,), "u": (int,)}.get(dtypes.kind(dtype), (int, float))
            if not all(type(item) in allowed for item in items):
                raise tokens.error(f"an element is not of type {dtype}")
        try:
            with np.errstate(over="raise"):
                if items is None:
                    return np.frombuffer(data, dtype.newbyteorder("<")).reshape(shape)
                return syntax.elements_to_array(items, dtype.name).reshape(shape)
        except (ValueError, ArithmeticError, TypeError):
            raise tokens.error(f"the elements do not fit {syntax.type_text(declared)}") from None
