"""Float attributes as fractions, so that sizes are computed exactly."""

import math

_LARGEST_DENOMINATOR = 10**6


def simplest_ratio(scale: float) -> tuple[int, int]:
    """The simplest fraction that the scale rounds from, so that 1.4 * 5 is 7."""
    best, previous, rest = (math.floor(scale), 1), (1, 0), scale - math.floor(scale)
    while rest > 1e-12:  # one term of the continued fraction a turn
        term = math.floor(1 / rest)
        closer = term * best[0] + previous[0], term * best[1] + previous[1]
        if closer[1] > _LARGEST_DENOMINATOR:
            break
        best, previous, rest = closer, best, 1 / rest - term
    return best
