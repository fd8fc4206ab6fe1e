"""Structural simplification of the generic IR.

The IR is untyped, so there is no algebra here: `x + 0` may be an error, and `+` may join tuples.
No pass moves a node out of its branch, where it might fail. Each changes the module in place, in
linear time, and says whether it did. All but `dce` rely on nodes being listed in running order,
which `dce` establishes and the others keep.
"""

from collections.abc import Callable

from irc.ir.nodes import Module
from irc.passes.cleanup import canonicalize, cse, dce, gather_effects
from irc.passes.inline import inline
from irc.passes.rewrites import simplify

PASSES: dict[str, Callable[[Module], bool]] = {
    "inline": inline,
    "simplify": simplify,
    "dce": dce,
    "effects": gather_effects,
    "cse": cse,
}

_MOST_ROUNDS = 100  # a handful suffice; self-application, as in `f(f)`, would unfold for ever


def optimize(module: Module, watch: Callable[[str, Module], None] | None = None) -> Module:
    """Run the passes to a fixed point. `watch` sees the input, and the module after each pass."""

    def run(name: str, step: Callable[[Module], bool]) -> bool:
        changed = step(module)
        if watch:
            watch(name, module)
        return changed

    if watch:
        watch("input", module)
    run("dce", dce)
    idle = 0
    for name in list(PASSES) * _MOST_ROUNDS:
        idle = 0 if run(name, PASSES[name]) else idle + 1
        if idle == len(PASSES):
            break
    run("canonicalize", canonicalize)
    return module


def tidy(module: Module) -> Module:
    """One round of the passes that pay most, for small definitions. Dead nodes stay listed."""
    for step in (inline, simplify):
        step(module)
    return module
