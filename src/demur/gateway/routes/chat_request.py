"""From OpenAI's chat request to a question, refusing what a gate cannot honour."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from demur.conversation.turns import MAX_MESSAGES, SYSTEM_ROLES
from demur.core.question import Question
from demur.gateway.refusals import Refusal
from demur.gateway.routes.native import CitedPassage, as_passages
from demur.gateway.routes.source_list import without_source_list
from demur.gateway.storage.matching import end_user_in

# Parameters that would change what kind of reply comes back, with the values that change nothing.
_HARMLESS: dict[str, tuple[object, ...]] = {
    "n": (1,),
    "tools": ([],),
    "functions": ([],),
    "tool_choice": ("none", "auto"),
    "function_call": ("none", "auto"),
    "response_format": ({"type": "text"},),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "modalities": (["text"],),
    "audio": (),
    "web_search_options": (),
}

Passages = Annotated[
    list[str | CitedPassage] | None, Field(description="To answer from.", fail_fast=True)
]


class Message(BaseModel):
    role: str = Field(description="system, developer, user or assistant.")
    content: Any = Field(None, description="Text, or a list of text parts.")
    tool_calls: Any = Field(default=None, description="Refused.")
    function_call: Any = Field(default=None, description="Refused.")


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    """Sampling settings, `max_tokens` and `stop` are accepted and have no effect."""

    model_config = ConfigDict(extra="allow")

    model: str = Field(description="`demur`, or a policy's name.")
    messages: list[Message] = Field(min_length=1, max_length=MAX_MESSAGES, fail_fast=True)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    passages: Passages = None
    group: Any = Field(None, description="Its name, under a policy with groups.")

    @property
    def end_user(self) -> str | None:
        return end_user_in(self.model_extra or {})

    def question(self, for_a_search: bool) -> Question:
        for name, harmless in _HARMLESS.items():
            if (self.model_extra or {}).get(name) not in (None, *harmless):
                raise unsupported(name, f"demur gives one answer in plain text; leave out {name}")
        said = [
            (message.role, _text(message, f"messages.{place}"))
            for place, message in enumerate(self.messages)
        ]
        system = "\n\n".join(text for role, text in said if role in SYSTEM_ROLES and text.strip())
        turns = [(role, text) for role, text in said if role not in SYSTEM_ROLES]
        if not turns or turns[-1][0] != "user":
            raise unsupported("messages", "there is no question; end with the user's message")
        history = tuple((role, text) for role, text in turns[:-1] if text or role != "assistant")
        if for_a_search:
            history = tuple(
                (role, without_source_list(text) if role == "assistant" else text)
                for role, text in history
            )
        passages = as_passages(self.passages or [])
        return Question(
            turns[-1][1],
            passages=passages,
            system=system or None,
            history=history,
            needs_passages=self.passages == [],
        )


def _text(message: Message, where: str) -> str:
    if message.role in ("tool", "function") or message.tool_calls or message.function_call:
        raise unsupported(where, "demur calls no tools; leave out tool calls and their results")
    if message.role not in (*SYSTEM_ROLES, "user", "assistant"):
        raise unsupported(where, "a role must be system, developer, user or assistant")
    # An assistant turn that only thought, refused or was interrupted has no content.
    content = [] if message.content is None and message.role == "assistant" else message.content
    parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
    texts = []
    for part in parts:
        match part:
            case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
                texts.append(text)
            case _:
                raise unsupported(
                    f"{where}.content",
                    "demur reads text only, no images, audio or files; send text",
                )
    return "\n".join(texts)


def unsupported(param: str, message: str) -> Refusal:
    return Refusal(400, "unsupported_value", message, param=param)
