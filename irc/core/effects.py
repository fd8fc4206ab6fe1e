"""What an equation does besides giving results, and so what may be done with it.

| Effect     | Computed while tracing | Merged with its twin | Dropped when unread |
|------------|------------------------|----------------------|---------------------|
| PURE       | yes                    | yes                  | yes                 |
| CHECK      | no                     | yes                  | yes                 |
| RANDOM     | no                     | no                   | yes                 |
| COLLECTIVE | no                     | no                   | no                  |
| OUTPUT     | no                     | no                   | no                  |

A check may stop the program. It waits for run time, since its branch may never be taken, and what
it guards must read its result. Control flow has the union of its regions' effects.
"""

import enum
import functools
import operator
from collections.abc import Iterable


class Effect(enum.Flag):
    PURE = 0
    CHECK = 1
    RANDOM = 2
    COLLECTIVE = 4
    PAIRED = 8  # beside COLLECTIVE: only two processes meet, and each runs code of its own
    OUTPUT = 16  # it reports a value to the user

    @property
    def is_repeatable(self) -> bool:
        """Whether running it once is as good as running it twice."""
        return self is Effect.PURE or self is Effect.CHECK

    @property
    def is_kept(self) -> bool:
        """Whether it must run, in its turn, even if nothing reads its results."""
        return self is not Effect.PURE and (Effect.COLLECTIVE in self or Effect.OUTPUT in self)


def union(effects: Iterable[Effect]) -> Effect:
    return functools.reduce(operator.or_, set(effects), Effect.PURE)
