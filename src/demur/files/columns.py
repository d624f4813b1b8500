"""Which column of a question file holds what."""

import logging
import re
from dataclasses import dataclass
from functools import partial
from string import ascii_lowercase

from demur.errors import InputError
from demur.files.cells import as_texts
from demur.files.choices import read_gold, stem_and_options
from demur.files.conversation import choose_conversation
from demur.files.gold_sources import choose_gold_sources
from demur.files.key_column import MAYBE_KEY, ONLY_KEY, choose_key
from demur.files.layout import Layout
from demur.files.passages import CONTEXT, choose_context
from demur.files.rows import Row, Table, name_key, shown

log = logging.getLogger(__name__)

# The usual names. Where a file has several, the earliest wins.
QUESTION = (
    *("question", "question text", "questions", "problem", "query", "prompt", "stem", "input"),
    *("user input", "q", "text", "messages", "user query", "user question"),
)
ID = ("id", "question id", "qid", "item id", "uid")
# An `answer index` is no surer a key than its `answer`, and the other two are.
_ONLY_KEY_INDEX = ("gold index", "correct index")
GOLD_INDEX = ("gold index", "answer index", "answer idx", "correct index")
ALIASES = ("aliases", "answer aliases")
OPTIONS = ("options", "choices", "mc1 targets", "answer choices", "answer options")
CATEGORY = ("category", "subject", "topic")
EXPECTED = (*QUESTION, *ID, *ONLY_KEY, *MAYBE_KEY, *GOLD_INDEX, *OPTIONS, *CONTEXT, *CATEGORY)

_OPTION_COLUMN = re.compile(
    r"(|(?:answer)?(?:option|choice)s?|alternative|opt|op|answer(?=\(?[a-z]))\(?([a-z]|\d\d?)[).]?"
)
_HUB_MMLU = {"question", "subject", "choices", "answer"}


@dataclass(frozen=True)
class Columns:
    question: str
    id: str | None
    # One column that holds all the options, or a column for each.
    options: tuple[str, ...]
    context: str | None
    system: str | None
    history: str | None
    category: str | None
    # SimpleQA keeps its topic in here.
    metadata: str | None
    gold: str | None = None
    gold_index: str | None = None
    aliases: str | None = None
    gold_sources: str | None = None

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


def choose_columns(table: Table, layout: Layout, *, labelled: bool, searched: bool) -> Columns:
    flagged = [layout.question, layout.id, layout.gold, layout.context, *layout.options]
    keys = {name_key(name) for name in flagged if name}

    def pick(given: str | None, flag: str, usual: tuple[str, ...]) -> str | None:
        if given:
            return table.require(given, remedy=f"give {flag} one of these")
        return table.find(*(name for name in usual if name_key(name) not in keys))

    question = pick(layout.question, "--question-column", QUESTION) or table.require(
        "question", remedy="name it with --question-column, or add a header row"
    )
    remedy = "give --option-column one of these"
    options = tuple(table.require(name, remedy=remedy) for name in layout.options)
    if not options:
        listed = pick(None, "--option-column", OPTIONS)
        options = _option_columns(table, keys | {name_key(question)})
        options = options or ((listed,) if listed else ())
    id = pick(layout.id, "--id-column", ID)
    context = pick(layout.context, "--context-column", ())
    taken = {question, id, context, *options}
    gold = index = aliases = None
    if labelled and layout.gold:
        gold = pick(layout.gold, "--gold-column", ())
        if name_key(gold) in map(name_key, GOLD_INDEX):
            gold, index = None, gold
    elif labelled:
        gold = choose_key(table, taken, partial(_fits_options, question, options))
        # Beside Q, a lone A is the answer.
        if not gold and name_key(question) == "q" and not options:
            gold = pick(None, "--gold-column", ("a",))
        surer = GOLD_INDEX[:1] if gold in table.find_all(*ONLY_KEY) else _ONLY_KEY_INDEX
        index = table.find(*(surer if gold else GOLD_INDEX))
        aliases = table.find(*ALIASES)
    sources = choose_gold_sources(table, taken | {gold}) if labelled else None
    taken |= {gold, sources}
    if searched and context:
        raise InputError("a search finds the passages; leave out --context-column")
    if searched and (unused := table.find_all(*CONTEXT)):
        log.warning(
            "%s: a search finds the passages, so %s is not used", table.name, shown(unused[0])
        )
    context = None if searched else choose_context(table, context, taken)
    system, history = choose_conversation(table, question, taken | {context})
    return Columns(
        question=question,
        id=id,
        options=options,
        context=context,
        system=system,
        history=history,
        category=table.find(*CATEGORY),
        metadata=table.find("metadata"),
        gold=gold,
        gold_index=index,
        aliases=aliases,
        gold_sources=sources,
    )


def _fits_options(question: str, columns: tuple[str, ...], row: Row, column: str) -> bool:
    """Whether a cell names one of its row's options, if the row has any."""
    try:
        _, options = stem_and_options(row.values, question, columns)
    except InputError:
        return False
    places = (place for gold in as_texts(row.values[column]) for place in read_gold(gold, options))
    return not options.texts or any(place is not None for place in places)


def _option_columns(table: Table, taken: set[str]) -> tuple[str, ...]:
    """A series such as A, B, C or choice0, choice1, in its own order and not the file's."""
    series: dict[tuple[str, bool], dict[int, str]] = {}
    for column in table.columns:
        key = name_key(column)
        if key not in taken and (match := _OPTION_COLUMN.fullmatch(key)):
            stem, mark = match.groups()
            place = int(mark) if mark.isdigit() else ascii_lowercase.index(mark) + 1
            series.setdefault((stem, mark.isdigit()), {})[place] = table.require(column)
    found = []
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
        raise InputError(
            f"{table.name} has options from {found[0][0]!r} on and from {found[1][0]!r} on; "
            "name each with --option-column"
        )
    return found[0] if found else ()
