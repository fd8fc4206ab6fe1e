"""What a lower layer needs from a higher one at run time. `irc/__init__.py` fills these in."""

from collections.abc import Callable

# A gradient operator may be defined by differentiation, and rule files may call operators. So the
# reverse sweep lies below the operators, and the evaluator that runs rule files above them.
built_in_rules: Callable[[], object]

# Another producer's files name functions that they do not contain, and may evaluate lazily.
foreign_function: Callable[[str], Callable[..., object] | None]
prepare_foreign: Callable[..., None]
