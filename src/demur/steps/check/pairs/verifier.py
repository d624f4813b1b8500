"""The verifiers that score a claim against the few excerpts that bear on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from demur.core.decision import Verdict
from demur.core.text.language import is_english
from demur.core.text.words import search_terms
from demur.core.typed_calls import Chances, Verify
from demur.models.providers import DEFAULT_VERIFIER
from demur.steps.check.evidence import Evidence
from demur.steps.check.pairs.blend import blended
from demur.steps.check.pairs.claims import Statement, standalone, statements_in
from demur.steps.check.pairs.details import RULES, is_explained, unspelt
from demur.steps.check.pairs.premises import about_the_question
from demur.steps.check.reply import Reply
from demur.steps.check.verifier import EVEN, REASONS, Finding, OtherLanguage
from demur.steps.context import Context
from demur.steps.replies.refusals import is_refusal
from demur.steps.replies.text import Unreadable

# Nearly every reply needs one call. Between a longer one's calls, others get their turn.
_PAIRS_IN_A_CALL = 64
_SMALL_RECORD = 260
_OPENING_CLAIMS = 2
_CONVINCED = 0.65
_ANOTHER_CASE = "the sources say this of another case than the one asked about"


class Trial(NamedTuple):
    """A claim, the excerpts that must bear it out, and the finding if they do not."""

    claim: Statement
    places: tuple[int, ...]
    otherwise: Finding | None = None
    # Whether the excerpts around these are about other cases, and must stay out.
    is_narrow: bool = False


@dataclass(frozen=True)
class PairVerifier:
    """For a `Scorer`, whose probability is the score. Nothing overrules it."""

    context: Context
    # Such models are made for a page of evidence.
    excerpts, characters = 16, 2_400

    async def verify(self, reply: Reply, evidence: Evidence) -> list[Finding]:
        reading = self.context.reading
        claims = await reading(lambda: statements_in(reply, evidence))
        trials = await reading(lambda: self._trials_of(claims, reply, evidence))
        chances = await self._measure([one for some in trials for one in some], evidence)

        def finding(sentence: str, some: list[Trial]) -> Finding:
            if not some:
                return Finding("no_claim", declines=is_refusal(sentence))
            found = [self._finding(one, chances.get(one), evidence) for one in some]
            return _together(some, found, evidence)

        texts = [one.statement for one in reply.sentences]
        return await reading(lambda: list(map(finding, texts, trials)))

    def _trials_of(
        self, claims: list[list[Statement]], reply: Reply, evidence: Evidence
    ) -> list[list[Trial]]:
        asked = search_terms(standalone(evidence.question))
        unsaid = asked - search_terms(reply.text)
        # What follows the answer itself is often about other cases, and rightly so.
        opening = [one for some in claims for one in some][:_OPENING_CLAIMS]

        def trials(claim: Statement) -> list[Trial]:
            return self._trials(claim, asked, unsaid if claim in opening else set(), evidence)

        return [[trial for one in some for trial in trials(one)] for some in claims]

    def _trials(
        self, claim: Statement, asked: set[str], unsaid: set[str], evidence: Evidence
    ) -> list[Trial]:
        index = evidence.index

        def search(among: set[int] | None = None) -> tuple[int, ...]:
            limits = {"most": self.excerpts, "characters": self.characters}
            wanted = claim.hypothesis if claim.text else f"{claim.hypothesis} {claim.around}"
            found = index.search(wanted, **limits, among=among)
            # A field, such as a status, may share no word with what it shows.
            room = _SMALL_RECORD - len(index.premise(found))
            for place in evidence.same_record(found[0]) if found else ():
                room -= len(index.excerpts[place].segment.statement) * (place not in found)
                found += [place] * (room > 0 and place not in found)
            return tuple(found)

        if not (places := search() or self._without_common_words(evidence)):
            return [Trial(claim, ())]
        trials = [Trial(claim, places)]
        if (meant := about_the_question(claim, places[0], asked, unsaid, index)) == places[0]:
            trials = [Trial(claim, self._without_twins(claim, places, evidence), None, True)]
        elif meant is not None:
            trials.append(Trial(claim, (meant,), Finding("not_in_sources", 0, _ANOTHER_CASE), True))
        cited = evidence.cited_by(claim.cites)
        if cited is not None and index.excerpts[places[0]].passage not in cited:
            miscited = Finding("wrong_citation", 0, REASONS["wrong_citation"])
            trials.append(Trial(claim, search(cited), miscited))
        return trials

    def _without_twins(
        self, claim: Statement, places: tuple[int, ...], evidence: Evidence
    ) -> tuple[int, ...]:
        excerpts = evidence.index.excerpts
        unmet = search_terms(claim.hypothesis) - excerpts[places[0]].terms
        return (places[0], *(one for one in places[1:] if unmet & excerpts[one].terms))

    def _without_common_words(self, evidence: Evidence) -> tuple[int, ...]:
        """A translation or a paraphrase may share no word with its source."""
        return tuple(range(min(len(evidence.index.excerpts), self.excerpts)))

    async def _measure(self, trials: list[Trial], evidence: Evidence) -> dict[Trial, Chances]:
        trials = [one for one in dict.fromkeys(trials) if one.places]
        pairs = await self.context.reading(lambda: [self._pair(one, evidence) for one in trials])
        return dict(zip(trials, await self._chances(pairs), strict=True))

    def _pair(self, trial: Trial, evidence: Evidence) -> tuple[str, str]:
        """A link's address is part of the claim, and the sources' own are part of the evidence."""
        claim, premise = trial.claim, evidence.index.premise(trial.places)
        known = [one for one in claim.addresses if evidence.has_literally(one)]
        links = [one for one in claim.addresses if one not in claim.hypothesis]
        said = claim.text if claim.is_code else claim.hypothesis
        return " ".join([premise, *known]), " ".join([said, *links])

    def _finding(self, trial: Trial, chances: Chances | None, evidence: Evidence) -> Finding:
        return _scored(chances.entailment if chances else 0.0)

    async def _chances(self, pairs: Sequence[tuple[str, str]]) -> list[Chances]:
        found: list[Chances] = []
        for start in range(0, len(pairs), _PAIRS_IN_A_CALL):
            call = Verify(tuple(pairs[start : start + _PAIRS_IN_A_CALL]))
            found += await self.context.result("verifier", call, "support")
        if len(found) != len(pairs) or not all(math.isfinite(one.entailment) for one in found):
            raise Unreadable("the verifier did not give one verdict for each sentence")
        return found


class EmbeddedVerifier(PairVerifier):
    """A local entailment model, helped by rules for details and by the words in common."""

    # More evidence than this distracts the model as often as it helps, and is slower.
    excerpts, characters = 4, 600

    @property
    def _is_default(self) -> bool:
        return self.context.verifier["model"] == DEFAULT_VERIFIER

    async def verify(self, reply: Reply, evidence: Evidence) -> list[Finding]:
        def is_readable() -> bool:
            said = (one.statement for one in reply.sentences if one.kind != "code")
            sources = (one.text for one in evidence.index.excerpts[:100])
            return is_english(" ".join(said)) and is_english(" ".join(sources))

        if self._is_default and not await self.context.reading(is_readable):
            raise OtherLanguage
        return await super().verify(reply, evidence)

    def _without_common_words(self, evidence: Evidence) -> tuple[int, ...]:
        return () if self._is_default else super()._without_common_words(evidence)

    async def _measure(self, trials: list[Trial], evidence: Evidence) -> dict[Trial, Chances]:
        """A claim that fails gets a second look: at the sentences around its best excerpt, and at
        the whole of a tool's short result."""
        trials = [one for one in trials if not (one.claim.is_code or _is_only_a_link(one.claim))]
        found = await super()._measure(trials, evidence)

        def looks(one: Trial) -> list[list[int]]:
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
        claim, places, *_ = trial
        if reason := unspelt(claim, evidence):
            return Finding("not_in_sources", 0.0, reason)
        if chances is None:
            return _scored(float(claim.is_code or _is_only_a_link(claim)))
        changes = {
            name: why for name, rule in RULES.items() if (why := rule(claim, places, evidence))
        }
        if chances.entailment >= _CONVINCED:
            changes = {
                k: v for k, v in changes.items() if not is_explained(k, claim, places, evidence)
            }
        if self._is_default:
            score = blended(claim, places, chances, changes, evidence)
        else:
            score = 0.0 if changes else chances.entailment
        if score >= EVEN:
            return Finding("supported", score)
        is_denied = (chances.contradiction or 0) >= EVEN or "negation" in changes
        verdict: Verdict = "contradicted" if is_denied else "not_in_sources"
        return Finding(verdict, score, next(iter(changes.values()), REASONS[verdict]))


def _is_only_a_link(claim: Statement) -> bool:
    return bool(claim.addresses) and claim.hypothesis == " ".join(claim.addresses)


def _scored(score: float) -> Finding:
    if score >= EVEN:
        return Finding("supported", score)
    return Finding("not_in_sources", score, REASONS["not_in_sources"])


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
