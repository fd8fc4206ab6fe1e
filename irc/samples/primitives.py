"""Samples of the primitives that operators reach only when a size is unknown."""

from irc.samples.base import case, normal

SAMPLES = {"CoreSumTo": [case(normal(2, 3), shape=(1, 3)), case(normal(2, 3), shape=(2, 3))]}
