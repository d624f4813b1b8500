"""Which column is the answer key, in a file that may also hold some system's answers."""

import logging
import re
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import product

from demur.errors import InputError
from demur.files.cells import as_texts, is_blank
from demur.files.rows import Row, Table, name_key, shown

log = logging.getLogger(__name__)

_RIGHT = (
    *("gold", "golden", "ground truth", "gt", "correct", "right", "true", "expected"),
    *("reference", "ideal", "target", "accepted", "acceptable"),
)
_THING = ("answer", "answers", "output", "outputs", "response", "responses", "label", "option")
# Beside an `answer`, these two may as well say where it came from, or whom it is for.
_KEY_OR_NOTE = ("target", "reference")
# In each list, the earliest wins.
ONLY_KEY = (
    *("gold", "gold answer", "gold answers", "golden answer", "golden answers", "gold label"),
    *("correct answer", "correct answers", "correct option", "correct choice", "right answer"),
    *("answer key", "ground truth", "expected answer", "reference answer", "best answer"),
    *("ground truths", "expected", "expected output", "ideal", "gold standard", "expected result"),
    *map(" ".join, product(_RIGHT, _THING)),
    *("gt", *_KEY_OR_NOTE),
)
MAYBE_KEY = (
    *("answer", "input answer", "answers", "answers.text", "correct", "solution", "label"),
    *("input label", "key", "targets", "references"),
)
REPLY = (
    *("answer", "prediction", "response", "model answer", "actual output", "output"),
    *("generated answer", "predicted answer", "actual answer", "model output", "model response"),
)
_ADDRESS = re.compile(r"(?:https?://|www\.|doi:)\S+|\S+\.(?:pdf|md|html?|docx?|txt)", re.I)

Fits = Callable[[Row, str], bool]


def demurs_own(table: Table, name: str) -> str | None:
    """In the output of `demur answer`, the column for this field of the decision."""
    if all(table.find_all(field, f"demur {field}") for field in ("outcome", "certified")):
        return table.find(f"demur {name}", name)
    return table.find(f"demur {name}")


def choose_key(
    table: Table, taken: Collection[str | None], fits: Fits = lambda row, column: True
) -> str | None:
    """The key's column, with a warning if another could be taken for it.

    `taken` are the columns that hold something else. `fits` says whether a cell can be its row's
    key.
    """
    no_keys = {*taken, demurs_own(table, "answer"), demurs_own(table, "label")}
    sure, unsure = (
        [column for column in table.find_all(*names) if column not in no_keys]
        for names in (ONLY_KEY, MAYBE_KEY)
    )
    replies = [column for column in table.find_all(*REPLY) if column not in taken]
    candidates = list(dict.fromkeys([*sure, *unsure, *replies]))
    if list(map(name_key, sure + unsure)) == ["answer"] and table.find_all("contexts"):
        log.warning(
            "%s: took %s as the answer key, though in a ragas file it is a system's reply; "
            "if so, add a 'ground_truth' column, and if not, pass --gold-column",
            *(table.name, shown(unsure[0])),
        )
    if len(candidates) < 2 or not (sure or unsure):
        return next(map(table.require, [*sure, *unsure]), None)
    filled = table.first_rows(candidates, lambda row, column: not is_blank(row.values[column]))
    if len(sure + unsure) > 1:
        doubtful = [column for column in sure if name_key(column) in _KEY_OR_NOTE]
        keys = table.first_rows(doubtful, partial(_holds_a_key, fits))
        sure = [column for column in sure if column in keys or column not in doubtful] or (
            [] if unsure else sure
        )
    # An empty key column is no licence to take a system's answers for the key.
    ranked = sure or unsure
    key = table.require(next((column for column in ranked if column in filled), ranked[0]))
    left = [column for column in candidates if column in filled and column != key]
    if left and key not in filled:
        raise InputError(
            f"{table.name}: the gold answer is empty in every {table.unit} of {shown(key)}; "
            f"fill it in or, if {shown(left[0])} holds the right answers, name it with "
            "--gold-column"
        )
    _warn_of_rivals(table, key, left, sure)
    return key


def _holds_a_key(fits: Fits, row: Row, column: str) -> bool:
    texts = as_texts(row.values[column])
    return not all(map(_ADDRESS.fullmatch, texts)) and fits(row, column)


def _wordings(cell: object) -> set[str]:
    parts = (part for text in as_texts(cell) for part in text.split(";"))
    return {part.strip(" .").casefold() for part in parts}


def _warn_of_rivals(table: Table, key: str, left: Sequence[str], sure: Collection[str]) -> None:
    def differs(row: Row, column: str) -> bool:
        return not _wordings(row.values[column]) <= _wordings(row.values[key])

    differing = table.first_rows([column for column in left if column in sure], differs)
    rivals = [
        f"{shown(column)} (which differs, first in {table.unit} {differing[column]})"
        if column in differing
        else shown(column)
        for column in left
        if column in differing or column not in sure
    ]
    if rivals:
        log.warning(
            "%s: took %s as the answer key, and not %s; --gold-column chooses",
            *(table.name, shown(key), " or ".join(rivals)),
        )
