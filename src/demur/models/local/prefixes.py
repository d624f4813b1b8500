"""A tree of the token sequences computed so far, so that a shared prefix is computed once."""

from collections import OrderedDict
from dataclasses import dataclass, field


@dataclass(eq=False, slots=True)
class Node:
    """One token after its ancestors. `slot` is where attention keeps its keys and values."""

    token: int
    slot: int
    position: int
    parent: "Node | None"
    children: dict[int, "Node"] = field(default_factory=dict)


class PrefixTree:
    def __init__(self) -> None:
        self.root = Node(token=-1, slot=-1, position=-1, parent=None)
        self._by_age: OrderedDict[Node, None] = OrderedDict()
        self._free_slots: list[int] = []

    @property
    def slot_count(self) -> int:
        return len(self._by_age) + len(self._free_slots)

    def add(self, parent: Node, token: int) -> Node:
        slot = self._free_slots.pop() if self._free_slots else self.slot_count
        node = parent.children[token] = Node(token, slot, parent.position + 1, parent)
        self._by_age[node] = None
        return node

    def trim(self, capacity: int, in_use: list[list[Node]]) -> None:
        """Forget the least recently used tokens, but none on the paths that are `in_use`."""
        for path in in_use:
            # Leaf first, so that a node is always older than its parent and is forgotten before it.
            for node in reversed(path):
                self._by_age.move_to_end(node)
        kept = max(capacity, len({node for path in in_use for node in path}))
        while len(self._by_age) > kept:
            oldest, _ = self._by_age.popitem(last=False)
            if oldest.parent:
                del oldest.parent.children[oldest.token]
            self._free_slots.append(oldest.slot)
