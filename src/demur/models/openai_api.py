"""OpenAI's chat completions, and the services and servers that copy them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from demur.models import faults
from demur.models.adapter import Adapter, Bill, Draft, Json, Post, count, text_of
from demur.models.base import Request
from demur.models.faults import Fault, Kind
from demur.models.tokens import read_tokens

if TYPE_CHECKING:
    import httpx2


class OpenAIAdapter(Adapter):
    def connect(self, http: httpx2.AsyncClient) -> Post:
        import httpx2
        import openai

        client = openai.AsyncOpenAI(
            api_key=self.endpoint.key or "none",
            base_url=self.endpoint.url,
            default_headers=self.endpoint.headers(),
            default_query=self.endpoint.query,
            max_retries=0,
            http_client=http,
        )
        url = f"{self.endpoint.url}/chat/completions"

        # The SDK's typed methods cost several times the CPU, and hide an error inside a 200.
        async def post(body: Json) -> httpx2.Response:
            try:
                return await client.post(url, body=body, cast_to=httpx2.Response)
            except openai.APIStatusError as error:
                return error.response
            except openai.APIConnectionError as error:
                raise error.__cause__ or error from None

        return post

    def body(self, request: Request, settings: Json) -> Json:
        return {
            "model": self.endpoint.model,
            "messages": [{"role": "user", "content": request.prompt}],
            **settings,
            **self.endpoint.service.extra_body,
        }

    def effort_settings(self, effort: str) -> Json:
        style = self.endpoint.service.effort_style
        if style == "openrouter":
            return {"reasoning": {"effort": effort}}
        if style == "deepseek" and effort == "none":
            return {"thinking": {"type": "disabled"}}
        return {"reasoning_effort": effort}

    def read(self, document: Json) -> Draft:
        choice = document["choices"][0]
        message = choice.get("message") or {}
        content = message.get("content")
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        usage = document.get("usage") or {}
        hidden = count((usage.get("completion_tokens_details") or {}).get("reasoning_tokens"))
        bill = _bill(usage) if usage.get("prompt_tokens") is not None else None
        return Draft(
            text_of(content),
            bill,
            text_of(document.get("model")),
            tokens=read_tokens((choice.get("logprobs") or {}).get("content")),
            thinking=text_of(message.get("reasoning_content") or message.get("reasoning")),
            thought=hidden > 0,
            fault=_fault(choice, message),
        )


def _bill(usage: Json) -> Bill:
    read = count(usage["prompt_tokens"])
    details = usage.get("prompt_tokens_details") or {}
    cost = usage.get("cost")
    return Bill(
        read,
        # Gemini leaves thinking out of the completion's count, and bills it.
        max(count(usage.get("completion_tokens")), count(usage.get("total_tokens")) - read),
        count(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")),
        count(details.get("cache_write_tokens")),
        float(cost) if isinstance(cost, int | float) and 0 <= cost < math.inf else None,
    )


def _fault(choice: Json, message: Json) -> Fault | None:
    finish = text_of(choice.get("finish_reason")).lower()
    if message.get("refusal") or finish.startswith(("content_filter", "refusal")):
        return faults.declined(text_of(message.get("refusal")) or finish)
    if finish in ("length", "max_tokens", "model_length"):
        return faults.truncated()
    if choice.get("error") or finish in ("error", "abort", "insufficient_system_resource"):
        return Fault(Kind.BROKEN, "failed in the middle of the reply", faults.TRY_LATER, finish)
    return None
