"""What leads up to a file's question: a system message, and earlier turns."""

import re
from typing import Any

from demur.errors import InputError
from demur.files.cells import tidy, unpack
from demur.files.columns import Columns, Role
from demur.files.rows import Row, name_key
from demur.files.turns import Turn, is_chat, read_turns

SYSTEM_PROMPT = ("system prompt", "system message", "system instruction", "system instructions")
_SYSTEM = Role("the system message", None, (*SYSTEM_PROMPT, "system"))
# These may hold the question itself, and the answer that it got.
_WHOLE = ("messages", "conversation", "conversations", "turns")
_HISTORY = Role(
    "the earlier turns",
    None,
    (
        *("history", "chat history", "conversation history", "dialogue history", "dialog history"),
        *("message history", "previous turns", "previous messages", *_WHOLE),
    ),
)
_LIKE_A_CONVERSATION = re.compile(
    r"^instructions?$|^sys.*(?:prompt|msg)$|^dialog(?:ue)?$|(?:chat|conv|msg|turn|user).*history$"
)
_ONE_WORD = re.compile(r"[\w.:/-]*", re.ASCII)


def read_conversation(
    row: Row, asked: Any, system: str | None = None, history: str | None = None
) -> tuple[str, str | None, tuple[Turn, ...]]:
    """The question, the system message and the earlier turns.

    `asked` is the question's text, or a chat that ends in it. The other arguments are columns.
    """
    turns = read_turns(row.cell(history))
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
    said = [tidy(row.cell(system)), *(text for role, text in turns if role == "system")]
    return (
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


def choose_conversation(columns: Columns) -> tuple[str | None, str | None]:
    """The columns of the system message and of the earlier turns."""
    # These may as well say which system answered, or give a conversation's id or length.
    names = ("system", *_HISTORY)
    columns.pass_over(names, unless=lambda cell: not _ONE_WORD.fullmatch(tidy(cell)))
    system, history = columns.find(_SYSTEM), columns.find(_HISTORY)
    columns.refuse_unused(
        _LIKE_A_CONVERSATION,
        "text for the model",
        "rename it 'system prompt' or 'history' to send it, or 'notes' to leave it out",
    )
    return system, history
