"""What an operator in one of MindSpore's exported models means.

In version 2.0 its settings are attributes. In 2.10 most follow the inputs, in the constructor's
order, with numbers for words and dtypes. A state token may come last.
"""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

from irc import core
from irc.errors import UnsupportedError
from irc.ir.nodes import Prim, Token
from irc.mindspore import operators_2_10
from irc.mindspore.enums import decoded
from irc.mindspore.rule_helpers import HELPERS
from irc.nn.random import Draws
from irc.ops.base import Operator, find_operator
from irc.ops.index import FAMILY_OF

# These change an input for later readers. `in_place` has rewritten those that irc can follow.
_IN_PLACE = re.compile(
    r"Assign.*|Inplace.*|Apply.*|Adam.*|SGD|IndexAdd|Scatter(Nd)?(Add|Sub|Mul|Div|Max|Min|Update)"
)
# Attributes that irc's operators lack, and the values at which they change nothing.
_NEUTRAL = {"proj_size": 0, "offset_x": 0, "base": -1, "shift": 0, "decimals": 0}


def _with_attributes(cls: type[Operator], attributes: dict[str, Any]) -> Operator:
    for key, neutral in _NEUTRAL.items():
        if key not in cls.defaults and attributes.get(key, neutral) != neutral:
            raise UnsupportedError(f"{cls.name} with {key}={attributes[key]!r}")
    if cls.name in ("Exp", "Log") and attributes.get("scale", 1) != 1:
        raise UnsupportedError(f"{cls.name} with a scale")
    if len(attributes.get("output_padding", ())) == 5:  # with the batch and channel axes
        attributes = attributes | {"output_padding": attributes["output_padding"][2:]}
    return cls.from_file({key: decoded(key, value) for key, value in attributes.items()})


def _with_trailing_settings(cls: type[Operator]) -> Callable[..., Any]:
    count = len([name for name in cls.inputs.parameters if name != "step"])
    draws = {is_seeded: Draws(is_seeded) for is_seeded in (False, True)}

    def apply(*args: Any) -> Any:
        if len(args) > count + len(cls.parameters):
            raise UnsupportedError(f"{cls.name} has {len(args)} inputs, more than irc knows of")
        settings = zip(cls.parameters, args[count:], strict=False)
        op = cls(**{key: decoded(key, value) for key, value in settings})
        if op.is_random:  # a new instance would start its draws again
            op.draws = draws[op.draws.is_seeded]
        return op(*args[:count])

    return apply


def with_keywords(function: Callable[..., Any], attributes: dict[str, Any]) -> Callable[..., Any]:
    """The function, given those of the attributes that it takes as keywords."""
    keywords = inspect.getfullargspec(function).kwonlyargs if inspect.isfunction(function) else ()
    return functools.partial(function, **{k: v for k, v in attributes.items() if k in keywords})


def pure_function(prim: Prim) -> Callable[..., Any]:
    """An operator that would change an input gives that input's new value instead."""
    name, cls = prim.name, find_operator(prim.name)
    if name == "Identity" and prim.attributes.get("stop_gradient"):
        return core.stop_gradient
    # In a model these also meet ranges, sequences of unknown length and the numbers of dtypes.
    is_untyped = name == "Cast" or FAMILY_OF.get(name) == "sequences"
    if name in operators_2_10.FUNCTIONS and (cls is None or prim.settings_trail or is_untyped):
        return with_keywords(operators_2_10.FUNCTIONS[name], prim.attributes)
    if cls is None:
        if name not in HELPERS:
            raise UnsupportedError(name)
        return HELPERS[name]
    if prim.settings_trail:
        return _with_trailing_settings(cls)
    return _with_attributes(cls, prim.attributes)


def meaning(prim: Prim) -> Callable[..., Any]:
    """The function that a table entry stands for. An UnsupportedError gives its name."""
    if _IN_PLACE.fullmatch(prim.name):
        raise UnsupportedError(f"{prim.name} (irc cannot follow this change in place)")
    function = pure_function(prim)
    return lambda *args: function(*(arg for arg in args if not isinstance(arg, Token)))
