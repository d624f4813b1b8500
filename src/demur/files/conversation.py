"""What leads up to a file's question: a system message, and earlier turns."""

import logging
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from demur.errors import InputError
from demur.files.cells import is_blank, tidy, unpack
from demur.files.rows import Row, Table, name_key, shown
from demur.files.turns import Turn, is_chat, read_turns

log = logging.getLogger(__name__)

SYSTEM = ("system prompt", "system message", "system instruction", "system instructions", "system")
# These may hold the question itself, and the answer that it got.
_WHOLE = ("messages", "conversation", "conversations", "turns")
HISTORY = (
    *("history", "chat history", "conversation history", "dialogue history", "dialog history"),
    *("message history", "previous turns", "previous messages", *_WHOLE),
)
_LIKE_A_CONVERSATION = re.compile(r"history$|^instructions?$|^sys.*(?:prompt|msg)|^dialog(?:ue)?$")
# As in a column that says which system answered.
_NAME = re.compile(r"[\w.:/-]*", re.ASCII)


class Conversation(NamedTuple):
    question: str
    system: str | None = None
    history: tuple[Turn, ...] = ()


def read_conversation(
    row: Row, asked: Any, system: str | None = None, history: str | None = None
) -> Conversation:
    """`asked` is the question's text, or a chat that ends in it. The others are columns."""
    turns = read_turns(row.values[history]) if history else []
    if is_chat(chat := unpack(asked)):
        own = read_turns(chat)
        question = own.pop(_place_of_question(own))[1]
        turns += own
    elif isinstance(asked, list | dict):
        raise InputError("the question is not text; name its column with --question-column")
    else:
        question = tidy(asked)
        if turns[-1:] == [("user", question)]:
            del turns[-1]
        elif turns[-2:-1] == [("user", question)] and name_key(history) in _WHOLE:
            del turns[-2:]
    said = [
        tidy(row.values[system]) if system else "",
        *(text for role, text in turns if role == "system"),
    ]
    return Conversation(
        question,
        "\n\n".join(dict.fromkeys(filter(None, said))) or None,
        tuple((role, text) for role, text in turns if role != "system" and text),
    )


def _place_of_question(turns: list[Turn]) -> int:
    spoken = [place for place, (role, text) in enumerate(turns) if role != "system" and text]
    if spoken and turns[spoken[-1]][0] == "user":
        return spoken[-1]
    # Some evals put the whole prompt in a system message.
    if turns[-1][0] == "assistant":
        raise InputError(
            "the messages end with the assistant's; end them with the user's question, and give "
            "a right answer a column of its own"
        )
    return len(turns) - 1


def choose_conversation(
    table: Table, question: str, taken: Collection[str | None]
) -> tuple[str | None, str | None]:
    """The columns of the system message and of the earlier turns. Warns of any that are left."""
    free = [column for column in table.columns if column not in taken]
    systems, histories, chats = (
        [column for column in table.find_all(*names) if column in free]
        # `demur answer` writes the question beside the chat that it came from.
        for names in (SYSTEM, HISTORY, ("input", "user input", "prompt", "input question"))
    )

    def is_usable(row: Row, column: str) -> bool:
        cell = row.values[column]
        if column in systems:
            is_name = name_key(column) == "system" and _NAME.fullmatch(tidy(cell))
            return not is_blank(cell) and not is_name
        try:
            if column in histories:
                return bool(read_turns(cell))
            asked = ("user", tidy(row.values[question]))
            return is_chat(unpack(cell)) and read_turns(cell)[-1] == asked
        except InputError:
            return False

    usable = table.first_rows([*systems, *histories, *chats], is_usable)
    system, history = (
        next((column for column in columns if column in usable), None)
        for columns in (systems, histories + chats)
    )
    alike = {*systems, *histories, *(c for c in free if _LIKE_A_CONVERSATION.search(name_key(c)))}
    left = [column for column in free if column in alike and column not in (system, history)]
    if unused := table.first_rows(left, lambda row, c: not is_blank(unpack(row.values[c]))):
        log.warning(
            "%s: the model is not shown %s; a system message goes under 'system prompt', and "
            "earlier turns under 'history', as a list of roles and contents",
            *(table.name, " or ".join(map(shown, unused))),
        )
    return system, history
