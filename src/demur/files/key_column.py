"""Which column is the answer key, in a file that may also hold some system's answers."""

from itertools import product

from demur.files.cells import as_texts
from demur.files.columns import Columns, Role
from demur.files.rows import Table, name_key

_RIGHT = (
    *("gold", "golden", "ground truth", "gt", "correct", "right", "true", "expected"),
    *("reference", "ideal", "target", "accepted", "acceptable"),
)
_THING = ("answer", "answers", "output", "outputs", "response", "responses", "label", "option")
KEY = Role(
    "the right answers",
    "--gold-column",
    (
        *("gold", "gold standard", "ground truth", "ground truths", "gt", "ideal", "answer key"),
        *("expected", "expected result", "correct choice", *map(" ".join, product(_RIGHT, _THING))),
    ),
    (
        *("answer", "input answer", "answers", "answers.text", "best answer", "correct", "key"),
        *("solution", "label", "input label", "target", "targets", "reference", "references"),
    ),
    lambda cell: set(map(str.casefold, as_texts(cell))),
)


def demurs_own(table: Table, name: str) -> str | None:
    """In the output of `demur answer`, the column for this field of the decision."""
    if all(table.find_all(field, f"demur {field}") for field in ("outcome", "certified")):
        return table.find(f"demur {name}", name)
    return table.find(f"demur {name}")


def choose_key(columns: Columns, given: str | None) -> str | None:
    table = columns.table
    columns.taken |= {demurs_own(table, "answer"), demurs_own(table, "label")}
    key = columns.find(KEY, given)
    # Beside `contexts`, as ragas 0.1 has it, `answer` is the system's reply.
    is_reply = name_key(key) in ("answer", "inputanswer") and table.find_all("contexts")
    return None if is_reply and not given else key
