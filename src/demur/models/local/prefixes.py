"""A tree of the token sequences computed so far, so that a shared prefix is computed once."""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass(eq=False, slots=True)
class Node:
    """One token after its ancestors. `slot` is where attention keeps its keys and values."""

    token: int
    slot: int
    position: int
    parent: "Node | None"
    children: dict[int, "Node"] = field(default_factory=dict)
    used_in_step: int = 0


class PrefixTree:
    """Keeps about `capacity` tokens, forgetting the least recently used; more if all are in use."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.root = Node(token=-1, slot=-1, position=-1, parent=None)
        self._by_age: OrderedDict[Node, None] = OrderedDict()
        self._step = 0

    def __len__(self) -> int:
        return len(self._by_age)

    def start_step(self, paths: Iterable[list[Node]]) -> None:
        """Protect `paths`, and whatever is found or added from now on, until the next step."""
        self._step += 1
        for path in paths:
            self.touch(path)

    def touch(self, path: list[Node]) -> None:
        # Leaf first, so that a node is always older than its parent and is forgotten before it.
        for node in reversed(path):
            node.used_in_step = self._step
            self._by_age.move_to_end(node)

    def find(self, parent: Node, token: int) -> Node | None:
        node = parent.children.get(token)
        if node is not None:
            self.touch([node])
        return node

    def add(self, parent: Node, token: int) -> Node:
        node = Node(token, self._free_slot(), parent.position + 1, parent, used_in_step=self._step)
        parent.children[token] = node
        self._by_age[node] = None
        return node

    def _free_slot(self) -> int:
        if len(self) >= self.capacity:
            oldest = next(iter(self._by_age))
            if oldest.used_in_step < self._step and oldest.parent is not None:
                del self._by_age[oldest], oldest.parent.children[oldest.token]
                return oldest.slot
        return len(self)
