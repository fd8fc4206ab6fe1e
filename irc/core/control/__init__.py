"""Higher-order primitives: `cond`, `scan`, `while_loop` and calls, on flat lists of tensors.

Each traces its Python functions into closed graphs, and passes on what they capture as operands.
`protocol` says what each of them gives to the transforms and the back ends.
"""

from irc.core.control.barrier import BARRIER, barrier
from irc.core.control.call import CALL
from irc.core.control.cond import COND, FAIL, cond, merge, truth
from irc.core.control.protocol import HigherOrder
from irc.core.control.scan import SCAN, scan
from irc.core.control.while_loop import WHILE, too_many_steps, while_loop

__all__ = [
    "BARRIER",
    "CALL",
    "COND",
    "FAIL",
    "SCAN",
    "WHILE",
    "HigherOrder",
    "barrier",
    "cond",
    "merge",
    "scan",
    "too_many_steps",
    "truth",
    "while_loop",
]
