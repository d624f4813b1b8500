"""`demur grade`: adds `correct` to rows of question, gold and answer."""

from collections import Counter
from collections.abc import Callable
from contextlib import aclosing
from pathlib import Path

from demur.batch.ordered import in_order
from demur.core.question import Question
from demur.errors import InputError
from demur.evaluation.grading.grader import Grader
from demur.evaluation.runs.folder import Example
from demur.files.cells import as_text, as_texts
from demur.files.layout import Layout
from demur.files.output import write_table
from demur.files.rows import Row
from demur.files.table import read_table

_QUESTION = ("question", "problem", "query", "prompt")
_GOLD = ("gold", "gold answer", "gold answers", "golden answer", "reference", "expected", "target")
_ANSWER = ("answer", "prediction", "response", "model answer")


class AnswerSheet:
    """Checked in full before a judge is paid."""

    def __init__(self, source: str, layout: Layout) -> None:
        self.table = table = read_table(source, layout, expected=("question", "gold", "answer"))
        self._question = table.require(*([layout.question] if layout.question else _QUESTION))
        # `demur answer` writes `demur_answer` in a table, and moves the user's to `input_answer` in
        # JSON Lines.
        self._answer = table.find("demur_answer") or table.require(*_ANSWER)
        theirs = ("answer",) if table.find("demur_answer") else ("input_answer",)
        self._gold = table.require(*([layout.gold] if layout.gold else (*_GOLD, *theirs)))
        self._outcome = table.find("demur_outcome", "outcome")
        self.size = sum(1 for _ in map(self.example, table))

    def example(self, row: Row) -> Example:
        try:
            gold = as_texts(row.values.get(self._gold))
            if not gold:
                raise InputError("the gold answer is empty; fill it in or remove the row")
            return Example(question=Question(as_text(row.values.get(self._question))), gold=gold)
        except InputError as error:
            raise InputError(f"{self.table.where(row)}: {error}") from None

    def answer(self, row: Row) -> str | None:
        """None for a decision that gave no answer, which is neither right nor wrong."""
        outcome = row.values.get(self._outcome) if self._outcome else None
        if outcome in ("abstained", "unparseable", "failed"):
            return None
        return as_text(row.values.get(self._answer))


async def grade_sheet(
    sheet: AnswerSheet, output: Path, grader: Grader, concurrency: int, advance: Callable[[], None]
) -> Counter[str]:
    async def grade(row: Row) -> tuple[Row, bool | None, str]:
        answer = sheet.answer(row)
        correct = None if answer is None else await grader.grade(sheet.example(row), answer)
        advance()
        verdicts = {True: "right", False: "wrong", None: "not graded"}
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
