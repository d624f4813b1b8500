"""What to search for, and SQLite's full-text search as demur uses it."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from demur.core.text.words import UNSPACED, is_telling, words

WORDS_TABLE = "CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(text, tokenize='porter ascii')"
_LONGEST_TEXT = 2_000
_MOST_TERMS = 48
# Fewer from an earlier turn, since each term costs time and these only tip the balance.
_MOST_EARLIER_TERMS = 24
_HITS = 200


class Query(NamedTuple):
    """A text, and what it weighs in the search by words and in the search by meaning."""

    text: str
    by_words: float = 1.0
    by_meaning: float = 1.0


def queries(question: str, history: Sequence[tuple[str, str]]) -> list[Query]:
    """Add the last exchange, to resolve words like "it". Its low weight lets the topic change."""
    last = dict(history)
    found = [
        Query(question),
        Query(last.get("user", ""), 0.4, 0.25),
        Query(last.get("assistant", ""), 0.07, 0.25),
    ]
    return [one._replace(text=one.text[:_LONGEST_TEXT]) for one in found if one.text.strip()]


def indexed(text: str) -> str:
    return " ".join([*words(text), *_pairs(text)])


def _pairs(text: str) -> list[str]:
    """FTS5 would take a whole clause of Chinese or Japanese for one word."""
    return re.findall(f"(?=({UNSPACED}{{2}}))", text)


def match(database: sqlite3.Connection, asked: Sequence[Query]) -> dict[int, float]:
    """The rows of `words` that share words with the queries. The best has a score of 1."""
    scores: dict[int, float] = defaultdict(float)
    for place, query in enumerate(asked):
        terms = list(dict.fromkeys([*_pairs(query.text), *filter(is_telling, words(query.text))]))
        if terms := terms[: _MOST_EARLIER_TERMS if place else _MOST_TERMS]:
            # In quotes, no word is an operator. `words` lets no quotation mark through.
            either = " OR ".join(f'"{term}"' for term in terms)
            found = "SELECT rowid, rank FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?"
            for row, rank in database.execute(found, (either, _HITS)):
                scores[row] -= query.by_words * rank
    best = max(scores.values(), default=0.0) or 1.0
    return {row: score / best for row, score in scores.items()}


def match_texts(texts: Sequence[str], asked: Sequence[Query]) -> dict[int, float]:
    """As `match`, by place in `texts`."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(WORDS_TABLE)
        rows = enumerate(map(indexed, texts))
        database.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", rows)
        return match(database, asked)
