"""Anthropic's messages API."""

from demur.core.schema import without_limits
from demur.models.served import faults
from demur.models.served.apis.adapter import Adapter, Bill, Draft, Json, count, text_of
from demur.models.served.faults import Fault

_API_VERSION = "2026-10-21"


class AnthropicAdapter(Adapter):
    path = "/v1/messages"

    def headers(self) -> dict[str, str]:
        return super().headers() | {"anthropic-version": _API_VERSION}

    def body(self, prompt: str, settings: Json) -> Json:
        messages = [{"role": "user", "content": prompt}]
        return {"model": self.endpoint.model, "messages": messages, **settings}

    def with_schema(self, body: Json, schema: Json) -> Json:
        # Anthropic refuses a schema that limits a list's length.
        wanted = {"format": {"type": "json_schema", "schema": without_limits(schema)}}
        return body | {"output_config": body.get("output_config", {}) | wanted}

    def effort_settings(self, effort: str) -> Json:
        if effort == "none":
            return {"thinking": {"type": "disabled"}}
        return {"output_config": {"effort": effort}}

    def read(self, document: Json) -> Draft:
        blocks = document["content"]
        thoughts = [block for block in blocks if block["type"].endswith("thinking")]
        return Draft(
            "".join(text_of(block["text"]) for block in blocks if block["type"] == "text"),
            text_of(document.get("model")),
            thinking="".join(text_of(block.get("thinking")) for block in thoughts),
            thought=bool(thoughts),
            fault=_fault(document.get("stop_reason")),
        )

    def bill(self, document: Json) -> Bill | None:
        return _bill(document["usage"]) if document.get("usage") else None


def _bill(usage: Json) -> Bill:
    # Cached tokens come on top of `input_tokens` here.
    reused = count(usage.get("cache_read_input_tokens"))
    stored = count(usage.get("cache_creation_input_tokens"))
    read = count(usage.get("input_tokens")) + reused + stored
    return Bill(read, count(usage.get("output_tokens")), reused, stored)


def _fault(stop_reason: object) -> Fault | None:
    if stop_reason == "max_tokens":
        return faults.truncated()
    if stop_reason == "model_context_window_exceeded":
        return faults.too_long("")
    if stop_reason == "schema_enforcement_failed":
        return faults.garbled("a reply that breaks its JSON schema")
    return faults.declined("") if stop_reason == "refusal" else None
