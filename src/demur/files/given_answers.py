"""Files of answers to check, each with its passages and any question, or with a chat request."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from demur.conversation.reading import AppLayout, read
from demur.conversation.turns import chat_conversation
from demur.core.question import Question
from demur.errors import InputError
from demur.files.cells import as_text, is_blank, refuse_sheet_errors, tidy
from demur.files.columns import CATEGORY, ID, QUESTION
from demur.files.conversation import choose_conversation, read_conversation
from demur.files.groups import short_cells
from demur.files.layout import Layout
from demur.files.passages import CONTEXT, choose_context, cited_passages_in, joins_with_bars
from demur.files.problems import Problems
from demur.files.questions import Item
from demur.files.rows import Row, Table, shown
from demur.files.support_labels import SUPPORTED, SupportLabels
from demur.files.table import read_table
from demur.files.turns import read_request

log = logging.getLogger(__name__)

# The names of an app's own answer, which a bare `answer` beside them is not.
ANSWER = (
    *("response", "actual output", "generated answer", "model answer", "llm answer", "app answer"),
    *("input answer", "answer", "output", "completion", "prediction", "generation", "reply"),
    *("claim", "summary"),
)
_GROUP = ("group", "group id", "source id", "conversation id")


class AnswerFile:
    """Checked in full when it is opened. Items are made as they are iterated."""

    key_is_always_first = False

    def __init__(self, table: Table, layout: Layout, *, labelled: bool) -> None:
        self.name, self.columns, self._table = table.name, table.columns, table
        self._answer = self._choose_answer(layout.answer)
        self._asked = self._column(layout.question, "--question-column", QUESTION)
        self._id = self._column(layout.id, "--id-column", ID)
        self._group, self._category = table.find(*_GROUP), table.find(*CATEGORY)
        self._labels = SupportLabels(table, layout.gold) if labelled else None
        taken = {self._answer, self._asked, self._id}
        taken |= set(self._labels.columns if self._labels else ())
        self._app = layout.app or AppLayout()
        has_context = bool(layout.context or table.find_all("context", *CONTEXT))
        self._messages = None if has_context and self._asked else table.find("messages")
        self._context = self._system = self._history = None
        if has_context or not self._messages:
            remedy = "name the column of passages with --context-column"
            table.require(
                *([layout.context] if layout.context else ["context", *CONTEXT]), remedy=remedy
            )
            self._context = choose_context(
                table, self._column(layout.context, "", ()), taken, "nothing can be checked"
            )
        if not self._messages:
            self._system, self._history = choose_conversation(
                table, self._asked or self._answer, taken | {self._context}
            )
        self._taken = taken | {self._context, self._system, self._history, self._messages}
        self._joined_by_bars = joins_with_bars(table, self._context)
        self._length = self._check()

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Item]:
        return (self._item(row, position) for position, row in enumerate(self._table, 1))

    def _choose_answer(self, given: str | None) -> str:
        remedy = "name the column of answers with --answer-column"
        chosen = self._table.require(*([given] if given else ANSWER), remedy=remedy)
        if not given and (others := self._table.find_all(*ANSWER)[1:]):
            log.warning(
                "%s: checking the answers in %s, and not %s; --answer-column chooses",
                *(self.name, shown(chosen), " or ".join(map(shown, others))),
            )
        return chosen

    def _column(self, given: str | None, flag: str, usual: tuple[str, ...]) -> str | None:
        if given:
            return self._table.require(given, remedy=f"give {flag} one of these")
        found = (self._table.find(name) for name in usual)
        return next((column for column in found if column and column != self._answer), None)

    def _check(self) -> int:
        problems, count, bare = Problems(self._table), 0, 0
        for count, row in enumerate(self._table, 1):
            with problems.of(row, self._text(row, self._id) or str(count)):
                bare += not self._item(row, count).question.passages
        if not count:
            raise InputError(f"{self.name} has no answers; add some below its header")
        problems.refuse_any()
        if bare == count and not self._messages:
            raise InputError(f"{self.name} has no passages to check against; add some")
        if bare:
            log.warning(
                "%s: %d of %d answers have no passage, and will be declined if they claim anything",
                *(self.name, bare, count),
            )
        return count

    def _item(self, row: Row, position: int) -> Item:
        cell = row.values[self._answer]
        if isinstance(cell, list | dict):
            raise InputError("the answer is not text; name its column with --answer-column")
        # Not tidied: spans count into it, and it is released as it is.
        answer = "" if is_blank(cell) else as_text(cell)
        refuse_sheet_errors(answer)
        id = self._text(row, self._id) or str(position)
        supported, spans = self._labels.of(row, answer) if self._labels else (None, None)
        return Item(
            question=replace(self._question(row), id=id, answer=answer),
            category=self._text(row, self._category) or None,
            row=row.values,
            supported=supported,
            unsupported=spans,
            group=self._text(row, self._group) or None,
            columns=short_cells(row.values, self._taken) if self._labels else {},
        )

    def _question(self, row: Row) -> Question:
        context = row.values[self._context] if self._context else None
        passages = cited_passages_in(context, joined_by_bars=self._joined_by_bars)
        if not self._messages:
            asked = row.values[self._asked] if self._asked else ""
            text, system, history = read_conversation(row, asked, self._system, self._history)
            return Question(text, (), passages, None, system, history, answer="")
        request = read_request(row.values[self._messages])
        return read(chat_conversation(request), passages or None, self._app).question

    def _text(self, row: Row, column: str | None) -> str:
        return tidy(row.values[column]) if column else ""


def read_answers(source: str | Path, layout: Layout, *, labelled: bool) -> AnswerFile:
    expected = (
        *ANSWER,
        *CONTEXT,
        *QUESTION,
        *ID,
        *SUPPORTED,
        "messages",
        *filter(None, [layout.answer]),
    )
    return AnswerFile(read_table(source, layout, expected=expected), layout, labelled=labelled)
