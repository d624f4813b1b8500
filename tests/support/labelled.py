"""Thirteen labelled questions, each with what the search finds and what the model writes."""

import json
from typing import NamedTuple

from demur import Named, Passage
from tests.support.citing import is_on_relevance, is_writing, scripted, shown
from tests.support.judging import judge, write_rows

REFUNDS = Passage("Refunds take five days.", source="terms/refunds.md")
POOL = Passage("The pool opens at seven.", source="pool.txt")
TEAM = Passage("The plan has ten seats.", source="team.txt")
DECLINES = "I don't know."


class Case(NamedTuple):
    found: list[Passage]
    draft: str
    gold: str | None = "five days"


CASES = {
    "right": Case([REFUNDS], "five days"),
    "third": Case([POOL, TEAM, REFUNDS], "five days"),
    "fourth": Case([POOL, TEAM, Passage("Towels are free."), REFUNDS], "five days"),
    "empty": Case([], DECLINES),
    "missed": Case([POOL], "The pool opens"),
    "declined": Case([REFUNDS], DECLINES),
    "invented": Case([REFUNDS], "nine weeks"),
    "confused": Case([POOL, REFUNDS], "The pool opens"),
    "remembered": Case([REFUNDS], "Paris", "Paris"),
    "irrelevant": Case([REFUNDS], "five days"),
    "refused": Case([POOL], DECLINES, None),
    "caught": Case([POOL], "<b>nine weeks</b>", None),
    "released": Case([POOL], "The pool opens", None),
}


def _case(question):
    return CASES[question.split()[-1].rstrip("?")]


def model(prompt, body=None):
    if is_writing(prompt):
        return f"Answer: {_case(shown(prompt)[1]).draft}"
    if is_on_relevance(prompt):
        return json.dumps({"relevance": 10 if "case irrelevant?" in prompt else 90})
    return judge(prompt)


def search(question):
    return _case(question).found


def gate(search=search, **settings):
    return scripted(Named("clerk", model), retriever=Named("shelf", search), **settings)


def write_cases(path, *, without=(), page="refunds.md", asked="What about case"):
    rows = (
        {"id": name, "question": f"{asked} {name}?", "should_abstain": case.gold is None}
        | {"gold": case.gold, "gold_source": page}
        for name, case in CASES.items()
    )
    return write_rows(path, ({k: v for k, v in row.items() if k not in without} for row in rows))


def run_cases(folder, style="short", **file):
    """The run's folder."""
    folder.mkdir(exist_ok=True)
    with gate(style=style) as demur:
        return demur.evaluate(write_cases(folder / "cases.jsonl", **file), folder / "run").run
