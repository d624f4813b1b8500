"""Whether the passages bear out a claim or an answer. No model is asked: this checks the model."""

from collections.abc import Sequence

from demur.core.decision import Claim
from demur.core.question import Question
from demur.core.words import WORD, YES_OR_NO, content, words


class Passages:
    def __init__(self, question: Question) -> None:
        self._texts = [f" {' '.join(words(passage))} " for passage in question.passages]
        self._content = {word for passage in question.passages for word in content(passage)}
        self._asked = content(" ".join([question.text, *(text for _, text in question.history)]))
        self._offers_choice = "or" in words(question.text)

    def support(self, claim: str, quote: str | None) -> bool:
        """The quote is in a passage, it is about the claim, and it holds the claim's numbers."""
        quoted = words(quote or "")
        if len(quoted) < 2 or not any(f" {' '.join(quoted)} " in text for text in self._texts):
            return False
        claimed, cited = content(claim), content(quote or "")
        numbers = {word for word in claimed - self._asked if word[0].isdigit()}
        # A quote may say "it" for a name. It must hold at least half of the rest.
        plain = claimed - _names_and_numbers(claim) or claimed
        is_about_it = bool(plain & cited) and 2 * len(plain & cited) >= len(plain)
        return is_about_it and numbers <= cited and self._hold(claim)

    def give(self, answer: str, claims: Sequence[Claim]) -> bool:
        """The passages hold the answer, and it comes from the claims that quoted them."""
        said = content(answer)
        if said <= YES_OR_NO:
            return True
        # An answer that only repeats the question is none, unless the question offered a choice.
        added = said - self._asked or (said if self._offers_choice else set())
        if said & self._asked - self._content:
            return False  # it affirms a part of the question that the passages never mention
        cited = " ".join(f"{c.claim} {c.quote}" for c in claims if c.accepted and c.supported)
        return bool(added & (content(cited) or self._content)) and self._hold(answer)

    def _hold(self, text: str) -> bool:
        """Of what `text` adds to the question, the passages have every name and number, and at
        least half of the words. The rest may be paraphrase."""
        added = content(text) - self._asked - YES_OR_NO
        missing = added - self._content
        return not missing & _names_and_numbers(text) and 2 * len(missing) <= len(added)


def _names_and_numbers(text: str) -> set[str]:
    found = (
        word[0]
        for word in WORD.finditer(text)
        if word[0][0].isdigit() or (word[0][0].isupper() and word.start() > 0)
    )
    return content(" ".join(found))
