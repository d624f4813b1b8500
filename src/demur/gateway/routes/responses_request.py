"""A request to the Responses API, as the chat request that asks the same."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from demur.conversation.turns import MAX_MESSAGES
from demur.gateway.protocols.responses import input_items
from demur.gateway.routes.chat_request import (
    ChatRequest,
    Message,
    Passages,
    unsupported,
)
from demur.gateway.storage.matching import END_USER_FIELDS

# demur keeps no conversation, and no reply to be fetched later.
_STATEFUL = ("previous_response_id", "conversation", "prompt", "background")


class ResponsesRequest(BaseModel):
    """Sampling settings and `max_output_tokens` are accepted and have no effect."""

    model_config = ConfigDict(extra="allow")

    model: str = Field(description="`demur`, or a policy's name.")
    input: str | Annotated[list[dict[str, Any]], Field(fail_fast=True)] = Field(
        description="The question, or a list of messages."
    )
    instructions: str | None = None
    stream: bool | None = None
    passages: Passages = None
    group: Any = Field(None, description="Its name, under a policy with groups.")

    def as_chat(self) -> ChatRequest:
        extra = self.model_extra or {}
        if name := next((name for name in _STATEFUL if extra.get(name)), None):
            raise unsupported(name, f"send the whole conversation as input, and leave out {name}")
        match extra:
            case {"text": {"format": {"type": kind}}} if kind != "text":
                raise unsupported("text", "demur gives one answer in plain text; leave out text")
        items = input_items({"input": self.input})
        if len(items) >= MAX_MESSAGES:
            raise unsupported("input", f"send fewer than {MAX_MESSAGES:,} messages")
        messages = [Message(role="system", content=self.instructions or ""), *map(_message, items)]
        names = ("tools", "tool_choice", "top_logprobs", *END_USER_FIELDS)
        alike = {name: extra.get(name) for name in names}
        return ChatRequest(
            model=self.model, messages=messages, passages=self.passages, group=self.group, **alike
        )


def _message(item: dict[str, Any]) -> Message:
    if item.get("type", "message") != "message":
        raise unsupported("input", "demur calls no tools; send only messages")
    content = item.get("content")
    if isinstance(content, list):
        content = list(map(_part, content))
    return Message(role=str(item.get("role")), content=content)


def _part(part: object) -> object:
    match part:
        case {"type": "input_text" | "output_text", "text": text}:
            return {"type": "text", "text": text}
    return part
