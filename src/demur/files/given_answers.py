"""Files of answers to check, each with its passages and any question, or with a chat request."""

import logging
from dataclasses import replace
from pathlib import Path

from demur.conversation.reading import AppLayout, read
from demur.conversation.turns import chat_conversation
from demur.core.question import Question
from demur.errors import InputError
from demur.files.cells import as_text, is_blank, refuse_sheet_errors, tidy
from demur.files.columns import ANSWER, CATEGORY, ID, QUESTION, Columns, Role
from demur.files.conversation import choose_conversation, read_conversation
from demur.files.groups import short_cells
from demur.files.layout import Layout
from demur.files.passages import CONTEXT, choose_context, passages_in
from demur.files.questions import Item, ItemFile
from demur.files.rows import Row, Table
from demur.files.support_labels import LABEL, SupportLabels
from demur.files.table import read_table
from demur.files.turns import read_request

log = logging.getLogger(__name__)

_GROUP = Role("the groups", None, ("group", "group id"), ("source id", "conversation id"))


class AnswerFile(ItemFile):
    def __init__(self, table: Table, layout: Layout, *, labelled: bool) -> None:
        super().__init__(table)
        columns = Columns(table, layout)
        self._answer = columns.require(ANSWER, layout.answer)
        self._id, self._category = columns.find(ID, layout.id), table.find(*CATEGORY)
        self._labels = SupportLabels(columns, layout.gold) if labelled else None
        self._app = layout.app or AppLayout()
        has_context = bool(layout.context or columns.free(CONTEXT))
        self._messages = None if has_context else table.find("messages")
        self._asked = self._context = self._system = self._history = None
        if self._messages:
            columns.taken |= {self._messages, *columns.free(QUESTION)}
        elif not has_context:
            raise table.lacks("context", "name the passages with --context-column")
        else:
            self._asked = columns.find(QUESTION, layout.question)
            self._context = choose_context(columns, layout.context)
            self._system, self._history = choose_conversation(columns)
        # The group's column stays among those that --by may name.
        self._taken = set(columns.taken)
        self._group = columns.find(_GROUP) if labelled else None
        bare = sum(not item.question.passages for item in self._checked("answers"))
        if bare == len(self) and not self._messages:
            raise InputError(f"{self.name} has no passages to check against; add some")
        if bare:
            log.warning(
                "%s: %d of %d answers have no passage, and will be declined if they claim anything",
                *(self.name, bare, len(self)),
            )

    def _item(self, row: Row, position: int) -> Item:
        cell = row.values[self._answer]
        if isinstance(cell, list | dict):
            raise InputError("the answer is not text; name its column with --answer-column")
        # Not tidied: spans count into it, and it is released as it is.
        answer = "" if is_blank(cell) else as_text(cell)
        refuse_sheet_errors(answer)
        id = tidy(row.cell(self._id)) or str(position)
        supported, spans = self._labels.of(row, answer) if self._labels else (None, None)
        return Item(
            question=replace(self._question(row), id=id, answer=answer),
            category=tidy(row.cell(self._category)) or None,
            row=row.values,
            supported=supported,
            unsupported=spans,
            group=tidy(row.cell(self._group)) or None,
            columns=short_cells(row.values, self._taken) if self._labels else {},
        )

    def _question(self, row: Row) -> Question:
        if self._messages:
            request = read_request(row.values[self._messages])
            return read(chat_conversation(request), None, self._app).question
        # Not tidied, so that a citation's offsets count into the text as the file has it.
        passages = passages_in(row, self._context, as_text)
        text, system, history = read_conversation(
            row, row.cell(self._asked), self._system, self._history
        )
        return Question(text, (), passages, None, system, history, answer="")


def read_answers(source: str | Path, layout: Layout, *, labelled: bool) -> AnswerFile:
    expected = (*ANSWER, *CONTEXT, *QUESTION, *ID, *LABEL)
    return AnswerFile(read_table(source, layout, expected=expected), layout, labelled=labelled)
