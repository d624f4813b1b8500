"""The verifiers that score a claim against the few excerpts that bear on it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from demur.core.decision import Verdict
from demur.core.text.words import search_terms
from demur.core.typed_calls import Chances, Verify
from demur.steps.check.evidence import Evidence
from demur.steps.check.pairs.blend import blended
from demur.steps.check.pairs.claims import Reader, Statement, standalone
from demur.steps.check.pairs.details import RULES, is_explained, unspelt
from demur.steps.check.pairs.premises import Premises, Trial
from demur.steps.check.reply import Reply
from demur.steps.check.verifier import EVEN, REASONS, Finding
from demur.steps.context import Context
from demur.steps.replies.refusals import is_refusal
from demur.steps.replies.text import Unreadable

# Nearly every reply needs one call. Between a longer one's calls, others get their turn.
_PAIRS_IN_A_CALL = 64
_OPENING_CLAIMS = 2
_CONVINCED = 0.65


@dataclass(frozen=True)
class PairVerifier:
    """For a `Scorer`, whose probability is the score. Nothing overrules it."""

    context: Context
    # Such models are made for a page of evidence.
    excerpts, characters = 16, 2_400

    async def verify(self, reply: Reply, evidence: Evidence) -> list[Finding]:
        reading = self.context.reading
        trials = await reading(lambda: self._trials(reply, evidence))
        chances = await self._measure([one for some in trials for one in some], evidence)

        def finding(sentence: str, some: list[Trial]) -> Finding:
            if not some:
                return Finding("no_claim", declines=is_refusal(sentence))
            found = [self._finding(one, chances.get(one), evidence) for one in some]
            return _together(some, found, evidence)

        texts = [one.statement for one in reply.sentences]
        return await reading(lambda: list(map(finding, texts, trials)))

    def _trials(self, reply: Reply, evidence: Evidence) -> list[list[Trial]]:
        """For each sentence."""
        # A translation may share no word with its source. The default model reads only English.
        most = 0 if self.context.has_default_verifier else self.excerpts
        first = tuple(range(min(most, len(evidence.index.excerpts))))
        premises = Premises(evidence, self.excerpts, self.characters, first)
        claims = list(Reader(reply, evidence).statements())
        asked = search_terms(standalone(evidence.question))
        unsaid = asked - search_terms(reply.text)
        # What follows the answer itself is often about other cases, and rightly so.
        opening = [one for some in claims for one in some][:_OPENING_CLAIMS]

        def trials(claim: Statement) -> Iterator[Trial]:
            return premises.trials(claim, asked, unsaid if claim in opening else set())

        return [[trial for one in some for trial in trials(one)] for some in claims]

    async def _measure(self, trials: list[Trial], evidence: Evidence) -> dict[Trial, Chances]:
        trials = [one for one in dict.fromkeys(trials) if one.places]
        pairs = await self.context.reading(lambda: [self._pair(one, evidence) for one in trials])
        found: list[Chances] = []
        for start in range(0, len(pairs), _PAIRS_IN_A_CALL):
            call = Verify(tuple(pairs[start : start + _PAIRS_IN_A_CALL]))
            found += await self.context.result("verifier", call, "support")
        if len(found) != len(pairs) or not all(math.isfinite(one.entailment) for one in found):
            raise Unreadable("the verifier did not give one verdict for each sentence")
        return dict(zip(trials, found, strict=True))

    def _pair(self, trial: Trial, evidence: Evidence) -> tuple[str, str]:
        """A link's address is part of the claim, and the sources' own are part of the evidence."""
        claim, premise = trial.claim, evidence.index.premise(trial.places)
        known = [one for one in claim.addresses if evidence.has_literally(one)]
        links = [one for one in claim.addresses if one not in claim.hypothesis]
        said = claim.text if claim.is_code else claim.hypothesis
        return " ".join([premise, *known]), " ".join([said, *links])

    def _finding(self, trial: Trial, chances: Chances | None, evidence: Evidence) -> Finding:
        return _scored(chances.entailment if chances else 0.0)


class EmbeddedVerifier(PairVerifier):
    """A local entailment model, helped by rules for details and by the words in common."""

    # More evidence than this distracts the model as often as it helps, and is slower.
    excerpts, characters = 4, 600

    async def _measure(self, trials: list[Trial], evidence: Evidence) -> dict[Trial, Chances]:
        """A claim that fails gets a second look: at the sentences around its best excerpt, and at
        the whole of a tool's short result."""
        trials = [one for one in trials if not _needs_no_model(one.claim)]
        found = await super()._measure(trials, evidence)

        def looks(one: Trial) -> list[Sequence[int]]:
            whole = [] if one.otherwise else evidence.short_result(one.claim.hypothesis)
            return [evidence.with_neighbours(one.places[0]), whole]

        again = [
            (one, one._replace(places=tuple(places)))
            for one, chances in found.items()
            if chances.entailment < EVEN and not one.is_narrow
            for places in looks(one)
        ]
        second = await super()._measure([other for _, other in again], evidence)
        for one, other in again:
            if other in second and second[other].entailment > found[one].entailment:
                found[one] = second[other]
        return found

    def _pair(self, trial: Trial, evidence: Evidence) -> tuple[str, str]:
        return evidence.index.premise(trial.places), trial.claim.hypothesis

    def _finding(self, trial: Trial, chances: Chances | None, evidence: Evidence) -> Finding:
        if reason := unspelt(trial.claim, evidence):
            return Finding("not_in_sources", 0.0, reason)
        if chances is None:
            return _scored(float(_needs_no_model(trial.claim)))
        changes = {name: why for name, rule in RULES.items() if (why := rule(trial, evidence))}
        if chances.entailment >= _CONVINCED:
            changes = {k: v for k, v in changes.items() if not is_explained(k, trial, evidence)}
        if self.context.has_default_verifier:
            score = blended(trial, chances, changes, evidence)
        else:
            score = 0.0 if changes else chances.entailment
        is_denied = (chances.contradiction or 0) >= EVEN or "negation" in changes
        return _scored(score, "contradicted" if is_denied else "not_in_sources", *changes.values())


def _needs_no_model(claim: Statement) -> bool:
    """Code, or a link alone, is right if the sources have it to the letter."""
    is_link = bool(claim.addresses) and claim.hypothesis == " ".join(claim.addresses)
    return claim.is_code or is_link


def _scored(score: float, verdict: Verdict = "not_in_sources", *reasons: str) -> Finding:
    """The verdict and the first reason are for a score that fails."""
    if score >= EVEN:
        return Finding("supported", score)
    return Finding(verdict, score, reasons[0] if reasons else REASONS[verdict])


def _together(trials: list[Trial], found: list[Finding], evidence: Evidence) -> Finding:
    """A sentence is as strong as its weakest trial."""
    score = min(one.score or 0.0 for one in found)
    cited = [
        citation
        for trial in trials
        if trial.otherwise is None
        for citation in evidence.citations(trial.claim.hypothesis, trial.places)
    ]
    failed = (t.otherwise or one for t, one in zip(trials, found, strict=True) if one.reason)
    return replace(next(failed, found[0]), score=score, citations=list(dict.fromkeys(cited)))
