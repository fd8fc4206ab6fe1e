"""The tokens of the text form, with a cursor over them."""

import re
from collections.abc import Callable
from itertools import islice
from typing import TypeVar

from irc.errors import FormatError

T = TypeVar("T")

END = ""
_TOKEN = re.compile(
    r"""(?:[ \t\r\ufeff]|\#[^\n]*)*+(
        [A-Za-z_][A-Za-z0-9_]*
      | [0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?
      | \$[A-Za-z0-9_]+(?:\.[A-Za-z0-9_]+)*
      | "(?:[^"\\\n]|\\[^\n])*+"? | \$?`(?:[^`\\\n]|\\[^\n])*+`?
      | \.\.\. | \*\* | // | << | >> | [=!<>]= | [\s\S] | \Z
    )""",
    re.VERBOSE,
)
_QUOTED = re.compile(r"""(["`])((?:(?!\1)[^\\]|\\.)*+)\1""")
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4}|.)")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "`": "`"}


class Tokens:
    def __init__(self, text: str) -> None:
        self.text = text
        self.items: list[str] = [*_TOKEN.findall(text), END, END, END]
        self.at = 0

    def peek(self, ahead: int = 0) -> str:
        return self.items[self.at + ahead]

    def take(self) -> str:
        token = self.items[self.at]
        if token == END:
            raise self.error("the text ends too soon")
        self.at += 1
        return token

    def accept(self, token: str) -> bool:
        found = self.items[self.at] == token
        self.at += found
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(repr(token))

    def skip(self, *tokens: str) -> None:
        while self.items[self.at] in tokens:
            self.at += 1

    def separated(self, item: Callable[[], T], closer: str) -> tuple[list[T], bool]:
        """The items up to and including `closer`, and whether there was a comma."""
        items, comma = [], False
        self.skip("\n")
        while not self.accept(closer):
            items.append(item())
            self.skip("\n")
            if self.accept(","):
                comma = True
                self.skip("\n")
            elif self.peek() != closer:
                raise self.unexpected(f"',' or {closer!r}")
        return items, comma

    def name(self) -> str:
        """An identifier, or any text in backquotes."""
        if not is_name(self.peek()):
            raise self.unexpected("a name")
        return self.unquoted(self.take())

    def string(self) -> str:
        if not self.peek().startswith('"'):
            raise self.unexpected("a string")
        return self.unquoted(self.take())

    def unquoted(self, token: str) -> str:
        if token[0] not in '"`':
            return token
        if (match := _QUOTED.fullmatch(token)) is None:
            raise self.error("a quotation is not closed")
        return _ESCAPE.sub(self._unescape, match[2])

    def _unescape(self, match: re.Match[str]) -> str:
        if len(match[1]) > 1:
            return chr(int(match[1][1:], 16))
        if match[1] not in _ESCAPED:
            raise self.error(f"unknown escape {match[0]!r}")
        return _ESCAPED[match[1]]

    def unexpected(self, wanted: str) -> FormatError:
        found = {END: "the end of the text", "\n": "the end of the line"}
        token = self.peek()
        return self.error(f"expected {wanted}, not {found.get(token, repr(token[:40]))}")

    def error(self, cause: str) -> FormatError:
        match = next(islice(_TOKEN.finditer(self.text), self.at, None), None)
        line = self.text.count("\n", 0, match.start(1) if match else len(self.text)) + 1
        return FormatError(f"line {line}: {cause}")


def is_name(token: str) -> bool:
    return token[:1] == "`" or (token.isascii() and token.isidentifier())


def is_number(token: str) -> bool:
    return "0" <= token[:1] <= "9"
