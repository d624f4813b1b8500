"""What a served model takes in a request, learned from what it refuses and how it replies."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from demur.core.calls import Request
from demur.models.base import Connection
from demur.models.served.apis.adapter import Adapter, Json
from demur.models.served.efforts import EFFORT_PARAMETERS, EFFORTS, NAMES_EFFORT, nearest
from demur.models.served.faults import Fault, Problem
from demur.models.served.grammar import grammar_for
from demur.models.wrappers.purse import Cap

THINKING_TOKENS = 8192
LEAST_THINKING_TOKENS = 512
_LEAST_EXTRA_TOKENS = 256
# These models get extra tokens for thinking at once. Others get them after a reply that thinks.
_THINKS_BY_DEFAULT = re.compile(
    r"(^|/)o\d|gpt-([5-9]|oss)|claude|deepseek|gemini|qwen3|qwq|think|reason", re.IGNORECASE
)
_OTHER_CAP_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_UNKNOWN_PARAMETER = re.compile(
    "unsupported|not supported|unrecognized|unknown|not permitted|unexpected", re.IGNORECASE
)
_SCHEMA = "structured output"
_NAMES_SCHEMA = re.compile(
    r"response.?format|json.?schema|structured.output|output_config.format", re.IGNORECASE
)
# The words by which an error names each optional parameter. The more exact names come first.
_MENTIONS = {
    "top_logprobs": r"top_logprobs|logprobs of \d",
    "logprobs": "log ?prob",
    "temperature": "temperature",
    "grammar": "grammar",
}


@dataclass
class Wording:
    """How one call is put. Its changes hold for other calls once the service has accepted them."""

    request: Request
    # Optional parameters, and levels of effort.
    refused: set[str] = field(default_factory=set)
    cap_name: str | None = None
    room: int | None = None
    room_is_models_limit: bool = False
    enlarged: bool = False
    # The level of effort, the token cap and the optional parameters, as last sent.
    effort: str | None = None
    settings: Json = field(default_factory=dict)
    has_schema: bool = False


class Dialect:
    def __init__(self, adapter: Adapter, connection: Connection) -> None:
        service = adapter.endpoint.service
        self._adapter = adapter
        self._cap_name = service.cap_name
        self._asked_effort = connection.effort
        self._refused = set(service.lacks)
        if (without := connection.measured_without) is not None:
            self._refused &= {*without, *EFFORTS}
            if set(without) & set(EFFORT_PARAMETERS):
                self._refused |= set(EFFORTS)
        self._room = THINKING_TOKENS
        named_as_thinker = bool(_THINKS_BY_DEFAULT.search(adapter.endpoint.model))
        self._needs_room = named_as_thinker and not connection.effort
        self._seen_thinking = False
        self._is_llama_server = False

    def cap(self, wording: Wording) -> Cap:
        reply, room = wording.request.max_tokens, self._room_for(wording)
        if wording.enlarged:
            larger = reply + room + max(reply + room, _LEAST_EXTRA_TOKENS)
            return Cap(larger, larger)
        return Cap(reply + room, reply + min(room, LEAST_THINKING_TOKENS))

    def body(self, wording: Wording, most_tokens: int | None) -> Json:
        request, cap = wording.request, self.cap(wording).wanted
        wording.refused |= self._refused
        wording.effort = self._effort(wording)
        wording.settings = {
            wording.cap_name or self._cap_name: min(cap, most_tokens or cap),
            **self._optional(request, wording.refused),
            **(self._adapter.effort_settings(wording.effort) if wording.effort else {}),
        }
        prompt, schema = request.prompt, None
        if grammar := self._grammar(wording):
            wording.settings["grammar"] = grammar
        elif self._wants_schema(request) and _SCHEMA not in wording.refused:
            schema = request.schema
        else:
            prompt = request.hinted_prompt
        wording.has_schema = bool(schema)
        return {
            "model": self._adapter.endpoint.model,
            "messages": [{"role": "user", "content": prompt}],
            **self._adapter.parameters(wording.settings, schema),
        }

    def _optional(self, request: Request, refused: Collection[str]) -> Json:
        """The parameters that a call can go without, less those that were `refused`."""
        settings: Json = {} if "temperature" in refused else {"temperature": min(request.sample, 1)}
        gives_logprobs = self._adapter.endpoint.service.gives_logprobs and "logprobs" not in refused
        if request.logprobs and gives_logprobs:
            # Services that refuse 20 alternatives give 5.
            settings |= {"logprobs": True, "top_logprobs": 5 if "top_logprobs" in refused else 20}
        return settings

    def _wants_schema(self, request: Request) -> bool:
        # Some servers give token probabilities after the schema has ruled tokens out, which
        # inflates them.
        takes_schema = self._adapter.endpoint.service.takes_schema
        return bool(request.schema) and takes_schema and not request.logprobs

    def accepted(self, wording: Wording, *, thought: bool, server: str) -> None:
        self._refused |= wording.refused
        self._cap_name = wording.cap_name or self._cap_name
        if wording.room_is_models_limit and wording.room is not None:
            self._room = wording.room
        self._seen_thinking |= thought
        self._needs_room |= thought
        self._is_llama_server = server == "llama.cpp"

    def lacked_grammar(self, wording: Wording) -> bool:
        """Whether the call went out before the server was known to take a grammar."""
        return "grammar" not in wording.settings and self._grammar(wording) is not None

    def dropped(self, wording: Wording) -> tuple[str, ...]:
        wanted = self._optional(wording.request, ())
        if "logprobs" in wording.refused:
            wanted.pop("top_logprobs", None)
        if "grammar" in wording.refused and grammar_for(wording.request.shape):
            wanted["grammar"] = True
        if self._wants_schema(wording.request) and "grammar" not in wording.settings:
            wanted[_SCHEMA] = True
        dropped = wording.refused & wanted.keys()
        if (asked := self._asked_effort) and wording.effort is None:
            dropped |= self._adapter.effort_settings(asked).keys()
        elif wording.effort != asked:
            dropped.add(f"effort {asked} ({wording.effort} was used instead)")
        return tuple(sorted(dropped))

    def reword(self, wording: Wording, fault: Fault) -> bool:
        """Change the call so as to avoid `fault`, or say that nothing is left to change."""
        if fault.problem is Problem.TRUNCATED and not wording.enlarged:
            wording.enlarged = True
            return True
        if fault.problem is Problem.TOO_LONG:
            return self._shrink_room(wording)
        # Some servers answer a schema with a 500, and many with a 400 that names nothing.
        if not (wording.has_schema and _NAMES_SCHEMA.search(fault.said)):
            if fault.problem is not Problem.REJECTED:
                return False
            if self._change_what_is_named(wording, fault):
                return True
        if wording.has_schema:
            wording.refused.add(_SCHEMA)
        return wording.has_schema

    def _change_what_is_named(self, wording: Wording, fault: Fault) -> bool:
        cap_name = next(iter(wording.settings))
        if cap_name in fault.said:
            if _UNKNOWN_PARAMETER.search(fault.said) and not wording.cap_name:
                wording.cap_name = _OTHER_CAP_NAME.get(cap_name, cap_name)
                return True
            wording.room_is_models_limit = not wording.enlarged
            return self._shrink_room(wording)
        for name, mention in _MENTIONS.items():
            in_use = name in wording.settings and name not in wording.refused
            if in_use and re.search(mention, fault.said, re.IGNORECASE):
                wording.refused.add(name)
                return True
        if wording.effort and NAMES_EFFORT.search(fault.said):
            wording.refused.add(wording.effort)
            return True
        return False

    def _effort(self, wording: Wording) -> str | None:
        refused = self._refused | wording.refused
        return nearest(self._asked_effort, refused) if self._asked_effort else None

    def _room_for(self, wording: Wording) -> int:
        if wording.room is not None:
            return wording.room
        may_think = self._asked_effort and self._effort(wording) != "none"
        return self._room if self._needs_room or may_think else 0

    def _shrink_room(self, wording: Wording) -> bool:
        room = self._room_for(wording)
        wording.room = room // 4 if room > LEAST_THINKING_TOKENS else 0
        return room > 0

    def _grammar(self, wording: Wording) -> str | None:
        # A grammar applies from the first token, so it would leave a model no place to think.
        if not self._is_llama_server or self._seen_thinking or "grammar" in wording.refused:
            return None
        return grammar_for(wording.request.shape)
