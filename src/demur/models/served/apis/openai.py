"""OpenAI's chat completions, and the services and servers that copy them."""

import math

from demur.keys import header_from
from demur.models.served.apis.adapter import Adapter, Bill, Draft, Json, count, text_of
from demur.models.served.faults import Fault, Problem
from demur.models.served.tokens import read_tokens

_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class OpenAIAdapter(Adapter):
    path = "/chat/completions"

    def headers(self) -> dict[str, str]:
        if self.endpoint.service.name != "openai" or not self.endpoint.may_have_key:
            return super().headers()
        account = {name: header_from(variable) for name, variable in _ACCOUNT.items()}
        return super().headers() | {name: value for name, value in account.items() if value}

    def parameters(self, settings: Json, schema: Json | None) -> Json:
        wanted = {"name": "reply", "strict": True, "schema": schema}
        form = {"response_format": {"type": "json_schema", "json_schema": wanted}} if schema else {}
        return settings | self.endpoint.service.extra_body | form

    def effort_settings(self, effort: str) -> Json:
        if self.endpoint.service.name == "openrouter":
            return {"reasoning": {"effort": effort}}
        if self.endpoint.service.name == "deepseek" and effort == "none":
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
        return Draft(
            text_of(content),
            tokens=read_tokens((choice.get("logprobs") or {}).get("content")),
            thinking=text_of(message.get("reasoning_content") or message.get("reasoning")),
            thought=hidden > 0,
            fault=_fault(choice, message),
        )

    def bill(self, document: Json) -> Bill | None:
        usage = document.get("usage") or {}
        return _bill(usage) if usage.get("prompt_tokens") is not None else None


def _bill(usage: Json) -> Bill:
    read = count(usage["prompt_tokens"])
    details = usage.get("prompt_tokens_details") or {}
    cost, fee = _dollars(usage.get("cost")), 0.0
    # With the user's own key for the upstream, OpenRouter's `cost` is only its fee.
    if usage.get("is_byok") is True:
        costs = usage.get("cost_details")
        upstream = (
            _dollars(costs.get("upstream_inference_cost")) if isinstance(costs, dict) else None
        )
        cost, fee = (None, cost or 0.0) if upstream is None else (upstream + (cost or 0.0), 0.0)
    return Bill(
        read,
        # Gemini leaves thinking out of the completion's count, and bills it.
        max(count(usage.get("completion_tokens")), count(usage.get("total_tokens")) - read),
        count(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")),
        count(details.get("cache_write_tokens")),
        cost,
        fee,
    )


def _dollars(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < math.inf else None


def _fault(choice: Json, message: Json) -> Fault | None:
    finish = text_of(choice.get("finish_reason")).lower()
    if message.get("refusal") or finish.startswith(("content_filter", "refusal")):
        return Fault(Problem.DECLINED, text_of(message.get("refusal")) or finish)
    if finish in ("length", "max_tokens", "model_length"):
        return Fault(Problem.TRUNCATED)
    if choice.get("error") or finish in ("error", "abort", "insufficient_system_resource"):
        return Fault(Problem.BROKEN, f"a reply that ended with {finish or 'an error'}")
    return None
