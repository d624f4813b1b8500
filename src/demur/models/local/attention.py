"""Attention over a prefix tree: the new tokens of all calls go through the model as one row."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from demur.models.local.prefixes import Node

NAME = "demur_prefix_tree"
# Calls share one attention step until they add this many keys to those of the first call.
_GROUP_KEYS = 256


@dataclass
class _Group:
    rows: Tensor
    slots: Tensor
    visible: Tensor
    distance: Tensor


class KeyValues:
    """Each layer's keys and values by slot, and which slots each token of this step may see."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._layers: dict[nn.Module, list[Tensor]] = {}
        self.groups: list[_Group] = []
        self._written = torch.empty(0)
        self._slot_count = 0

    def plan(self, nodes: list[Node], paths: list[list[Node]], slot_count: int) -> None:
        """Prepare to compute `nodes`, each of which lies on at least one of `paths`."""
        self._slot_count = slot_count
        self._written = self._tensor([node.slot for node in nodes])
        unplaced = {node: row for row, node in enumerate(nodes)}
        self.groups = [
            group for related in _related(paths) if (group := self._group(related, unplaced))
        ]

    def _group(self, paths: list[list[Node]], unplaced: dict[Node, int]) -> _Group | None:
        keys = list(dict.fromkeys(node for path in paths for node in path))
        columns = {node: column for column, node in enumerate(keys)}
        rows, positions, on_path = [], [], []
        for path in paths:
            mine = torch.zeros(len(keys), dtype=torch.bool)
            mine[[columns[node] for node in path]] = True
            for node in path:
                if node in unplaced:
                    rows.append(unplaced.pop(node))
                    positions.append(node.position)
                    on_path.append(mine)
        if not rows:
            return None
        distance = self._tensor(positions)[:, None] - self._tensor([key.position for key in keys])
        visible = torch.stack(on_path).to(self._device) & (distance >= 0)
        return _Group(
            self._tensor(rows), self._tensor([key.slot for key in keys]), visible, distance
        )

    def _tensor(self, numbers: list[int]) -> Tensor:
        return torch.tensor(numbers, device=self._device)

    def store(self, layer: nn.Module, new: list[Tensor]) -> list[Tensor]:
        stores = self._layers.setdefault(layer, [part[:0] for part in new])
        for index, part in enumerate(new):
            held = stores[index]
            if len(held) < self._slot_count:
                stores[index] = part.new_empty(-(-self._slot_count // 1024) * 1024, *part.shape[1:])
                stores[index][: len(held)] = held
            stores[index][self._written] = part
        return stores


def tree_attention(
    layer: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _mask: Tensor | None,
    *,
    key_values: KeyValues,
    **settings: Any,
) -> tuple[Tensor, None]:
    """What transformers calls in place of its own attention."""
    keys, values = key_values.store(layer, [key[0].transpose(0, 1), value[0].transpose(0, 1)])
    window = settings.get("sliding_window")
    output = query.new_empty(1, query.shape[2], query.shape[1], value.shape[3])
    for group in key_values.groups:
        output[:, group.rows] = scaled_dot_product_attention(
            query[:, :, group.rows],
            keys.index_select(0, group.slots).transpose(0, 1)[None],
            values.index_select(0, group.slots).transpose(0, 1)[None],
            attn_mask=group.visible & (group.distance < window) if window else group.visible,
            scale=settings.get("scaling"),
            enable_gqa=query.shape[1] != key.shape[1],
        ).transpose(1, 2)
    return output, None


def _related(paths: list[list[Node]]) -> list[list[list[Node]]]:
    """Groups paths that share much, so that a shared prefix is read from memory once."""
    groups: list[list[list[Node]]] = []
    seen: set[Node] = set()
    for path in sorted(paths, key=lambda path: [node.token for node in path]):
        seen.update(path)
        if not groups or len(seen) > len(groups[-1][0]) + _GROUP_KEYS:
            groups.append([])
            seen = set(path)
        groups[-1].append(path)
    return groups
