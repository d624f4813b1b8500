"""`demur grade`: adds `correct` to rows of question, gold and answer."""

import logging
import re
from collections import Counter
from collections.abc import Callable
from contextlib import aclosing
from pathlib import Path

from demur.batch.ordered import in_order
from demur.core.question import Question
from demur.errors import InputError
from demur.evaluation.grading.grader import Grader
from demur.evaluation.runs.folder import Example
from demur.files.cells import as_text, as_texts, unpack
from demur.files.columns import QUESTION
from demur.files.conversation import choose_conversation, read_conversation
from demur.files.gold import Unanswerable, references
from demur.files.key_column import ONLY_KEY, REPLY, choose_key, demurs_own
from demur.files.layout import Layout
from demur.files.nested import flattened
from demur.files.output import write_table
from demur.files.rows import Row, Table, name_key, shown
from demur.files.table import read_table
from demur.files.turns import is_chat

log = logging.getLogger(__name__)

_HEADER_NAMES = (
    *("question", "gold", "answer", "user input", "ground truth", "ground truths"),
    *("actual output", "expected output", "right answer", "ideal"),
)
_IN_SENTENCES = re.compile(r"(?:\s\S+){3}[.!?]\Z|。\Z|\n")


class AnswerSheet:
    """Checked in full before a judge is paid."""

    def __init__(self, source: str, layout: Layout, style: str | None = None) -> None:
        table = read_table(source, layout, expected=_HEADER_NAMES)
        names = [layout.question] if layout.question else QUESTION
        self.table = table = table if table.find_all(*names) else flattened(table)
        self._question = table.require(*names, remedy="name it with --question-column")
        gold = table.require(layout.gold) if layout.gold else None
        self._answer, left = _choose_answer(table, gold)
        # Here `correct` and `label` are somebody's verdicts.
        taken = {self._question, self._answer, *left, *table.find_all("correct", "label")}
        self._gold = (
            gold
            or choose_key(table, taken)
            or table.require("gold", remedy="name the column of right answers with --gold-column")
        )
        is_sure = gold or demurs_own(table, "answer") or self._gold in table.find_all(*ONLY_KEY)
        if left or not is_sure:
            log.warning(
                "%s: grading %s%s against %s; to grade another column, rename it 'demur_answer'",
                table.name,
                shown(self._answer),
                f", and not {' or '.join(map(shown, left))}," if left else "",
                shown(self._gold),
            )
        self._is_unanswerable = Unanswerable(table, self._gold)
        self._outcome = table.find("demur_outcome", "outcome")
        self.full = style == "full" if style else self._seems_full()
        self._history = choose_conversation(table, self._question, taken)[1] if self.full else None
        self.size = sum(1 for _ in map(self.example, table))

    def _seems_full(self) -> bool:
        """A report's sheet names the style. The output of `demur answer` only shows it."""
        table = self.table
        styles = {as_text(row.values[one]) for one in table.find_all("style") for row in table}
        if styles & {"full", "short"}:
            return "full" in styles
        claims = demurs_own(table, "claims")
        if not (claims and (demurs_own(table, "citations") or demurs_own(table, "sentences"))):
            return False
        # Of the gates that write sentences, only the one that cites has claims too.
        cited = (row for row in table if row.values[claims])
        answers = [answer.strip() for row in cited if (answer := self.answer(row))]
        return 2 * sum(bool(_IN_SENTENCES.search(one)) for one in answers) > len(answers)

    def example(self, row: Row) -> Example:
        try:
            asked = row.values[self._question]
            if self._history or is_chat(unpack(asked)):
                text, _, history = read_conversation(row, asked, None, self._history)
                question = Question(text, history=history)
            else:
                question = Question(as_text(asked))
            if self._is_unanswerable(row):
                return Example(question=question)
            if self.full:
                gold = references(row.values[self._gold])
                return Example(question=question, gold=gold, answerable=None if gold else True)
            gold = as_texts(row.values[self._gold])
            if not gold:
                raise InputError("the gold answer is empty; fill it in or remove the row")
            return Example(question=question, gold=gold)
        except InputError as error:
            raise InputError(f"{self.table.where(row)}: {error}") from None

    def answer(self, row: Row) -> str | None:
        """None for a decision that gave no answer, which is neither right nor wrong."""
        outcome = row.values.get(self._outcome) if self._outcome else None
        if outcome in ("abstained", "unparseable", "failed"):
            return None
        return as_text(row.values.get(self._answer))


def _choose_answer(table: Table, gold: str | None) -> tuple[str, list[str]]:
    """The column to grade, and the others that hold some system's answers."""
    if own := demurs_own(table, "answer"):
        return own, []
    replies = [column for column in table.find_all(*REPLY, "hallucinated answer") if column != gold]
    if not replies:
        raise InputError(f"{table.name} has no column of answers to grade; name it 'response'")
    has_key = gold or table.find_all(*ONLY_KEY, "input answer")
    if not has_key and len(replies) > 1 and name_key(replies[0]) == "answer":
        # Beside a `prediction` and no other key, `answer` is the key.
        del replies[0]
    return table.require(replies[0]), replies[1:]


async def grade_sheet(
    sheet: AnswerSheet, output: Path, grader: Grader, concurrency: int, advance: Callable[[], None]
) -> Counter[str]:
    async def grade(row: Row) -> tuple[Row, bool | None, str]:
        answer, example = sheet.answer(row), sheet.example(row)
        correct = None if answer is None else await grader.grade(example, answer)
        advance()
        lacking = "not graded" if grader.can_grade(example) else "with no reference to grade by"
        verdicts = {True: "right", False: "wrong", None: lacking}
        return row, correct, "not answered" if answer is None else verdicts[correct]

    # An earlier `correct` may be a person's work, so it moves aside.
    earlier = sheet.table.find("correct")
    aside = f"input_{earlier}"
    while aside in sheet.table.columns:
        aside = f"input_{aside}"
    names = {column: aside if column == earlier else column for column in sheet.table.columns}
    tally = Counter[str]()
    with write_table(output, [*names.values(), "correct"]) as write:
        async with aclosing(in_order(sheet.table, grade, concurrency)) as graded:
            async for row, correct, verdict in graded:
                write(
                    {**{names[key]: value for key, value in row.values.items()}, "correct": correct}
                )
                tally[verdict] += 1
    return tally
