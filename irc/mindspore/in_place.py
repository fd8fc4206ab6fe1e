"""A training step that updates its weights in place, as a function that returns the new weights.

MindSpore orders reads and writes with a state token. Each token stands for the values that the
weights have at that point, so a node that takes one reads those values.
"""

from collections import defaultdict
from collections.abc import Callable

from irc import core
from irc.core import Tensor
from irc.errors import UnsupportedError
from irc.ir.nodes import Apply, Builtin, Const, Graph, Host, Node, Param, Prim, Token, Weight
from irc.ir.scopes import Scopes, builtin_of, uses
from irc.mindspore import dialect
from irc.nn import optimizers

State = dict[Weight, Node]


def _descent(weight: Tensor, rate: Tensor, gradient: Tensor) -> Tensor:
    return weight - rate * gradient


def _adam_weight_decay(weight: Tensor, m: Tensor, v: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
    rate, beta1, beta2, epsilon, decay, gradient = rest[:6]
    decayed = weight - rate * decay * weight
    return optimizers.adam_step(decayed, m, v, gradient, rate, epsilon, (beta1, beta2))


def _sgd(
    *inputs: Tensor, dampening: float = 0.0, weight_decay: float = 0.0, nesterov: bool = False
) -> tuple[Tensor, ...]:
    """`is_first` is positive until a step has filled the velocity."""
    weight, gradient, rate, velocity, momentum, is_first = inputs
    gradient = gradient + weight_decay * weight
    damped = core.where(is_first > 0, gradient, momentum * velocity + (1 - dampening) * gradient)
    has_momentum = momentum > 0
    direction = gradient + momentum * damped if nesterov else damped
    return (
        weight - rate * core.where(has_momentum, direction, gradient),
        core.where(has_momentum, damped, velocity),
        core.where(has_momentum, 0, is_first),
    )


def _adagrad(
    weight: Tensor, total: Tensor, rate: Tensor, gradient: Tensor, *, update_slots: bool = True
) -> tuple[Tensor, ...]:
    total = total + gradient * gradient if update_slots else total
    return weight - rate * gradient / core.sqrt(total), total


# The positions of the inputs that each operator writes, in the order of its results.
_WRITTEN = {
    **dict.fromkeys(["Assign", "AssignAdd", "AssignSub", "IndexAdd", "ApplyGradientDescent"], (0,)),
    **{f"Scatter{kind}": (0,) for kind in "Add Sub Max Min Update NdAdd NdSub NdUpdate".split()},
    **dict.fromkeys(["ApplyMomentum", "ApplyAdagrad"], (0, 1)),
    **dict.fromkeys(["Adam", "AdamWeightDecay"], (0, 1, 2)),
    "ApplyCenteredRMSProp": (0, 1, 2, 3),
    "SGD": (0, 3, 5),
}
# Those that `irc.ops` lacks.
_FORMULAS: dict[str, Callable[..., object]] = {
    "ApplyGradientDescent": _descent,
    "AdamWeightDecay": _adam_weight_decay,
    "ApplyAdagrad": _adagrad,
    "SGD": _sgd,
}
_ONLY_ORDER = ("Depend", "UpdateState", "MakeTuple")


def _writer(node: Node) -> Prim | None:
    match node:
        case Apply(Const(Prim(name) as prim), _) if name in _WRITTEN:
            return prim
    return None


def _weight_behind(node: Node) -> Weight | None:
    """The weight that a node refers to, and does not just hold the value of."""
    while isinstance(node, Apply) and node.args and (builtin_of(node) == "Depend" or _writer(node)):
        node = node.args[0]
    return node if isinstance(node, Weight) else None


def _step_function(prim: Prim) -> Callable[..., tuple[Tensor, ...]]:
    if prim.name in _FORMULAS:
        function = dialect.with_keywords(_FORMULAS[prim.name], prim.attributes)
    else:
        function = dialect.pure_function(prim)

    def step(*args: Tensor) -> tuple[Tensor, ...]:
        results = function(*(arg for arg in args if not isinstance(arg, Token)))
        listed = results if isinstance(results, tuple) else (results,)
        olds = [args[position] for position in _WRITTEN[prim.name]]
        pairs = zip(listed, olds, strict=True)
        return tuple(core.cast(core.reshape(new, old.shape), old.dtype) for new, old in pairs)

    return step


def make_pure(entry: Graph) -> State:
    """Rewrite the entry's updates of weights, and give the last value of each updated weight.

    An update in a branch or a loop, or of anything but a weight, is left for `dialect` to refuse.
    """
    scopes = Scopes(entry)
    nodes = scopes.schedule(entry)
    if not any(map(_writer, nodes)):
        return {}
    refs = {arg: weight for node in nodes for arg in node.args if (weight := _weight_behind(arg))}
    states: dict[Node, State] = {}  # of each token
    updates: dict[Node, State] = {}
    last: State = {}
    untimed: dict[Weight, set[Node]] = defaultdict(set)  # the readers that take no token
    for graph in scopes.graphs[1:]:
        for weight in (x for x in uses(graph) if isinstance(x, Weight)):
            untimed[weight].add(Const(graph))
    finished: set[Node] = set()  # what the updates so far have waited for

    def state_of(node: Node) -> State | None:
        is_first = isinstance(node, Const | Param) and isinstance(_declared(node), Token)
        return {} if is_first else states.get(node)

    for node in nodes:
        name = builtin_of(node)
        if name in ("UpdateState", "Depend") and (before := state_of(node.args[0])) is not None:
            after = (updates.get(effect, {}) for effect in _effects(node.args[1:]))
            states[node] = before | {w: value for new in after for w, value in new.items()}
        elif name not in _ONLY_ORDER:
            state = state_of(node.args[-1]) if node.args else None
            if state is None or name == "Partial" or not _is_operator(node.callee):
                for arg in (x for x in node.args if x in refs and x not in updates):
                    untimed[refs[arg]].add(node)
                    _check_read_first(refs[arg], refs[arg] not in last)
                continue
            targets = _targets(node, refs)
            if targets:
                _add_ancestors(node, finished)
            for weight in targets:
                _check_read_first(weight, untimed[weight] <= finished)
            node.args = tuple(state.get(refs[x], refs[x]) if x in refs else x for x in node.args)
            if targets:
                updates[node] = _rewritten(entry, node, targets)
                last |= updates[node]
    return last


def _is_operator(callee: Node) -> bool:
    return isinstance(callee, Const) and not isinstance(callee.value, Graph)


def _check_read_first(weight: Weight, is_read_first: bool) -> None:
    if not is_read_first:
        raise UnsupportedError(
            f"it changes {weight.name!r} in place, and also reads it where irc cannot tell "
            "whether the change has happened"
        )


def _add_ancestors(node: Apply, found: set[Node]) -> None:
    pending = [node]
    while pending:
        fresh = [x for x in pending.pop().operands if isinstance(x, Apply) and x not in found]
        found.update(fresh)
        pending += fresh


def _declared(node: Const | Param) -> object:
    return node.value if isinstance(node, Const) else node.type


def _effects(nodes: tuple[Node, ...]) -> list[Node]:
    found = list(nodes)
    for node in found:
        if isinstance(node, Apply) and builtin_of(node) in ("MakeTuple", "Depend"):
            found += node.args
    return found


def _targets(node: Apply, refs: dict[Node, Weight]) -> list[Weight]:
    """The weights that a node writes, if it is an update that writes only weights."""
    prim = _writer(node)
    written = [node.args[k] for k in _WRITTEN[prim.name] if k < len(node.args)] if prim else []
    is_whole = prim and len(written) == len(_WRITTEN[prim.name]) and all(x in refs for x in written)
    return [refs[x] for x in written] if is_whole else []


def _rewritten(entry: Graph, node: Apply, targets: list[Weight]) -> State:
    prim = _writer(node)
    assert prim is not None
    results = entry.apply(Host(_step_function(prim)), *node.args)
    new: State = {
        w: entry.apply(Builtin("TupleGetItem"), results, k) for k, w in enumerate(targets)
    }
    if prim.name in ("Adam", "AdamWeightDecay", "ApplyAdagrad"):  # which give all that they write
        node.callee, node.args = Const(Builtin("MakeTuple")), tuple(new.values())
    else:
        node.callee, node.args = Const(Builtin("TupleGetItem")), (results, Const(0))
    return new
