"""`irc.compile`: trace a function once for each signature, and run the optimized graph."""

from irc.compiled.function import Compiled, compile
from irc.compiled.runners import BACKENDS, runner

__all__ = ["BACKENDS", "Compiled", "compile", "runner"]
