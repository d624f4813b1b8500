"""Search by meaning: every passage's vector is compared with the question's."""

from collections.abc import Sequence
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from demur.documents.queries import Query
from demur.documents.store import Store
from demur.models.local.embedder import Embedder
from demur.progress import progress

# What a cosine weighs beside the search by words, whose best passage scores 1.
_WEIGHT = 2.0
_HITS = 200
_EMBEDDED_AT_ONCE = 64
# A vector belongs to a text, so an edited file keeps those of its unchanged passages.
_WITHOUT_VECTOR = """
SELECT min(id), key FROM passages WHERE key NOT IN (SELECT key FROM vectors WHERE model = ?)
GROUP BY key ORDER BY 1
"""
_VECTORS = "SELECT id, vector FROM passages JOIN vectors USING (key) WHERE model = ? ORDER BY id"


class Meaning:
    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self._loaded: tuple[NDArray[np.int64], NDArray[np.float32]] | None = None

    def update(self, store: Store) -> None:
        self._loaded, model = None, self.embedder.key
        waiting = store.database.execute(_WITHOUT_VECTOR, (model,)).fetchall()
        with progress(len(waiting), "passages embedded") as advance:
            for start in range(0, len(waiting), _EMBEDDED_AT_ONCE):
                ids, keys = zip(*waiting[start : start + _EMBEDDED_AT_ONCE], strict=True)
                vectors = self.embedder.embed([store.passage(id)[1].text for id in ids])
                for key, vector in zip(keys, vectors, strict=True):
                    row = key, model, vector.astype("<f2").tobytes()
                    store.database.execute("INSERT INTO vectors VALUES (?, ?, ?)", row)
                    advance()
                store.database.commit()

    def added_to(
        self, by_words: dict[int, float], asked: Sequence[Query], database: Connection
    ) -> dict[int, float]:
        """The best passages by both searches together, with their scores."""
        if self._loaded is None:
            rows = database.execute(_VECTORS, (self.embedder.key,)).fetchall()
            vectors = np.frombuffer(b"".join(vector for _, vector in rows), "<f2")
            ids = np.array([id for id, _ in rows])
            self._loaded = ids, vectors.astype(np.float32).reshape(len(rows), -1)
        ids, passages = self._loaded
        weights = np.array([one.by_meaning for one in asked], np.float32)
        scores = _WEIGHT * (passages @ (weights @ self.embedder.embed([one.text for one in asked])))
        scores[np.searchsorted(ids, list(by_words))] += list(by_words.values())
        return {int(ids[at]): float(scores[at]) for at in np.argsort(-scores)[:_HITS]}
