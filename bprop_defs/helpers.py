"""What the rules of several families share."""

from irc import functional as F


def product(sizes):
    total = 1
    for size in sizes:
        total *= size
    return total


def attains(x, extreme):
    """Where x is the extreme. A NaN is, since it makes the extreme NaN."""
    return (x == extreme) | F.isnan(x)


def total_for(number, terms):
    """The sum of the terms, as the gradient of an input that holds one number."""
    return F.unbroadcast(F.reshape(F.reduce_sum(terms), F.shape(number)), number)


def is_half(x):
    return F.dtype(F.widen(x)) != F.dtype(x)


def unrounded(out, operator, *inputs):
    """The operator's results, computed again if it rounded the last one to half precision."""
    return operator(*[F.widen(x) for x in inputs]) if is_half(out[-1]) else out


def fitted(gradients, inputs):
    """Each gradient in the shape and dtype of its input."""
    return tuple(F.unbroadcast(gradient, x) for gradient, x in zip(gradients, inputs, strict=True))
