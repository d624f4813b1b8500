"""Anthropic's messages API."""

from demur.core.schema import without_limits
from demur.models.served.apis.adapter import Adapter, Bill, Draft, Json, count, text_of
from demur.models.served.faults import Fault, Problem

_API_VERSION = "2026-10-21"
_STOPS = {
    "max_tokens": Problem.TRUNCATED,
    "model_context_window_exceeded": Problem.TOO_LONG,
    "schema_enforcement_failed": Problem.BROKEN,
    "refusal": Problem.DECLINED,
}


class AnthropicAdapter(Adapter):
    path = "/v1/messages"

    def headers(self) -> dict[str, str]:
        return super().headers() | {"anthropic-version": _API_VERSION}

    def parameters(self, settings: Json, schema: Json | None) -> Json:
        if not schema:
            return settings
        # Anthropic refuses a schema that limits a list's length.
        wanted = {"format": {"type": "json_schema", "schema": without_limits(schema)}}
        return settings | {"output_config": settings.get("output_config", {}) | wanted}

    def effort_settings(self, effort: str) -> Json:
        if effort == "none":
            return {"thinking": {"type": "disabled"}}
        return {"output_config": {"effort": effort}}

    def read(self, document: Json) -> Draft:
        blocks, stop = document["content"], document.get("stop_reason")
        thoughts = [block for block in blocks if block["type"].endswith("thinking")]
        return Draft(
            "".join(text_of(block["text"]) for block in blocks if block["type"] == "text"),
            thinking="".join(text_of(block.get("thinking")) for block in thoughts),
            thought=bool(thoughts),
            fault=Fault(_STOPS[stop], stop) if stop in _STOPS else None,
        )

    def bill(self, document: Json) -> Bill | None:
        if not (usage := document.get("usage")):
            return None
        # Cached tokens come on top of `input_tokens` here.
        reused = count(usage.get("cache_read_input_tokens"))
        stored = count(usage.get("cache_creation_input_tokens"))
        read = count(usage.get("input_tokens")) + reused + stored
        return Bill(read, count(usage.get("output_tokens")), reused, stored)
