"""What a request holds for the check: its sources, its question, and the app's prompt."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from demur.core.decision import FoundIn
from demur.core.question import Question
from demur.errors import InputError
from demur.gateway.guard.layouts import QUESTION_LABEL, Block, Layout, own_tags, usual_layout
from demur.gateway.guard.settings import GuardSettings
from demur.gateway.guard.templates import QUESTION, asked_in, places_of, without
from demur.gateway.guard.tool_results import passages_from
from demur.gateway.limits import MAX_GUARDED_CHARACTERS, MAX_MESSAGES, MAX_PASSAGES, check_count
from demur.gateway.protocols.base import Conversation, Json, Turn, text_of

# The tools through which pydantic-ai, smolagents and inspect_ai take a final answer.
_ANSWER_TOOLS = re.compile(r"final_(?:result|answer)\w*|submit(?:_answer)?")


@dataclass(frozen=True)
class Reading:
    # With the sources as its passages.
    question: Question
    # None if the request has no sources. With no passages, its search found nothing.
    found_in: FoundIn | None
    prompt: str
    wants_json: bool
    is_answer_tool: Callable[[str], bool]


def read(
    conversation: Conversation, given: tuple[str, ...] | None, options: GuardSettings
) -> Reading:
    """`given` is the field `passages`. Raises `InputError` if the request is too long to check."""
    check_count(conversation.turns, MAX_MESSAGES, "messages")
    if sum(len(turn.text) for turn in conversation.turns) > MAX_GUARDED_CHARACTERS:
        raise InputError(
            f"the messages are longer than {MAX_GUARDED_CHARACTERS:,} characters; shorten them"
        )
    turns = [turn for turn in conversation.turns if turn.text.strip() or turn.role == "tool"]
    last = max((at for at, turn in enumerate(turns) if turn.role == "user"), default=-1)
    if last >= 0:
        turns = [_without_question(turn, turns[last].text) for turn in turns]

    def is_answer_tool(name: str) -> bool:
        # LangChain names its answer tool after a class, and lets the model only call tools.
        is_class = conversation.needs_a_call and name[:1].isupper()
        return is_class or name in options.answer_tools or bool(_ANSWER_TOOLS.fullmatch(name))

    # Some frameworks give a final answer back as its tool's result.
    results = [t.text for t in turns if t.role == "tool" and not is_answer_tool(t.tool or "")]
    layouts = _layouts(turns, last, options.context_tags)
    if given or results:
        layouts = {at: one for at, one in layouts.items() if _is_no_instruction(one, given)}
    history, templates, text = [], [], ""
    for at, turn in enumerate(turns):
        blocks = layouts[at].blocks if at in layouts else _given_in(turn, given)
        said, template = _taken_apart(turn, blocks, _holds_question(turns, at, last), at == last)
        if template not in ("", QUESTION):
            templates.append(f"[{turn.role}]\n{template}")
        if at == last:
            text = said
        elif at < last and said:
            history.append((turn.role, said))
    found_in, passages = _sources(given, results, list(layouts.values()), turns, text)
    check_count(passages, MAX_PASSAGES, "passages")
    templates += [f"[tool]\n{_described(tool)}" for tool in conversation.tools]
    prompt = "\n\n".join(dict.fromkeys([*templates, *conversation.also_prompt]))
    return Reading(
        Question(text, passages=tuple(passages), history=tuple(history), answer=""),
        found_in,
        options.masked(text_of(prompt)),
        conversation.wants_json,
        lambda name: is_answer_tool(name) or name == conversation.forced_tool,
    )


def _described(tool: Json) -> str:
    return json.dumps(tool, sort_keys=True, ensure_ascii=False)


def _without_question(turn: Turn, question: str) -> Turn:
    """An app may end its system message with the user's question, which is no source."""
    if turn.role == "system":
        for label in reversed(list(QUESTION_LABEL.finditer(turn.text))[-1:]):
            rest = turn.text[label.end() :].lstrip()
            if rest.startswith(question.strip()):
                return turn._replace(
                    text=turn.text[: label.start()] + rest[len(question.strip()) :]
                )
    return turn


def _holds_question(turns: list[Turn], at: int, last: int) -> bool:
    """A user's message right before another may hold only sources."""
    return turns[at].role == "user" and (at == last or turns[at + 1].role != "user")


def _layouts(turns: list[Turn], last: int, tags: Sequence[str]) -> dict[int, Layout]:
    """By the turn's place. Users' messages come second, because users can type a layout too."""
    finders: list[Callable[..., Layout | None]] = [partial(own_tags, names=tags), usual_layout]
    for find in finders:
        for role in ("system", "user"):
            found = {
                at: layout
                for at, turn in enumerate(turns)
                if turn.role == role
                and (layout := find(turn.text, holds_question=_holds_question(turns, at, last)))
            }
            if found:
                return found
    return {}


def _is_no_instruction(layout: Layout, given: tuple[str, ...] | None) -> bool:
    """With the sources elsewhere, what follows dashes or a label may as well be the app's rules."""
    inside = "\n".join(passage for block in layout.blocks for passage in block.passages)
    is_tagged = layout.name in ("context_tag", "tags")
    return is_tagged or any(passage.strip() in inside for passage in given or ())


def _given_in(turn: Turn, given: tuple[str, ...] | None) -> list[Block]:
    return places_of(given, turn.text) if given and turn.role in ("system", "user") else []


def _taken_apart(
    turn: Turn, blocks: list[Block], holds_question: bool, is_last: bool
) -> tuple[str, str]:
    """What the turn adds to the conversation, and what to the prompt."""
    if turn.role == "tool":
        return "", ""
    if turn.role == "system" or (blocks and not holds_question):
        return "", without(turn.text, blocks)
    return asked_in(turn.text, blocks) if blocks or is_last else (turn.text, "")


def _sources(
    given: tuple[str, ...] | None,
    results: list[str],
    layouts: list[Layout],
    turns: list[Turn],
    question: str,
) -> tuple[FoundIn | None, list[str]]:
    if given is not None:
        return "passages", list(given)
    if results:
        found = [passage for result in results for passage in passages_from(result, question)]
        return "tool_results", list(dict.fromkeys(found))
    if layouts:
        found = [passage for one in layouts for block in one.blocks for passage in block.passages]
        return layouts[-1].name, list(dict.fromkeys(found))
    found = [turn.text for turn in turns if turn.role == "system" and turn.text.strip()]
    return ("system" if found else None), found
