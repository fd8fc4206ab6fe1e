"""Loops that a model spells as recursion become `while_loop`, so that they can be traced.

The graphs of a cycle must be closed, be entered at one *header*, and call each other only in tail
position. They are changed to return what should happen next, `(way, arguments, *payloads)`: way 0
is another round with those arguments, and way k leaves by exit k with its payload. The header then
loops on that, and calls the exit afterwards. Inner loops are found in the same way, in turn.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from irc.ir.nodes import Apply, Builtin, Const, Graph, Node, Param
from irc.ir.scopes import Scopes, builtin_of, graph_of, uses


def recover_loops(entry: Graph) -> None:
    """Rewrite in place. Other recursion stays, and still runs on arrays."""
    tried: set[Graph] = set()
    while True:
        scopes = Scopes(entry)
        cycles = (c for c in _cycles(scopes) if c.header not in tried)
        if (cycle := next(cycles, None)) is None:
            return
        tried.add(cycle.header)
        if cycle.is_loop(scopes):
            cycle.rewrite()


def _cycles(scopes: Scopes) -> Iterator["_Cycle"]:
    rank = {graph: k for k, graph in enumerate(scopes.graphs)}
    if all(rank[user] < rank[graph] for graph in rank for user in scopes.users[graph]):
        return  # spares most models the import
    import networkx

    calls = networkx.DiGraph((user, g) for g in scopes.graphs for user in scopes.users[g])
    for members in networkx.strongly_connected_components(calls):
        graphs = [graph for graph in scopes.graphs if graph in members]
        if len(graphs) > 1 or graphs[0] in scopes.users[graphs[0]]:
            yield _Cycle(graphs)


def _emit(graph: Graph, name: str, *args: Any) -> Apply:
    return graph.apply(Builtin(name), *args)


def _function(count: int, body: Callable[..., Node]) -> Graph:
    graph = Graph("loop", [Param() for _ in range(count)])
    graph.output = body(graph, *graph.params)
    return graph


def _choose(graph: Graph, test: Node, if_true: Callable[..., Node], if_false: Any) -> Node:
    return graph.apply(_emit(graph, "Switch", test, _function(0, if_true), _function(0, if_false)))


def _tail(graph: Graph) -> Node:
    node = graph.output
    while isinstance(node, Apply) and builtin_of(node) == "Depend":
        node = node.args[0]
    return node


def _target(function: Node) -> Graph | None:
    if isinstance(function, Apply) and builtin_of(function) == "Partial":
        return graph_of(function.args[0])
    return graph_of(function)


def _switch(call: Node) -> Apply | None:
    callee = call.callee if isinstance(call, Apply) else None
    return callee if isinstance(callee, Apply) and builtin_of(callee) == "Switch" else None


def _callees(call: Node) -> tuple[Node, ...]:
    switch = _switch(call)
    return switch.args[1:] if switch else (call.callee,) if isinstance(call, Apply) else ()


@dataclass
class _Cycle:
    graphs: list[Graph]  # the header is first
    exits: list[Graph] = field(default_factory=list)

    @property
    def header(self) -> Graph:
        return self.graphs[0]

    def is_loop(self, scopes: Scopes) -> bool:
        if any(set(scopes.users[graph]).difference(self.graphs) for graph in self.graphs[1:]):
            return False
        return all(not scopes.free[g] and self._ends_well(g, scopes) for g in self.graphs)

    def _ends_well(self, graph: Graph, scopes: Scopes) -> bool:
        """Whether the graph mentions the cycle only in its last call, and returns that as it is."""
        call = _tail(graph)
        targets = list(map(_target, _callees(call)))
        if not targets or any(target is None or scopes.free[target] for target in targets):
            return False
        mentions = sum(graph_of(node) in self.graphs for node in uses(graph))
        if mentions != sum(target in self.graphs for target in targets):
            return False
        changed = {call, _switch(call), *_callees(call)}
        for node in scopes.schedule(graph):
            if node not in changed and not changed.isdisjoint(node.operands):
                if builtin_of(node) not in ("Depend", "UpdateState", "MakeTuple"):
                    return False
                if builtin_of(node) == "MakeTuple" or node.args[0] in changed:
                    changed.add(node)
        return True

    def _outcome(self, way: int, count: int) -> Graph:
        def pack(graph: Graph, *params: Node) -> Node:
            slots: list[Node] = [_emit(graph, "unset")] * (len(self.exits) + 1)
            slots[way] = _emit(graph, "MakeTuple", *params)
            return _emit(graph, "MakeTuple", way, *slots)

        return _function(count, pack)

    def _redirected(self, graph: Graph, function: Node) -> Node:
        target = _target(function)
        if target is None or target in self.graphs[1:]:
            return function
        way = [self.header, *self.exits].index(target)
        outcome = self._outcome(way, len(target.params))
        if isinstance(function, Apply):
            return _emit(graph, "Partial", outcome, *function.args[1:])
        return Const(outcome)

    def rewrite(self) -> None:
        header, first = self.header, _tail(self.header)
        arms = [_target(arm) in self.graphs for arm in _callees(first)]
        # A header that only picks between the body and an exit gives the loop its test.
        tests = arms in ([True, False], [False, True]) and not first.operands[1:]  # type: ignore[union-attr]
        leaving = [
            _target(function)
            for graph in self.graphs[tests:]
            for function in _callees(_tail(graph))
            if _target(function) not in self.graphs
        ]
        self.exits = list(dict.fromkeys(filter(None, leaving)))
        if not (tests or self.exits):
            return
        for graph in self.graphs:
            call: Any = _tail(graph)
            if switch := _switch(call):
                kept = [tests and graph is header and not inside for inside in arms + [True]]
                test, *pair = switch.args
                pair = [f if kept[k] else self._redirected(graph, f) for k, f in enumerate(pair)]
                switch.args = (test, *pair)
            else:
                call.callee = self._redirected(graph, call.callee)
        round_ = Graph(header.name, header.params, header.nodes, header.output)
        if tests and isinstance(first, Apply) and (switch := _switch(first)):
            test, *pair = switch.args
            going = test if arms[0] else _emit(round_, "logical_not", test)
            first.callee = Const(Builtin("MakeTuple"))
            first.args = (going, *(pair if arms[0] else pair[::-1]))
        header.params, header.nodes = [Param(p.name, p.type) for p in round_.params], []
        header.output = self._loop(round_, tests)

    def _loop(self, round_: Graph, tests: bool) -> Node:
        """With `tests`, a round gives (whether to go on, the body, the exit); else its outcome."""
        header, width = self.header, len(self.exits) + 2

        def part(graph: Graph, args: Node, index: int) -> Node:
            return _emit(graph, "TupleGetItem", _emit(graph, "unpack_call", round_, args), index)

        def test(graph: Graph, way: Node, args: Node, *_: Node) -> Node:
            inside = _emit(graph, "equal", way, 0)
            if not tests:
                return inside
            return _choose(graph, inside, lambda g: part(g, args, 0), lambda _: Const(False))

        def step(graph: Graph, _: Node, args: Node, *__: Node) -> Node:
            if tests:
                return graph.apply(part(graph, args, 1))
            return _emit(graph, "unpack_call", round_, args)

        unset = [_emit(header, "unset")] * len(self.exits)
        start = _emit(header, "MakeTuple", 0, _emit(header, "MakeTuple", *header.params), *unset)
        final = _emit(header, "while_loop", _function(width, test), _function(width, step), start)
        taken, *slots = (_emit(header, "TupleGetItem", final, k) for k in range(width))

        def leave(graph: Graph, way: int) -> Node:
            if way == 0:
                return graph.apply(part(graph, slots[0], 2))
            return _emit(graph, "unpack_call", self.exits[way - 1], slots[way])

        def dispatch(graph: Graph, way: int) -> Node:
            if way == len(self.exits):
                return leave(graph, way)
            is_taken = _emit(graph, "equal", taken, way)
            return _choose(graph, is_taken, lambda g: leave(g, way), lambda g: dispatch(g, way + 1))

        return dispatch(header, 0 if tests else 1)
