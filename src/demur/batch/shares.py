"""A budget dealt out to workers on other machines, whose bills arrive later, or never."""

from dataclasses import dataclass

from demur.models.wrappers.budget import Budget, Quote

# Of the whole budget, in one deal. A kill can forfeit this much.
_PART = 0.25


@dataclass(frozen=True)
class Spending:
    """A worker's meter since it started."""

    worker: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    spent: float = 0.0
    unbilled: float = 0.0
    known: bool = True
    refused: Quote | None = None
    # It was restarted, and cannot say what it spent before.
    lost: bool = False

    @classmethod
    def taken_from(cls, budget: Budget, worker: str, *, lost: bool) -> "Spending":
        counts = (budget.input_tokens, budget.output_tokens, budget.spent, budget.unbilled)
        return cls(worker, *counts, budget.known, budget.refused, lost)


class Shares:
    """Holds every worker's share on the budget until its bills come."""

    def __init__(self, budget: Budget, workers: int, *, all_that_is_left: bool) -> None:
        self._budget = budget
        self._reported: dict[str, Spending] = {}
        self._lost: set[str] = set()
        self._held = 0.0
        self.each: float | None = None
        self.ran_short = False
        self.refused: Quote | None = None
        if budget.limit is not None:
            self._held = min(budget.left, budget.limit * (1 if all_that_is_left else _PART))
            self.each = self._held / workers

    def __enter__(self) -> "Shares":
        self._budget.hold(self._held)
        return self

    def settle(self, now: Spending) -> None:
        self.refused = now.refused or self.refused
        self.ran_short |= now.lost or now.refused is not None
        if now.lost:
            self._lost.add(now.worker)
            return
        before = self._reported.get(now.worker, Spending())
        if now.input_tokens < before.input_tokens:
            before = Spending()  # restarted, with no budget to lose count of
        self._reported[now.worker] = now
        cost, unbilled = max(now.spent - before.spent, 0.0), now.unbilled - before.unbilled
        self._budget.charge(
            now.input_tokens - before.input_tokens, now.output_tokens - before.output_tokens, cost
        )
        self._budget.known &= now.known
        held, self._held = self._held, self._budget.hold(max(self._held - cost - unbilled, 0.0))
        self._budget.release(held, unbilled=unbilled)

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        last = (self._reported.get(worker, Spending()) for worker in self._lost)
        forfeit = sum(max((self.each or 0.0) - one.spent - one.unbilled, 0.0) for one in last)
        self._budget.release(self._held, unbilled=self._held if failure else forfeit)
