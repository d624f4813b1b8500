"""The meter of what was really sent, and the limit on what it may cost."""

import asyncio
import math
from collections.abc import Callable
from typing import NoReturn

from demur.core.decision import Usage
from demur.core.typed_calls import Returned
from demur.errors import InputError, ModelError, setting
from demur.formats.spending import AccountV1

Price = Callable[[int, int], float | None]

_POLL_SECONDS = 0.01


class Budget:
    """Counts every request that reached a model, failed ones too, and none that was cached.

    Amounts are in US dollars. `spent` is what was billed, and is the whole of that only while
    `known` is true. `unbilled` is the most that calls can have cost whose bill never came.
    """

    def __init__(self, limit: float | None, *, many_jobs: bool = False) -> None:
        """With `many_jobs`, a call that does not fit is refused alone, and smaller ones go on."""
        if limit is not None and not 0 <= limit < math.inf:
            raise InputError(f"a budget of {limit} is not an amount; give dollars, such as 2.50")
        self.limit = limit
        self.spent = self.unbilled = 0.0
        self.known = True
        # What the calls of an earlier run cost at today's price, where their own was unknown.
        self.repriced = 0.0
        # For each model that is paid for, the cost of so many input and output tokens.
        self.prices: list[Price] = []
        self.input_tokens = self.output_tokens = 0
        # Called before money is put at risk, and after it is accounted for.
        self.on_change: Callable[[], None] = lambda: None
        # The least that the call which stopped the job could cost.
        self.refused: float | None = None
        self.has_been_billed = False
        self._many_jobs = many_jobs
        self._holds: list[float] = []
        self._releases = 0

    @property
    def held(self) -> float:
        return sum(self._holds)

    @property
    def left(self) -> float:
        """What may still be spent, if the calls in flight turn out free."""
        used = self.spent + self.unbilled + self.repriced
        return math.inf if self.limit is None else self.limit - used

    @property
    def account(self) -> AccountV1:
        """The meter as a kill would leave it, with no bill for the calls in flight."""
        return AccountV1(
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            cost=self.spent,
            known=self.known,
            unbilled=self.unbilled + self.held,
        )

    def count(self, used: Usage | Returned | AccountV1) -> None:
        self.input_tokens += used.input_tokens
        self.output_tokens += used.output_tokens
        self.spent += used.cost or 0.0
        self.known &= used.cost is not None

    def take_account(self) -> AccountV1:
        """What was used since the last time. The meter starts again, with what is left."""
        account = self.account
        self.limit = None if self.limit is None else self.left
        self.spent = self.unbilled = self.input_tokens = self.output_tokens = 0
        return account

    async def reserve(self, quote: Callable[[], tuple[float, float]]) -> float:
        """Wait until a call fits, and hold the dollars that it may use until `release`.

        `quote` gives the most that it can cost as it stands, and with its shortest useful reply.
        A job is stopped only once its calls in flight have come back, so that none is wasted.
        """
        while True:
            seen, (full, shortest) = self._releases, quote()
            if self.refused is None and (not self.known or self.left <= 0 or shortest > self.left):
                if self._many_jobs:
                    self.refuse(shortest)
                self.refused = shortest
            if not self._holds:
                if self.refused is not None:
                    self.refuse(self.refused)
                return self.hold(min(full, self.left))
            # The first call goes alone, since its bill shows whether quotes can be trusted.
            if self.has_been_billed and self.refused is None and full <= self.left - self.held:
                return self.hold(full)
            while seen == self._releases:
                await asyncio.sleep(_POLL_SECONDS)

    def hold(self, dollars: float) -> float:
        self._holds.append(dollars)
        try:
            self.on_change()
        except BaseException:
            self._holds.pop()
            raise
        return dollars

    def release(self, dollars: float, *, unbilled: float = 0.0) -> None:
        self._holds.remove(dollars)
        self.unbilled += unbilled
        self._releases += 1
        self.on_change()

    def refuse(self, next_call: float | None = None) -> NoReturn:
        if not self.known:
            raise ModelError(
                "the service did not say what a call used, so the budget cannot be kept; "
                f"run without {setting('budget')}"
            )
        facts = [f"${self.spent:.4f} was billed"] if self.spent else []
        if self.unbilled:
            facts.append(f"calls that got no bill may have cost ${self.unbilled:.4f}")
        if self.repriced:
            facts.append(f"earlier calls with no known price count as ${self.repriced:.4f}")
        if next_call and self.left > 0:
            facts.append(f"the next call could cost ${next_call:.4f}")
        state = "is spent" if self.spent or self.unbilled or self.repriced else "is too small"
        because = f" ({', '.join(facts)})" if facts else ""
        remedy = f"raise {setting('budget')} and run again"
        raise ModelError(f"the budget of ${self.limit:g} {state}; {remedy}{because}")
