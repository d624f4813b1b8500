"""A model behind an HTTP API. This is the one place that sends, waits and tries again."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from demur.core.calls import Reply, Request
from demur.core.thinking import split_thinking
from demur.errors import ModelError, setting
from demur.models.base import CallFailed, Connection, Model
from demur.models.served.apis.adapter import UNREADABLE, Adapter, Bill, Draft, Json, text_of
from demur.models.served.client import CONNECT_SECONDS
from demur.models.served.dialect import Dialect, Wording
from demur.models.served.efforts import why_no_logprobs
from demur.models.served.endpoint import app_credentials, hide_keys
from demur.models.served.faults import TRY_LATER, Fault, FaultKind, garbled, read_fault
from demur.models.served.grammar import ran_past_limit, without_cue
from demur.models.served.prices import Prices
from demur.models.served.retry import Health, Tries
from demur.models.served.throttle import Throttle
from demur.models.served.tokens import tokens_of
from demur.models.served.transport import Received, Transport
from demur.models.whole_prompts import CUT, REMEDY, WholePrompts, looks_cut
from demur.models.wrappers.budget import Budget
from demur.models.wrappers.purse import TIMED_OUT_STATUSES, Payment, Purse

Value = TypeVar("Value")

_LONGEST_QUOTE = 300


@dataclass
class _Call:
    wording: Wording
    tries: Tries
    stops: int
    # Over all attempts, since a reply that was cut off is billed too.
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    last_bill: Bill | None = None


class ServedModel(Model):
    def __init__(self, connection: Connection, adapter: Adapter, budget: Budget) -> None:
        self.name = connection.model
        self.gives_logprobs = adapter.endpoint.service.gives_logprobs
        self.why_no_logprobs = why_no_logprobs(adapter.endpoint.model, connection.effort)
        self._connection = connection
        self._adapter = adapter
        self._endpoint = adapter.endpoint
        self._own_secrets = self._endpoint.secrets()
        self._budget = budget
        self._prices = Prices(self._endpoint, connection.price)
        self._purse = Purse(budget, lambda read, written: self._prices.cost(Bill(read, written)))
        self._dialect = Dialect(adapter, connection)
        self._transport = Transport(adapter)
        self._throttle = Throttle(connection.concurrency, connection.requests_per_minute)
        self._health = Health(connection.timeout)
        self._whole_prompts = WholePrompts()

    def identity(self) -> dict[str, str]:
        identity = {"model": self.name, "endpoint": self._endpoint.url}
        return identity | ({"effort": effort} if (effort := self._connection.effort) else {})

    @property
    def _borrowed(self) -> Mapping[str, str]:
        return (app_credentials.get() if self._connection.borrows_key else None) or {}

    @property
    def _secrets(self) -> list[str]:
        return [*self._own_secrets, *(one.rpartition(" ")[2] for one in self._borrowed.values())]

    def may_have_cut(self, prompt: str, stored: Reply) -> bool:
        # The count of a reply that was tested includes the test's, so it does not look cut.
        return not self._endpoint.at_vendor and looks_cut(prompt, stored.input_tokens)

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def complete(self, request: Request) -> Reply:
        call = _Call(Wording(request), Tries(self._connection.timeout), self._throttle.stops)
        reply = await self._with_retries(call, partial(self._send_until_accepted, call))
        # The vendors refuse a prompt that is too long.
        if self._endpoint.at_vendor or not (bill := call.last_bill):
            return reply
        if await self._whole_prompts.was_cut(
            request.prompt, bill.input_tokens, bill.output_tokens, partial(self._count, call)
        ):
            raise CallFailed(self._describe(Fault(FaultKind.TOO_LONG, CUT, REMEDY)))
        return replace(
            reply, input_tokens=call.input_tokens, output_tokens=call.output_tokens, cost=call.cost
        )

    async def _count(self, call: _Call, prompt: str, most_tokens: int | None) -> int | None:
        """The server's count of the tokens in `prompt`, sent as `call` was and billed to it."""
        call.wording.request = replace(call.wording.request, prompt=prompt)

        async def attempt() -> int | None:
            try:
                await self._send(call, most_tokens)
            except Fault as fault:
                if fault.kind is FaultKind.TOO_LONG:
                    return None
                # Some models refuse so low a limit. That leaves no count, and proves nothing.
                if not (most_tokens and fault.kind in (FaultKind.TRUNCATED, FaultKind.REJECTED)):
                    raise
            return call.last_bill.input_tokens if call.last_bill else 0

        return await self._with_retries(call, attempt, urgent=True)

    async def _with_retries(
        self, call: _Call, attempt: Callable[[], Awaitable[Value]], *, urgent: bool = False
    ) -> Value:
        while True:
            async with self._throttle.slot(call.stops, urgent=urgent or bool(call.tries.faults)):
                try:
                    return await attempt()
                except Fault as fault:
                    # Decided while the slot is held, so that a stop comes before the next call.
                    wait = self._wait_after(fault, call)
            call.tries.seconds_left -= wait
            await self._throttle.sleep(call.stops, wait)

    async def _send_until_accepted(self, call: _Call) -> Reply:
        while True:
            try:
                draft = await self._send(call)
                if not self._dialect.lacked_grammar(call.wording):
                    return self._reply(draft, call)
            except Fault as fault:
                if not self._dialect.reword(call.wording, fault):
                    raise

    async def _send(self, call: _Call, most_tokens: int | None = None) -> Draft:
        wording, call.last_bill = call.wording, None
        async with self._purse.paying(
            wording.request, lambda: self._dialect.cap(wording)
        ) as payment:
            await self._throttle.pace(call.stops)
            body = self._dialect.body(wording, most_tokens or payment.most_tokens)
            response = await self._exchange(body, call.tries, payment)
            payment.may_be_billed = response.status in (200, *TIMED_OUT_STATUSES)
            self._charge(response, call, payment)
            draft = self._read(response, call)
            if not (payment.bill or draft.fault) and draft.text:
                payment.bill, call.cost = (0, 0, None), None
        draft = _with_thinking_apart(draft, call.wording.request.prompt)
        server = response.headers.get("server", "")
        self._dialect.accepted(call.wording, thought=draft.thought, server=server)
        if not (draft.fault and draft.fault.kind is FaultKind.BROKEN):
            self._health.replied(call.tries)
            self._throttle.replied()
        return draft

    async def _exchange(self, body: Json, tries: Tries, payment: Payment) -> Received:
        tries.sent_at = time.monotonic()
        self._budget.calls += 1
        payment.may_be_billed = True
        try:
            async with asyncio.timeout(tries.seconds_left):
                return await self._transport.send(body, self._borrowed)
        except TimeoutError:
            # If this attempt had almost no time left, the previous fault is the real cause.
            if tries.last_fault and tries.seconds_left < CONNECT_SECONDS:
                raise tries.last_fault from None
            cause = f"gave no reply within {self._connection.timeout:g} s"
            raise Fault(
                FaultKind.BROKEN,
                cause,
                f"raise {setting('timeout')} or lower {setting('concurrency')}",
            ) from None
        except Fault as fault:
            if fault.kind is FaultKind.UNREACHABLE:
                self._budget.calls -= 1
                payment.may_be_billed = False
            raise
        finally:
            tries.seconds_left -= time.monotonic() - tries.sent_at

    def _read(self, response: Received, call: _Call) -> Draft:
        status, document = response.status, response.document
        if status != 200 or (isinstance(document, dict) and document.get("error")):
            prompt, variable = call.wording.request.prompt, self._endpoint.service.key_variables[0]
            # If this address has worked before, a non-JSON 403 or 404 is a proxy's, so retry it.
            if status in (403, 404) and isinstance(document, str) and self._health.was_up:
                raise garbled(f"HTTP {status}")
            raise read_fault(status, response.headers, document, prompt, variable)
        if not isinstance(document, dict):
            raise garbled("an HTML page" if str(document).lstrip().startswith("<") else "")
        try:
            return self._adapter.read(document)
        except UNREADABLE:
            raise garbled() from None

    def _charge(self, response: Received, call: _Call, payment: Payment) -> None:
        """An error, or a reply that cannot be read, may carry a bill too."""
        document = response.document if isinstance(response.document, dict) else {}
        try:
            bill, served_model = self._adapter.bill(document), text_of(document.get("model"))
        except UNREADABLE:
            return
        if bill is None:
            return
        cost = self._prices.cost(bill, served_model)
        payment.bill, call.last_bill = (bill.input_tokens, bill.output_tokens, cost), bill
        call.input_tokens += bill.input_tokens
        call.output_tokens += bill.output_tokens
        call.cost = None if cost is None or call.cost is None else call.cost + cost

    def _reply(self, draft: Draft, call: _Call) -> Reply:
        if draft.fault:
            raise draft.fault
        if not draft.text.strip():
            raise Fault(
                FaultKind.EMPTY, "sent an empty reply", f"{TRY_LATER}, or use another model"
            )
        request = call.wording.request
        held = "grammar" in call.wording.settings
        text = without_cue(request.shape, draft.text) if held else draft.text
        shown = self._hide_keys(text)
        wants_tokens = request.logprobs and shown == text
        return Reply(
            shown,
            call.input_tokens,
            call.output_tokens,
            call.cost,
            tokens=tokens_of(text, draft.tokens, draft.thought) if wants_tokens else (),
            thinking=self._hide_keys(draft.thinking),
            truncated=held and ran_past_limit(request.shape, draft.text),
            served_model=self._hide_keys(draft.served_model),
            dropped=self._dialect.dropped(call.wording),
        )

    def _wait_after(self, fault: Fault, call: _Call) -> float:
        """Seconds until the next attempt. Raises if there is to be none."""
        wait = self._health.wait_after(fault, call.tries)
        if fault.kind is FaultKind.THROTTLED:
            self._throttle.throttled(call.tries.sent_at, wait or 0.0)
        if wait is not None:
            return wait
        message = self._describe(fault)
        if self._health.is_down_after_losing(fault, call.tries):
            self._health.stopped()
            self._throttle.stop(message)
            raise ModelError(message) from None
        raise CallFailed(message) from None

    def _describe(self, fault: Fault) -> str:
        said = self._hide_keys(fault.said)[: 2 * _LONGEST_QUOTE]
        for secret in self._secrets:
            said = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "[hidden]", said)
        # Services quote a wrong key with its middle starred out.
        words = ("[hidden]" if "***" in word else word for word in said.split())
        said = "".join(filter(str.isprintable, " ".join(words)))[:_LONGEST_QUOTE]
        quote = f" ({said})" if said else ""
        wait = f" and asks for a wait of {fault.wait:.0f} s" if (fault.wait or 0) >= 1 else ""
        return f"{self.name} at {self._endpoint.url} {fault.cause}{wait}{quote}; {fault.remedy}"

    def _hide_keys(self, text: str) -> str:
        return hide_keys(text, self._secrets)


def _with_thinking_apart(draft: Draft, prompt: str) -> Draft:
    text, leaked = split_thinking(draft.text, prompt)
    thinking = draft.thinking or leaked or ""
    # A limit reached with nothing to show was spent on thinking that the service hides.
    hidden = bool(draft.fault and draft.fault.kind is FaultKind.TRUNCATED and not text.strip())
    thought = draft.thought or bool(thinking) or leaked is not None or hidden
    return replace(draft, text=text, thinking=thinking, thought=thought)
