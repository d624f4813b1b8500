"""Ollama's native API, which can be told to refuse a prompt that is too long."""

from demur.models.served import faults
from demur.models.served.apis.adapter import Adapter, Bill, Draft, Json, count, text_of
from demur.models.served.tokens import read_tokens

_OPTIONS = ("num_predict", "temperature")
# Ollama knows three levels.
_NEAREST_LEVEL = {"minimal": "low", "xhigh": "high", "max": "high"}


class OllamaAdapter(Adapter):
    path = "/api/chat"

    def body(self, prompt: str, settings: Json) -> Json:
        return {
            "model": self.endpoint.model,
            "messages": [{"role": "user", "content": prompt}],
            "stream": False,
            "truncate": False,
            "shift": False,
            "options": {name: value for name, value in settings.items() if name in _OPTIONS},
            **{name: value for name, value in settings.items() if name not in _OPTIONS},
        }

    def with_schema(self, body: Json, schema: Json) -> Json:
        return body | {"format": schema}

    def effort_settings(self, effort: str) -> Json:
        return {"think": False if effort == "none" else _NEAREST_LEVEL.get(effort, effort)}

    def read(self, document: Json) -> Draft:
        message = document["message"]
        fault = faults.truncated() if document.get("done_reason") == "length" else None
        return Draft(
            text_of(message.get("content")),
            text_of(document.get("model")),
            tokens=read_tokens(document.get("logprobs")),
            thinking=text_of(message.get("thinking")),
            fault=fault if document["done"] else faults.garbled("an unfinished reply"),
        )

    def bill(self, document: Json) -> Bill | None:
        if "done" not in document:
            return None
        return Bill(count(document.get("prompt_eval_count")), count(document.get("eval_count")))
