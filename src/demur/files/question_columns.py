"""Which column of a question file holds what."""

import logging
import re
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class QuestionColumns:
    question: str
    id: str | None
    # One column that holds all the options, or a column for each.
    options: tuple[str, ...]
    context: str | None
    system: str | None
    history: str | None
    category: str | None
    gold: str | None
    gold_index: str | None
    aliases: str | None
    gold_sources: str | None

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


def choose_columns(
    table: Table, layout: Layout, *, labelled: bool, searched: bool
) -> QuestionColumns:
    columns = Columns(table, layout)
    question, id = columns.require(QUESTION, layout.question), columns.find(ID, layout.id)
    flagged = (columns.find(_OPTIONS, name) for name in layout.options)
    options = tuple(filter(None, flagged)) if layout.options else _choose_options(columns)
    gold = index = aliases = sources = None
    if labelled:
        gold = choose_key(columns, layout.gold)
        if name_key(gold) in map(name_key, _INDEX):
            gold, index = None, gold
        elif not layout.gold:
            # Beside Q, a lone A is the answer.
            gold = gold or (table.find("a") if name_key(question) == "q" and not options else None)
            # An `answer index` only repeats the `answer` beside it.
            index = columns.find(replace(_INDEX, vague_names=()) if gold else _INDEX)
            aliases = columns.find(_ALIASES)
        sources = choose_gold_sources(columns)
    if searched and layout.context and not is_none(layout.context):
        raise InputError("a search finds the passages; leave out --context-column")
    if searched and (unused := table.find_all(*CONTEXT)):
        log.warning(
            "%s: a search finds the passages, so %s is not used", table.name, shown(unused[0])
        )
    context = None if searched else choose_context(columns, layout.context)
    system, history = choose_conversation(columns)
    category = table.find(*CATEGORY)
    return QuestionColumns(
        question, id, options, context, system, history, category, gold, index, aliases, sources
    )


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
