"""One forward step for many calls at once."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

from demur.models.local import attention
from demur.models.local.architectures import ropes_of
from demur.models.local.prefixes import Node, PrefixTree
from demur.models.local.writer import Writer

# With those of one more step on a CPU, they fill 4,096 slots.
_KEPT_TOKENS = 3900
_DRAFT_TOKENS = 6


class TreeRunner:
    """Continuous batching, with every prefix computed once, whichever call or stage it is from."""

    def __init__(self, network: Any) -> None:
        AttentionInterface.register(attention.NAME, attention.tree_attention)
        network.set_attn_implementation(attention.NAME)
        self._network = network
        on_cpu = network.device.type == "cpu"
        # A step is short enough to cancel soon after. Up to `free` tokens cost about as much as
        # one, because reading the weights takes longer than multiplying by them.
        self._step_tokens, self._free_tokens = (128, 10) if on_cpu else (2048, 128)
        self._forget()

    def _forget(self) -> None:
        self._tree = PrefixTree()
        self._key_values = attention.KeyValues(self._network.device)
        self._paths: dict[Writer, list[Node]] = {}

    def has_room(self, calls: Sequence[Writer], newcomer: Writer) -> bool:
        held = len({node for call in calls for node in self._paths.get(call, ())})
        unread = sum(map(self._unread, [*calls, newcomer]))
        return held + unread <= _KEPT_TOKENS or self._unread(newcomer) <= self._step_tokens // 2

    def _unread(self, call: Writer) -> int:
        node = self._tree.root
        for position, token in enumerate(call.tokens):
            if token not in node.children:
                return len(call.tokens) - position
            node = node.children[token]
        return 0

    def step(self, calls: Sequence[Writer]) -> None:
        try:
            self._step(calls)
        except Exception:
            self._forget()  # the tree now names slots that were never filled
            raise

    def _step(self, calls: Sequence[Writer]) -> None:
        self._paths = {call: self._paths.get(call, []) for call in calls}
        rows: dict[Node, None] = {}
        ready = [call for call in calls if self._read(call, rows)]
        spare = (self._free_tokens - len(rows)) // max(len(ready), 1)
        guesses = {call: self._guess(call, min(spare, _DRAFT_TOKENS), rows) for call in ready}
        paths = [path + guesses.get(call, [])[1:] for call, path in self._paths.items() if path]
        wanted = [node for nodes in guesses.values() for node in nodes]
        logprobs = dict(zip(wanted, self._forward(list(rows), paths, wanted), strict=True))
        self._tree.trim(_KEPT_TOKENS, paths)
        for call, (last, *drafted) in guesses.items():
            call.advance(logprobs[last])
            for node in drafted:
                if call.finished or call.tokens[node.position :] != [node.token]:
                    break
                self._paths[call].append(node)
                call.advance(logprobs[node])

    def _read(self, call: Writer, rows: dict[Node, None]) -> bool:
        """Put the call's unread tokens into this step, and say whether they all fitted."""
        path = self._paths[call]
        while path and call.tokens[path[-1].position : len(path)] != [path[-1].token]:
            path.pop()  # the call took back a token that it had only tried
        for token in call.tokens[len(path) :]:
            parent = path[-1] if path else self._tree.root
            node = parent.children.get(token)
            if node is None:
                if len(rows) >= self._step_tokens:
                    return False
                node = self._tree.add(parent, token)
                rows[node] = None
            path.append(node)
        return True

    def _guess(self, call: Writer, limit: int, rows: dict[Node, None]) -> list[Node]:
        """The call's last token and its likely next ones: the nodes whose prediction is needed."""
        nodes = [self._paths[call][-1]]
        for token in call.draft(limit) if limit > 0 else ():
            nodes.append(nodes[-1].children.get(token) or self._tree.add(nodes[-1], token))
        rows.update(dict.fromkeys(nodes))
        return nodes

    def _forward(self, nodes: list[Node], paths: list[list[Node]], wanted: list[Node]) -> Tensor:
        device = self._network.device
        self._key_values.plan(nodes, paths, self._tree.slot_count)
        row_of = {node: row for row, node in enumerate(nodes)}
        logits: Tensor = self._network(
            input_ids=torch.tensor([[node.token for node in nodes]], device=device),
            position_ids=torch.tensor([[node.position for node in nodes]], device=device),
            logits_to_keep=torch.tensor([row_of[node] for node in wanted] or [0], device=device),
            use_cache=False,
            key_values=self._key_values,
        ).logits
        return logits[0, : len(wanted)].float().log_softmax(-1).cpu()


class PlainRunner:
    """One call at a time through transformers' own attention, with nothing kept between calls."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self._ropes = ropes_of(network.config)
        # The logits of every token of a long prompt would take gigabytes.
        can_skip = "logits_to_keep" in inspect.signature(network.forward).parameters
        self._options = {"use_cache": True} | ({"logits_to_keep": 1} if can_skip else {})
        self._call: Writer | None = None
        self._state: dict[str, Any] = {}
        self._read: list[int] = []

    def has_room(self, calls: Sequence[Writer], newcomer: Writer) -> bool:
        return False

    def step(self, calls: Sequence[Writer]) -> None:
        (call,) = calls
        continues = self._continues(call)
        self._call = None  # a step that fails leaves the state half changed
        if continues:
            # Given several tokens at once, a state-space layer starts from nothing again.
            for position in range(len(self._read), len(call.tokens)):
                # Some networks would count from 0 again.
                where = {"position_ids": self._row([position])} if self._ropes else {}
                logits = self._forward([call.tokens[position]], **self._state, **where)
        else:
            self._state = {}
            logits = self._forward(call.tokens)
        self._read = list(call.tokens)
        call.advance(logits.float().log_softmax(-1).cpu())
        self._call = call

    def _forward(self, tokens: list[int], **inputs: Any) -> Tensor:
        output = self._network(input_ids=self._row(tokens), **self._options, **inputs)
        names = [name for name in ("cache", "past_key_values") if name in output]
        self._state = {name: output[name] for name in names[:1]}
        logits: Tensor = output.logits[0, -1]
        return logits

    def _row(self, numbers: list[int]) -> Tensor:
        return torch.tensor([numbers], device=self._network.device)

    def _continues(self, call: Writer) -> bool:
        """Whether the state holds the start of `call`, as a pass over all of it would leave it."""
        read = len(self._read)
        # Past its first length, longrope turns every position anew, the earlier ones too.
        lengths = [rope.get("original_max_position_embeddings") or 0 for rope in self._ropes]
        return (
            call is self._call
            and bool(self._state)
            and call.tokens[:-1][:read] == self._read
            and not any(read <= length < len(call.tokens) for length in lengths)
        )
