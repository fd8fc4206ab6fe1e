"""The text form of the generic IR: it reads like Python and parses back to an equal graph.

    rule Softsign
    fn(x, out, dout) {
      square1 = F.square(1 + F.abs(x))
      return (dout / square1,)
    }

docs/format.md has the syntax.
"""

from irc.ir.nodes import Module
from irc.ir.text.parser import parse
from irc.ir.text.printer import Listing

__all__ = ["parse", "to_text"]


def to_text(module: Module, abbreviate: bool = False) -> str:
    """With `abbreviate`, a large array is shown as a digest, which does not parse back."""
    listing = Listing(module, abbreviate)
    listing.assign_names()
    return "".join(f"{line.indented}\n" for line in [*listing.header(), *listing.lines()])
