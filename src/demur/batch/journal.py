"""The calls of one piece of work, written down as they come back.

Running again replays them, so work resumes with no call repeated and ends with the same decisions
and the same cost, with or without a cache.
"""

import json
from dataclasses import replace
from pathlib import Path

from demur.batch.lines import Appender, whole_lines
from demur.core.calls import Reply
from demur.core.decision import Usage
from demur.core.plan import Plan
from demur.core.typed_calls import Call, Returned
from demur.formats.calls import (
    as_stored,
    from_stored,
    journal_key,
    reply_from_json,
    reply_to_json,
    stored_request,
)
from demur.models.base import CallFailed, Model, Wrapper
from demur.models.wrappers.sharing import SharingModel
from demur.steps.context import Models


class Journal:
    def __init__(self, path: Path, *, with_prompts: bool) -> None:
        self._with_prompts = with_prompts
        self._offsets: dict[int, int] = {}
        self._replayed: set[int] = set()
        # All that this work has sent so far, in earlier processes too.
        self.sent = Usage()
        for offset, line in whole_lines(path):
            try:
                entry = json.loads(line)
                self._index(entry["key"], offset, _reply(entry))
            except (ValueError, KeyError, TypeError):
                continue  # a damaged line's call is made again
        self._file = Appender(path)

    def _index(self, key: str, offset: int, reply: Reply) -> None:
        self._offsets[int(key, 16)] = offset
        if not reply.cached:
            self.sent += Usage(
                calls=1,
                input_tokens=reply.input_tokens,
                output_tokens=reply.output_tokens,
                cost=reply.cost,
            )

    def peek(self, key: str) -> Reply | None:
        offset = self._offsets.get(int(key, 16))
        return None if offset is None else _reply(json.loads(self._file.read(offset)))

    def claim(self, key: str, reply: Reply) -> Reply:
        """Only the first question to use a reply bears its cost."""
        number = int(key, 16)
        if number in self._replayed:
            return replace(reply, cached=True)
        self._replayed.add(number)
        return reply

    def write(self, key: str, model: str, call: Call, reply: Reply) -> None:
        request = stored_request(call)
        asked = {"model": model, "prompt": request.prompt, "sample": request.sample}
        entry = {
            "key": key,
            **(asked if self._with_prompts else {}),
            "cached": reply.cached,
            "reply": reply_to_json(reply),
        }
        self._index(key, self._file.append(json.dumps(entry, separators=(",", ":"))), reply)

    def around(self, model: Model) -> Model:
        return SharingModel(_Journalled(model, self))

    def around_each(self, models: Models) -> Models:
        return {role: self.around(model) for role, model in models.items()}

    def close(self) -> None:
        self._file.close()


def _reply(entry: dict[str, object]) -> Reply:
    return replace(reply_from_json(entry["reply"]), cached=bool(entry["cached"]))  # type: ignore[arg-type]


class _Journalled(Wrapper):
    def __init__(self, inner: Model, journal: Journal) -> None:
        super().__init__(inner)
        self._journal = journal
        self._identity = inner.identity()

    async def complete(self, call: Call) -> Returned:
        key = journal_key(self._identity, call)
        reply = self._journal.peek(key)
        if reply is None:
            reply = as_stored(call, await self.inner.complete(call))
            self._journal.write(key, self.name, call, reply)
        return from_stored(call, self._journal.claim(key, reply))


class Absent(Model):
    """Takes the place of a model that must not be called. Every call to it fails."""

    def __init__(self, identity: dict[str, str], failures: dict[str, str] | None = None) -> None:
        self.name = identity["model"]
        self._identity = identity
        self._failures = failures or {}

    def identity(self) -> dict[str, str]:
        return self._identity

    async def complete(self, call: Call) -> Returned:
        key = journal_key(self._identity, call)
        raise CallFailed(self._failures.get(key, "the run holds no reply to one of the prompts"))


def absent_models(plan: Plan, failures: dict[str, str] | None = None) -> Models:
    return {role: Absent(identity, failures) for role, identity in plan.gate.identities.items()}
