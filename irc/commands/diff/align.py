"""Pair the nodes of two versions of a graph, in time linear in their size.

Pairs start from what is certain: the entries, and items whose whole input is the same and unique on
both sides. Each pair then proposes more, and weaker evidence is used only when stronger runs out:

1. operands with the same input, or else the same label (operator and constants);
2. users with the same label;
3. items whose label is unique among the rest;
4. operands on either side of one inserted or removed node, or else simply in the same position.

The pairing only shapes the report. `Side.fingerprint` decides whether there is a difference.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from irc.ir.nodes import Apply, Const, Graph, Module, Node, Param, Weight, constant_key
from irc.ir.order import Order

Item = Apply | Param | Graph
Operand = Item | int  # a constant or a weight is its number in the table that both sides share


class Side:
    """One version, with every constant, label and subgraph reduced to a number."""

    def __init__(self, module: Module, numbers: dict[Hashable, int]) -> None:
        self.module = module
        self.order = Order(module.entry)
        self._numbers = numbers
        self._leaves: dict[Node, int] = {}
        self.operands: dict[Operand, Sequence[Operand]] = {
            item: [
                self._operand(n)
                for n in (item.operands if isinstance(item, Apply) else [item.output])
            ]
            for item in self.order.finished
        }
        self.labels: dict[Operand, int] = {}
        self.contents: dict[Operand, int] = {}
        self.users: dict[Operand, list[tuple[int, Item]]] = defaultdict(list)

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _operand(self, node: Node) -> Operand:
        if isinstance(node, Apply | Param):
            return node
        if isinstance(node, Const) and isinstance(node.value, Graph):
            return node.value
        if node not in self._leaves:
            key = ("weight", node.name) if isinstance(node, Weight) else constant_key(node.value)
            self._leaves[node] = self._number(key)
        return self._leaves[node]

    def fingerprint(self) -> list[Any]:
        """Equal for two sides exactly when their live graphs are the same up to names."""
        order = self.order
        params = [param for graph in order.graphs for param in graph.params]
        place: dict[Operand, int] = {x: -i for i, x in enumerate([*params, *order.finished], 1)}
        return [
            (
                len(item.params) if isinstance(item, Graph) else place[order.owner[item]],
                [place.get(operand, operand) for operand in self.operands[item]],
            )
            for item in order.finished
        ]

    def index(self) -> None:
        """Fill in `labels`, `contents` and `users`, which only a real difference needs."""
        for graph in self.order.graphs:
            self.labels[graph] = self.contents[graph] = self._number(("graph", len(graph.params)))
            for position, param in enumerate(graph.params):
                key = ("param", graph is self.module.entry, position)
                self.labels[param] = self.contents[param] = self._number(key)
        for item in self.order.finished:
            operands = self.operands[item]
            if isinstance(item, Apply):
                constants = (x if isinstance(x, int) else None for x in operands[1:])
                callee = self.labels.get(operands[0], operands[0])
                self.labels[item] = self._number(("label", callee, *constants))
            contents = (self.contents.get(operand, operand) for operand in operands)
            self.contents[item] = self._number(("content", self.labels[item], *contents))
            for position, operand in enumerate(operands):
                if not isinstance(operand, int):
                    self.users[operand].append((position, item))


class Alignment:
    def __init__(self, old: Side, new: Side) -> None:
        self.old, self.new = old, new
        self.to_new: dict[Any, Any] = {}
        self.to_old: dict[Any, Any] = {}
        self._steps = (self._pair_operands, self._pair_users, self._pair_loosely)
        self._waiting: list[deque[Item]] = [deque() for _ in self._steps]
        old.index()
        new.index()
        self._pair_entries()
        self._pair_unique(old.contents, new.contents)
        self._spread(2)
        self._pair_unique(old.labels, new.labels)
        self._spread(3)

    def _spread(self, steps: int) -> None:
        while (step := next((i for i in range(steps) if self._waiting[i]), None)) is not None:
            item = self._waiting[step].popleft()
            self._steps[step](item, self.to_new[item])

    def _pair(self, old: Operand, new: Operand) -> bool:
        if isinstance(old, int) or type(old) is not type(new):
            return False
        if old in self.to_new or new in self.to_old:
            return False
        self.to_new[old], self.to_old[new] = new, old
        for queue in self._waiting:
            queue.append(old)
        if isinstance(old, Graph) and isinstance(new, Graph) and len(old.params) == len(new.params):
            for params in zip(old.params, new.params, strict=True):
                self._pair(*params)
        return True

    def _pair_entries(self) -> None:
        old, new = self.old.module.entry, self.new.module.entry
        self._pair(old, new)
        if self.new.module.is_rule:  # `out` and `dout` come last, whether or not `self` comes first
            same_start = self.old.module.takes_self == self.new.module.takes_self
            last = 2 if same_start else len(new.params)
            candidates = [*zip(old.params[::-1][:last], new.params[::-1], strict=False)]
        else:
            by_name = {param.name: param for param in new.params}
            candidates = [(p, by_name[p.name]) for p in old.params if p.name in by_name]
        for params in [*candidates, *zip(old.params, new.params, strict=False)]:
            self._pair(*params)

    def _pair_unique(self, old_keys: dict[Operand, int], new_keys: dict[Operand, int]) -> None:
        self._pair_groups(
            ((old_keys[item], item) for item in self.old.order.finished),
            ((new_keys[item], item) for item in self.new.order.finished),
            only_unique=True,
        )

    def _pair_groups(
        self,
        old: Iterable[tuple[Hashable, Operand]],
        new: Iterable[tuple[Hashable, Operand]],
        only_unique: bool,
    ) -> None:
        """Pair the items that are still single and have the same key, in order."""
        groups: dict[Hashable, tuple[dict[Operand, None], ...]] = defaultdict(lambda: ({}, {}))
        for side, (keyed, paired) in enumerate([(old, self.to_new), (new, self.to_old)]):
            for key, item in keyed:
                if item not in paired:
                    groups[key][side][item] = None
        for olds, news in groups.values():
            if not only_unique or len(olds) == len(news) == 1:
                for items in zip(olds, news, strict=False):
                    self._pair(*items)

    def _single_operands(self, old: Item, new: Item) -> bool:
        return any(_singles(self.old, old, self.to_new)) and any(
            _singles(self.new, new, self.to_old)
        )

    def _pair_operands(self, old: Item, new: Item) -> None:
        olds, news = self.old.operands.get(old, ()), self.new.operands.get(new, ())
        for old_keys, new_keys in (
            (self.old.contents, self.new.contents),
            (self.old.labels, self.new.labels),
        ):
            if not self._single_operands(old, new):
                return
            for a, b in zip(olds, news, strict=False):
                if old_keys.get(a) == new_keys.get(b):
                    self._pair(a, b)
            self._pair_groups(
                ((old_keys[a], a) for a in _singles(self.old, old, self.to_new)),
                ((new_keys[b], b) for b in _singles(self.new, new, self.to_old)),
                only_unique=False,
            )

    def _pair_users(self, old: Item, new: Item) -> None:
        self._pair_groups(
            (((at, self.old.labels[user]), user) for at, user in self.old.users.get(old, ())),
            (((at, self.new.labels[user]), user) for at, user in self.new.users.get(new, ())),
            only_unique=True,
        )

    def _pair_loosely(self, old: Item, new: Item) -> None:
        olds, news = self.old.operands.get(old, ()), self.new.operands.get(new, ())
        for a, b in zip(olds, news, strict=False):
            if isinstance(a, int) or isinstance(b, int) or a in self.to_new or b in self.to_old:
                continue
            inserted = [(a, x) for x in _singles(self.new, b, self.to_old)]
            removed = [(x, b) for x in _singles(self.old, a, self.to_new)]
            for x, y in [*inserted, *removed]:
                if self.old.labels[x] == self.new.labels[y] and self._pair(x, y):
                    break
            else:
                self._pair(a, b)

    def edits(self, new: Apply | Graph) -> list[tuple[Operand, Operand] | None]:
        """How a paired item's operands differ; None stands for another count or another owner."""
        old = self.to_old[new]
        olds, news = self.old.operands[old], self.new.operands[new]
        moved = isinstance(new, Apply) and (
            self.to_new.get(self.old.order.owner[old]) is not self.new.order.owner[new]
        )
        if moved or len(olds) != len(news):
            return [None]
        return [(a, b) for a, b in zip(olds, news, strict=True) if self.to_new.get(a, a) != b]


def _singles(side: Side, item: Item, paired: dict[Any, Any]) -> list[Item]:
    return [x for x in side.operands.get(item, ()) if not isinstance(x, int) and x not in paired]
