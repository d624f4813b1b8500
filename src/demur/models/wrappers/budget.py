"""The meter of what was really sent, and the limit on what it may cost."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from demur.core.calls import Reply, Request
from demur.errors import InputError, ModelError, setting
from demur.models.base import Model, Wrapper

_POLL_SECONDS = 0.01


class Budget:
    """Counts every request that reached a model, failed ones too, and none that was cached.

    `spent` is in US dollars. It is the whole cost only while `known` is true.
    """

    def __init__(self, limit: float | None, spent: float = 0.0) -> None:
        if limit is not None and not 0 <= limit < math.inf:
            raise InputError(f"a budget of {limit} is not an amount; give dollars, such as 2.50")
        self.limit = limit
        self.spent = spent
        self.known = True
        self.calls = self.input_tokens = self.output_tokens = 0
        self._in_flight = 0
        self._dearest_call: float | None = None

    def charge(self, input_tokens: int, output_tokens: int, cost: float | None) -> None:
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        if cost is None:
            self.known = False
        else:
            self.spent += cost
            self._dearest_call = max(cost, self._dearest_call or 0.0)

    @asynccontextmanager
    async def allowance(self) -> AsyncIterator[None]:
        """Let one request go out, or raise `ModelError` once those in flight have come back."""
        while self.limit is not None and not self._has_room(self.limit):
            if not self._in_flight:
                self.refuse_if_spent()
            await asyncio.sleep(_POLL_SECONDS)
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1

    def refuse_if_spent(self) -> None:
        if self.limit is None:
            return
        if not self.known:
            raise ModelError(
                "the service did not say what a call used, so the budget cannot be kept; "
                f"run without {setting('budget')}"
            )
        if self.spent >= self.limit:
            raise ModelError(
                f"the budget of ${self.limit:g} is spent; raise {setting('budget')} and run again"
            )

    def _has_room(self, limit: float) -> bool:
        # Each call in flight may cost as much as the dearest so far. The first goes out alone.
        each = limit if self._dearest_call is None else self._dearest_call
        return self.known and self.spent + self._in_flight * each < limit


class Metered(Wrapper):
    """Counts the calls of a model that costs nothing."""

    def __init__(self, inner: Model, budget: Budget) -> None:
        super().__init__(inner)
        self._budget = budget

    async def complete(self, request: Request) -> Reply:
        self._budget.calls += 1
        reply = await self.inner.complete(request)
        self._budget.charge(reply.input_tokens, reply.output_tokens, 0.0)
        return reply
