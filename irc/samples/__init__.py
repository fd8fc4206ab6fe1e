"""Sample inputs of every operator, a module to a family: what `irc verify` and the tests run."""

import functools
import pkgutil
from importlib import import_module

from irc.samples.base import Case


@functools.cache
def all_samples() -> dict[str, list[Case]]:
    found: dict[str, list[Case]] = {}
    for module in pkgutil.iter_modules(__path__):
        found |= getattr(import_module(f"{__name__}.{module.name}"), "SAMPLES", {})
    return found
