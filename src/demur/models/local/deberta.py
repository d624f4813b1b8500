"""DeBERTa-v3's classifier, arranged for a CPU.

It gives the logits that transformers gives, with less work: pairs are packed end to end with no
padding, relative positions are projected once and not at every call, attention reads only the
distances that occur, and the last layer computes only the token that is classified. It reads
the weights itself, since importing transformers' networks takes longer than a check.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import gelu, layer_norm, scaled_dot_product_attention

from demur.models.local.linears import Linear, Weights, side_by_side

_VERSION_3 = {
    "model_type": "deberta-v2",
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "type_vocab_size": 0,
    "hidden_act": "gelu",
    "pooler_hidden_act": "gelu",
}


def is_deberta_v3(config: Any) -> bool:
    return (
        all(getattr(config, name, None) == value for name, value in _VERSION_3.items())
        and sorted(config.pos_att_type or ()) == ["c2p", "p2c"]
        and getattr(config, "position_buckets", 0) > 0
        and getattr(config, "max_relative_positions", -1) < 1
        and not getattr(config, "conv_kernel_size", 0)
        and getattr(config, "embedding_size", config.hidden_size) == config.hidden_size
    )


class PackedDeberta:
    def __init__(self, config: Any, stored: Mapping[str, Tensor], linear: Linear) -> None:
        """`stored` holds the model's weights by name, and `linear` makes a fast layer."""
        model = _Part(stored, "", config.layer_norm_eps)
        embeddings, encoder = model / "deberta.embeddings", model / "deberta.encoder"
        # The table of words is most of the weights, so it stays as it was stored.
        self._words = (embeddings / "word_embeddings").weight
        self._norm = (embeddings / "LayerNorm").norm()
        positions = (encoder / "LayerNorm").norm()((encoder / "rel_embeddings").weight.float())
        self._layers = side_by_side(
            lambda layer: _Layer(layer, positions, config.num_attention_heads, linear),
            [encoder / f"layer.{number}" for number in range(config.num_hidden_layers)],
        )
        self._pooler = (model / "pooler.dense").exact()
        self._classifier = (model / "classifier").exact()
        self._rows = _position_rows(config.max_position_embeddings, config.position_buckets)

    def __call__(self, pairs: Sequence[Sequence[int]]) -> Tensor:
        """The logits of each pair, given as its tokens."""
        lengths = [len(pair) for pair in pairs]
        tokens = torch.tensor([token for pair in pairs for token in pair])
        states = self._norm(self._words[tokens].float())
        rows = [self._rows[:length, :length] for length in lengths]
        for layer in self._layers[:-1]:
            states = layer(states, rows)
        firsts = self._layers[-1](states, [one[:1] for one in rows])
        return self._classifier(gelu(self._pooler(firsts)))


@dataclass(frozen=True)
class _Part:
    """The stored weights whose names start with `prefix`. `part / "name"` is one within it."""

    stored: Mapping[str, Tensor]
    prefix: str
    epsilon: float

    def __truediv__(self, name: str) -> "_Part":
        return replace(self, prefix=f"{self.prefix}{name}.")

    @property
    def weight(self) -> Tensor:
        return self._tensor("weight")

    @property
    def bias(self) -> Tensor:
        return self._tensor("bias")

    def _tensor(self, name: str) -> Tensor:
        if self.prefix + name not in self.stored:
            raise ValueError(f"it has no weights named {self.prefix}{name}")
        return self.stored[self.prefix + name]

    def norm(self) -> Callable[[Tensor], Tensor]:
        weight, bias = self.weight.float(), self.bias.float()
        return lambda states: layer_norm(states, weight.shape, weight, bias, self.epsilon)

    def exact(self) -> Callable[[Tensor], Tensor]:
        weight, bias = self.weight.float(), self.bias.float()
        return lambda states: torch.addmm(bias, states, weight.T)


class _Layer:
    def __init__(self, layer: _Part, positions: Tensor, heads: int, linear: Linear) -> None:
        query, key, value = (
            layer / f"attention.self.{one}_proj" for one in ("query", "key", "value")
        )
        self._heads = heads
        self._scale = 1 / math.sqrt(3 * positions.shape[1] // heads)
        self._position_keys = self._by_head(key.exact()(positions)) * self._scale
        self._position_queries = self._by_head(query.exact()(positions)) * self._scale
        self._project = linear(_joined(query, key, value))
        self._mix = linear(_joined(layer / "attention.output.dense"))
        self._mixed_norm = (layer / "attention.output.LayerNorm").norm()
        self._widen = linear(_joined(layer / "intermediate.dense"))
        self._narrow = linear(_joined(layer / "output.dense"))
        self._norm = (layer / "output.LayerNorm").norm()

    def __call__(self, states: Tensor, rows: Sequence[Tensor]) -> Tensor:
        """Each of `rows` has a line for each token of its pair whose new state is wanted."""
        lengths = [one.shape[1] for one in rows]
        projected = self._project(states).split(lengths)
        attended = torch.cat(list(map(self._attend, projected, rows)))
        if len(attended) < len(states):
            pairs = zip(torch.split(states, lengths), rows, strict=True)
            states = torch.cat([pair[: len(wanted)] for pair, wanted in pairs])
        states = self._mixed_norm(self._mix(attended).add_(states))
        return self._norm(self._narrow(gelu(self._widen(states))).add_(states))

    def _attend(self, projected: Tensor, rows: Tensor) -> Tensor:
        queries, keys, values = map(self._by_head, projected.chunk(3, dim=1))
        queries = queries[:, : len(rows)]
        low, high = int(rows[0, -1]), int(rows[-1, 0]) + 1
        places = (rows - low).expand(self._heads, -1, -1)
        bias = (queries @ self._position_keys[:, low:high].mT).gather(2, places)
        bias += (self._position_queries[:, low:high] @ keys.mT).gather(1, places)
        attended = scaled_dot_product_attention(
            queries[None], keys[None], values[None], bias[None], scale=self._scale
        )
        return attended[0].transpose(0, 1).flatten(1)

    def _by_head(self, states: Tensor) -> Tensor:
        return states.view(len(states), self._heads, -1).transpose(0, 1)


def _joined(*parts: _Part) -> Weights:
    """One layer that gives the outputs of all."""
    return Weights(
        "+".join(part.prefix.rstrip(".") for part in parts),
        torch.cat([part.weight for part in parts]),
        torch.cat([part.bias for part in parts]),
    )


def _position_rows(longest: int, buckets: int) -> Tensor:
    """For each query and key, the row of the position table. Far distances share rows."""
    distances = torch.arange(longest)[:, None] - torch.arange(longest)
    exact, size = buckets // 2, distances.abs()
    growth = (size.clamp_min(exact) / exact).log() / torch.tensor((longest - 1) / exact).log()
    bucket = torch.where(size <= exact, size, (growth * (exact - 1)).ceil().long() + exact)
    return (distances.sign() * bucket + buckets).clamp(0, 2 * buckets - 1)
