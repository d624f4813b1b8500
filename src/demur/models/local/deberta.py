"""DeBERTa-v3's classifier, arranged for a CPU.

It gives the logits that transformers gives, with less work: pairs are packed end to end with no
padding, relative positions are projected once and not at every call, attention reads only the
distances that occur, and the last layer computes only the token that is classified. It reads
the weights itself, since importing transformers' networks takes longer than a check.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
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
        model = _Stored(stored, config.layer_norm_eps, linear)
        # The table of words is most of the weights, so it stays as it was stored.
        self._words = model.tensor("deberta.embeddings.word_embeddings.weight")
        self._norm = model.norm("deberta.embeddings.LayerNorm")
        table = model.tensor("deberta.encoder.rel_embeddings.weight").float()
        positions = model.norm("deberta.encoder.LayerNorm")(table)
        self._layers = side_by_side(
            lambda layer: _Layer(model, layer, positions, config.num_attention_heads),
            [f"deberta.encoder.layer.{number}" for number in range(config.num_hidden_layers)],
        )
        self._pooler = model.exact("pooler.dense")
        self._classifier = model.exact("classifier")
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
class _Stored:
    """Makes layers from the stored weights, given their names."""

    tensors: Mapping[str, Tensor]
    epsilon: float
    linear: Linear

    def tensor(self, name: str) -> Tensor:
        if name not in self.tensors:
            raise ValueError(f"it has no weights named {name}")
        return self.tensors[name]

    def _joined(self, *names: str) -> list[Tensor]:
        """The weight and bias of one layer that gives the outputs of all."""
        kinds = ("weight", "bias")
        return [torch.cat([self.tensor(f"{name}.{kind}") for name in names]) for kind in kinds]

    def norm(self, name: str) -> Callable[[Tensor], Tensor]:
        weight, bias = (one.float() for one in self._joined(name))
        return lambda states: layer_norm(states, weight.shape, weight, bias, self.epsilon)

    def exact(self, name: str) -> Callable[[Tensor], Tensor]:
        weight, bias = (one.float() for one in self._joined(name))
        return lambda states: torch.addmm(bias, states, weight.T)

    def fast(self, *names: str) -> Callable[[Tensor], Tensor]:
        return self.linear(Weights("+".join(names), *self._joined(*names)))


class _Layer:
    def __init__(self, model: _Stored, name: str, positions: Tensor, heads: int) -> None:
        query, key, value = (
            f"{name}.attention.self.{one}_proj" for one in ("query", "key", "value")
        )
        self._heads = heads
        self._scale = 1 / math.sqrt(3 * positions.shape[1] // heads)
        self._position_keys = self._by_head(model.exact(key)(positions)) * self._scale
        self._position_queries = self._by_head(model.exact(query)(positions)) * self._scale
        self._project = model.fast(query, key, value)
        self._mix = model.fast(f"{name}.attention.output.dense")
        self._mixed_norm = model.norm(f"{name}.attention.output.LayerNorm")
        self._widen = model.fast(f"{name}.intermediate.dense")
        self._narrow = model.fast(f"{name}.output.dense")
        self._norm = model.norm(f"{name}.output.LayerNorm")

    def __call__(self, states: Tensor, rows: Sequence[Tensor]) -> Tensor:
        """Each of `rows` has a line for each token of its pair whose new state is wanted."""
        lengths = [one.shape[1] for one in rows]
        projected = torch.split(self._project(states), lengths)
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


def _position_rows(longest: int, buckets: int) -> Tensor:
    """For each query and key, the row of the position table. Far distances share rows."""
    distances = torch.arange(longest)[:, None] - torch.arange(longest)
    exact, size = buckets // 2, distances.abs()
    growth = (size.clamp_min(exact) / exact).log() / torch.tensor((longest - 1) / exact).log()
    bucket = torch.where(size <= exact, size, (growth * (exact - 1)).ceil().long() + exact)
    return (distances.sign() * bucket + buckets).clamp(0, 2 * buckets - 1)
