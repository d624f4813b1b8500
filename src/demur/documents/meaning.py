"""Search by meaning: every passage's vector is compared with the question's."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from demur.documents.queries import Query
from demur.documents.store import Store
from demur.models.local.embedder import Embedder

# What a cosine weighs beside the search by words, whose best passage scores 1.
_WEIGHT = 2.0
_HITS = 200


class Meaning:
    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self._loaded: tuple[NDArray[np.int64], NDArray[np.float32]] | None = None

    def forget(self) -> None:
        self._loaded = None

    def added_to(
        self, by_words: dict[int, float], asked: Sequence[Query], store: Store
    ) -> dict[int, float]:
        """The best passages by both searches together, with their scores."""
        if self._loaded is None:
            if not (rows := store.vectors(self.embedder.key)):
                return by_words
            vectors = np.frombuffer(b"".join(vector for _, vector in rows), "<f2")
            ids = np.array([id for id, _ in rows])
            self._loaded = ids, vectors.astype(np.float32).reshape(len(rows), -1)
        ids, passages = self._loaded
        weights = np.array([one.by_meaning for one in asked], np.float32)
        scores = _WEIGHT * (passages @ (weights @ self.embedder.embed([one.text for one in asked])))
        scores[np.searchsorted(ids, list(by_words))] += list(by_words.values())
        return {int(ids[at]): float(scores[at]) for at in np.argsort(-scores)[:_HITS]}
