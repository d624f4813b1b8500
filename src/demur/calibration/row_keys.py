"""Hashes by which a try knows the rows of an earlier one. They hold no text."""

import hashlib
import heapq
from collections.abc import Iterable

import numpy as np

from demur.calibration.pool import Pool
from demur.calibration.tally import Floats

_MOST_KEPT = 5000
# Scores that change this often from row to row will not come again by chance.
_TELLING_CHANGES = 20


def keys_to_keep(pool: Pool) -> list[str]:
    own = heapq.nsmallest(_MOST_KEPT, {draw.keys[0] for draw in pool.draws if draw.keys})
    return own if pool.binding else [*own, *_of_whole(_rows(pool))]


def keys_to_seek(pool: Pool, earlier_sizes: Iterable[int]) -> set[str]:
    """Rows of bare scores may have no keys. They are known as a whole, in any order, or as the
    start or the end of this pool."""
    keys = {key for draw in pool.draws for key in draw.keys}
    if pool.binding:
        return keys
    rows = _rows(pool)
    ends = (
        end for size in earlier_sizes if size < len(rows) for end in (rows[:size], rows[-size:])
    )
    return keys | {*_of_whole(rows), *map(_of_rows, ends)}


def _rows(pool: Pool) -> Floats:
    rows = np.array([(draw.score, draw.correct) for draw in pool.draws], dtype=float)
    return np.where(np.isnan(rows), np.inf, rows)


def _of_whole(rows: Floats) -> list[str]:
    return [_of_rows(rows), _of_rows(rows[np.lexsort(rows.T[::-1])])]


def _of_rows(rows: Floats) -> str:
    """Of the scores alone where those tell enough, so that other grades do not hide the rows."""
    scores = rows[:, 0]
    is_telling = np.count_nonzero(scores[1:] != scores[:-1]) >= _TELLING_CHANGES
    return hashlib.sha256((scores if is_telling else rows).tobytes()).hexdigest()[:16]
