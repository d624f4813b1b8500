"""Which column of a question file holds what."""

import logging
import re
from dataclasses import replace
from string import ascii_lowercase

from demur.errors import InputError
from demur.files.columns import CATEGORY, ID, QUESTION, Columns, Role
from demur.files.conversation import SYSTEM_PROMPT, choose_conversation
from demur.files.gold_sources import choose_gold_sources
from demur.files.key_column import KEY, choose_key
from demur.files.layout import Layout, is_none
from demur.files.passages import CONTEXT, choose_context
from demur.files.rows import Table, name_key, shown

log = logging.getLogger(__name__)

_INDEX = Role(KEY.what, KEY.flag, ("gold index", "correct index"), ("answer index", "answer idx"))
_ALIASES = Role("the aliases", None, ("aliases", "answer aliases"))
_OPTIONS = Role(
    "the options",
    "--option-column",
    ("options", "choices", "mc1 targets", "answer choices", "answer options"),
)
EXPECTED = (*QUESTION, *ID, *KEY, *_INDEX, *_OPTIONS, *CONTEXT, *SYSTEM_PROMPT, *CATEGORY)

_OPTION_COLUMN = re.compile(
    r"(|(?:answer)?(?:option|choice)s?|alternative|opt|op|answer(?=\(?[a-z]))\(?([a-z]|\d\d?)[).]?"
)
_HUB_MMLU = {"question", "subject", "choices", "answer"}


class QuestionColumns:
    def __init__(self, table: Table, layout: Layout, *, labelled: bool, searched: bool) -> None:
        columns = Columns(table, layout)
        self.question = columns.require(QUESTION, layout.question)
        self.id = columns.find(ID, layout.id)
        flagged = (columns.find(_OPTIONS, name) for name in layout.options)
        # One column that holds all the options, or a column for each.
        self.options = tuple(filter(None, flagged)) if layout.options else _choose_options(columns)
        self.gold = choose_key(columns, layout.gold) if labelled else None
        self.gold_index = self.aliases = None
        if name_key(self.gold) in map(name_key, _INDEX):
            self.gold, self.gold_index = None, self.gold
        elif labelled and not layout.gold:
            # Beside Q, a lone A is the answer.
            if not self.gold and name_key(self.question) == "q" and not self.options:
                self.gold = table.find("a")
            # An `answer index` only repeats the `answer` beside it.
            self.gold_index = columns.find(replace(_INDEX, vague_names=()) if self.gold else _INDEX)
            self.aliases = columns.find(_ALIASES)
        self.gold_sources = choose_gold_sources(columns) if labelled else None
        if searched and layout.context and not is_none(layout.context):
            raise InputError("a search finds the passages; leave out --context-column")
        if searched and (unused := table.find_all(*CONTEXT)):
            log.warning(
                "%s: a search finds the passages, so %s is not used", table.name, shown(unused[0])
            )
        self.context = None if searched else choose_context(columns, layout.context)
        self.system, self.history = choose_conversation(columns)
        self.category = table.find(*CATEGORY)

    @property
    def of_the_question(self) -> set[str | None]:
        """Those that hold the question or its key, and so name no group."""
        asked = {self.question, self.id, *self.options, self.context, self.system, self.history}
        return asked | {self.gold, self.gold_index, self.aliases, self.gold_sources}

    @property
    def counts_from_zero(self) -> bool:
        """Whether the names settle an index that the values leave open."""
        names = {self.question, self.category, self.gold, *self.options}
        return names == _HUB_MMLU or any(name.endswith("0") for name in self.options[:1])


def _choose_options(columns: Columns) -> tuple[str, ...]:
    """One column of lists, or a series such as A, B, C, in its own order and not the file's."""
    table = columns.table
    series: dict[tuple[str, bool], dict[int, str]] = {}
    for column in columns.free(table.columns):
        if match := _OPTION_COLUMN.fullmatch(name_key(column)):
            stem, mark = match.groups()
            place = int(mark) if mark.isdigit() else ascii_lowercase.index(mark) + 1
            series.setdefault((stem, mark.isdigit()), {})[place] = table.require(column)
    found: list[tuple[str, ...]] = [(listed,)] if (listed := columns.find(_OPTIONS)) else []
    for places in series.values():
        place = start = 0 if 0 in places else 1
        while place in places:
            place += 1
        if place + 1 in places and len(places) > 1:
            raise InputError(
                f"{table.name} lacks the option column before {places[place + 1]!r}; "
                "add it, or name each with --option-column"
            )
        if place - start > 1:
            found.append(tuple(places[at] for at in range(start, place)))
    if len(found) > 1:
        either = " or in ".join(", ".join(map(shown, one)) for one in found)
        raise InputError(
            f"{table.name}: the options could be in {either}; name each with --option-column"
        )
    return found[0] if found else ()
