"""What every verifier is given, and what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from demur.core.decision import Citation, Verdict
from demur.steps.check.evidence import Evidence
from demur.steps.check.reply import Reply

# A verifier calls a sentence supported from this score up.
EVEN = 0.5
REASONS: dict[Verdict, str] = {
    "contradicted": "the sources say otherwise",
    "not_in_sources": "the sources do not say this",
    "wrong_citation": "the source that it cites does not say this",
}


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    # How likely the sentence is to be supported. None if it claims nothing.
    score: float | None = None
    reason: str | None = None
    citations: Sequence[Citation] = ()
    # Whether it only says that something is not known.
    declines: bool = False


class Verifier(Protocol):
    async def verify(self, reply: Reply, evidence: Evidence) -> list[Finding]:
        """One finding for each sentence. Raises `Unreadable` or `CallFailed`."""
