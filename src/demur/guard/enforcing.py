"""Holding a reply back until it is checked, and sending it or the abstention."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy.exc import SQLAlchemyError
from starlette.responses import Response

from demur.background import json_beside_the_loop
from demur.conversation.reading import Reading
from demur.conversation.turns import Json
from demur.core.decision import Decision
from demur.gateway.disclosure import decision_headers, disclosed, pending_headers
from demur.gateway.protocols import events
from demur.gateway.protocols.base import ReportedError
from demur.gateway.refusals import UpstreamFailed, not_released, unstored
from demur.guard.checking import Checker
from demur.guard.exchange import Call, UpstreamReply, read_reply
from demur.guard.relay import Outlet
from demur.guard.traces import trace_reply
from demur.guard.upstream import Upstream, headers_of, whole_body

# Under the 5 s after which some HTTP clients give up on a silent connection.
SECONDS_OF_SILENCE = 4.0
_JSON = {"content-type": "application/json"}
_STREAM = {"content-type": events.MEDIA_TYPE, "x-accel-buffering": "no"}


@dataclass(frozen=True)
class Enforcer:
    upstream: Upstream
    checker: Checker

    async def serve(self, call: Call, outlet: Outlet) -> None:
        """A stream starts late, so that it can have the outcome and the status in its headers."""
        reading = await self.checker.read(call)
        deciding = asyncio.ensure_future(self._outgoing(call, reading))
        try:
            patience = SECONDS_OF_SILENCE if call.streams else None
            while not (await asyncio.wait([deciding], timeout=patience))[0]:
                if not outlet.has_started:
                    await outlet.start(200, _STREAM | pending_headers(call.id))
                await outlet.write(events.KEEP_ALIVE)
        finally:
            deciding.cancel()
        try:
            outgoing = deciding.result()
        except SQLAlchemyError as error:
            outgoing = unstored(error).response()
        content = bytes(outgoing.body)
        if not outlet.has_started:
            await outlet.start(outgoing.status_code, outgoing.headers)
        elif outgoing.status_code >= 400:
            content = events.written([call.api.error_event(_error(outgoing.status_code, content))])
        await outlet.write(content, ends=True)

    async def _outgoing(self, call: Call, reading: Reading) -> Response:
        async def passed_on(reason: str, status: int, error: bytes) -> Response:
            failed = decision_headers(await self.checker.fail(call, reading, reason))
            return Response(self.upstream.without_keys(error), status, headers | failed)

        try:
            async with self.upstream.post(call.api.PATH, call.body, call.headers) as response:
                content = await whole_body(response)
                await trace_reply(call, content)
            status, headers = response.status_code, headers_of(response)
            if response.is_error:
                return await passed_on(f"the upstream answered {status}", status, content)
            reply = await read_reply(call, content)
        except ReportedError as reported:
            headers |= _JSON
            error = json.dumps({"error": reported.error}).encode()
            return await passed_on(str(reported), _status_of(reported), error)
        except UpstreamFailed as refusal:
            return refusal.about(await self.checker.fail(call, reading, str(refusal))).response()
        decision = await self.checker.decide(call, reading, reply.draft)
        if decision.outcome in ("failed", "unparseable"):
            return not_released(disclosed(decision)).response()
        service = self.checker.service
        abstention = service.abstention(service.gates.first)
        content = await json_beside_the_loop(
            len(content), lambda: _content(call, reply, decision, abstention)
        )
        headers |= (_STREAM if call.streams else _JSON) | decision_headers(decision)
        return Response(content, status, headers)


def _content(call: Call, reply: UpstreamReply, decision: Decision, abstention: str) -> bytes:
    api, shown = call.api, disclosed(decision).model_dump(mode="json")
    is_structured = bool(decision.guard and decision.guard.unchecked == "structured_output")
    if decision.written_by:
        document = api.saying(str(decision.answer), reply.document)
    elif decision.outcome == "answered":
        document = api.without_unchecked(reply.document)
    elif reply.draft.calls and not is_structured:
        # An agent goes on with its work, and only what it said on the way is withheld.
        document = api.only_calls(reply.document)
    else:
        # A client that expects JSON looks for a refusal before it parses the content.
        as_refusal = is_structured or reply.draft.is_refusal
        document = api.saying(abstention, reply.document, as_refusal=as_refusal)
    if not call.streams:
        return json.dumps(document | {"demur": shown}).encode()
    is_unchanged = document == reply.document and not api.holds_unchecked(reply.events)
    stream = reply.events if is_unchanged else api.as_events(document, call.body)
    return events.written(api.with_decision(stream, shown))


def _status_of(reported: ReportedError) -> int:
    match reported.error:
        case {"code": int(status)} if 400 <= status < 600:
            return status
        case {"code": "rate_limit_exceeded"}:
            return 429
        case {"type": "invalid_request_error"} | {"code": "context_length_exceeded"}:
            return 400
    return 502


def _error(status: int, content: bytes) -> Json:
    """In OpenAI's shape, whatever the upstream's was."""
    with suppress(ValueError):
        if isinstance((body := events.read_object(content)).get("error"), dict):
            return body
    said = content[:1000].decode(errors="replace")
    return {"error": {"message": f"the upstream answered {status}: {said}"}}
