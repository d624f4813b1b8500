"""The routes that OpenAI's clients call."""

import json
import time
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from demur.core.decision import Decision
from demur.gateway.routes.chat_request import ChatRequest
from demur.gateway.routes.source_list import source_list
from demur.gateway.service import DecisionService


class AssistantMessage(BaseModel):
    role: Literal["assistant"] = "assistant"
    content: str = Field(
        description="The answer, with its sources after a search; or the abstention."
    )


class Choice(BaseModel):
    index: int = 0
    message: AssistantMessage
    finish_reason: Literal["stop"] = "stop"


class Tokens(BaseModel):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class ChatCompletion(BaseModel):
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[Choice]
    usage: Tokens = Field(description="Over all stages.")
    demur: Decision


class Listed(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int
    owned_by: str = "demur"


class Listing(BaseModel):
    object: Literal["list"] = "list"
    data: list[Listed]


def chat_routes(service: DecisionService) -> APIRouter:
    router = APIRouter(tags=["OpenAI-compatible"])
    started = int(time.time())

    @router.post("/v1/chat/completions", response_model=ChatCompletion)
    async def create_chat_completion(chat: ChatRequest, request: Request) -> Any:
        """Answer the last message or abstain. A stream starts only once the decision is stored."""
        gate = service.gates.named(chat.model)
        decision = await service.decide(request, gate, chat.question(gate.gate.spec.searches))
        answer = decision.answer
        content = service.abstention(gate) if answer is None else answer + source_list(decision)
        read, written = decision.usage.input_tokens, decision.usage.output_tokens
        completion = ChatCompletion(
            id=f"chatcmpl-{decision.id}",
            created=int(time.time()),
            model=chat.model,
            choices=[Choice(message=AssistantMessage(content=content))],
            usage=Tokens(
                prompt_tokens=read, completion_tokens=written, total_tokens=read + written
            ),
            demur=decision,
        )
        if not chat.stream:
            return completion
        with_usage = bool(chat.stream_options and chat.stream_options.include_usage)
        return Response(_events(completion, with_usage), media_type="text/event-stream")

    @router.get("/v1/models")
    async def list_models() -> Listing:
        """The names of the gates."""
        return Listing(data=[Listed(id=name, created=started) for name in service.gates.by_name])

    @router.get("/v1/models/{name}")
    async def get_model(name: str) -> Listed:
        service.gates.named(name)
        return Listed(id=name, created=started)

    return router


def _events(completion: ChatCompletion, with_usage: bool) -> str:
    whole = completion.model_dump(mode="json")
    (choice,), usage, decision = whole.pop("choices"), whole.pop("usage"), whole.pop("demur")
    whole["object"] = "chat.completion.chunk"
    chunks = [
        {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "demur": decision},
    ]
    if with_usage:
        chunks.append({"choices": [], "usage": usage})
    events = [*(json.dumps(whole | chunk) for chunk in chunks), "[DONE]"]
    return "".join(f"data: {event}\n\n" for event in events)
