"""Ollama's native API, which can be told to refuse a prompt that is too long."""

from demur.models.served.apis.adapter import Adapter, Bill, Draft, Json, count, text_of
from demur.models.served.faults import Fault, Problem
from demur.models.served.tokens import read_tokens

_OPTIONS = ("num_predict", "temperature")
# Ollama knows three levels.
_NEAREST_LEVEL = {"minimal": "low", "xhigh": "high", "max": "high"}


class OllamaAdapter(Adapter):
    path = "/api/chat"

    def parameters(self, settings: Json, schema: Json | None) -> Json:
        return {
            "stream": False,
            "truncate": False,
            "shift": False,
            "options": {name: value for name, value in settings.items() if name in _OPTIONS},
            **{name: value for name, value in settings.items() if name not in _OPTIONS},
            **({"format": schema} if schema else {}),
        }

    def effort_settings(self, effort: str) -> Json:
        return {"think": False if effort == "none" else _NEAREST_LEVEL.get(effort, effort)}

    def read(self, document: Json) -> Draft:
        message = document["message"]
        fault = Fault(Problem.TRUNCATED) if document.get("done_reason") == "length" else None
        return Draft(
            text_of(message.get("content")),
            tokens=read_tokens(document.get("logprobs")),
            thinking=text_of(message.get("thinking")),
            fault=fault if document["done"] else Fault(Problem.BROKEN, "an unfinished reply"),
        )

    def bill(self, document: Json) -> Bill | None:
        if "done" not in document:
            return None
        return Bill(count(document.get("prompt_eval_count")), count(document.get("eval_count")))
