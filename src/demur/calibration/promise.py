"""A policy's promise, in words."""

from collections.abc import Sequence

from demur.evaluation.grading.grader import THE_JUDGE
from demur.gate.policy import Evidence

_NAMED_AT_MOST = 5


def percent(share: float) -> str:
    return f"{share * 100:.4g}%"


def tries_in_words(count: int) -> str:
    return "1 earlier try" if count == 1 else f"{count:,} earlier tries"


def listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMED_AT_MOST
    return "; ".join([*names[:_NAMED_AT_MOST], *[f"and {more:,} more"] * (more > 0)])


def promise_of(
    evidence: Evidence, distinct: int, parts: Sequence[str], left_out: Sequence[str], checks: bool
) -> str:
    """`parts` and `left_out` are names. `checks` is for a gate that checks given answers."""
    size = f"{evidence.questions:,}"
    if distinct < evidence.questions:
        size += f" ({distinct:,} distinct)"
    claim = _of_support(evidence, size) if checks else _of_answers(evidence, size)
    sentences = [f"With {percent(evidence.confidence)} confidence, {claim}."]
    if len(parts) > 1:
        sentences.append(f"It holds within each of these: {listed(parts)}.")
    elif parts and left_out:
        sentences.append(f"It is about {parts[0]}.")
    if left_out:
        sentences.append(f"Left out, and not certified: {listed(left_out)}.")
    if THE_JUDGE in evidence.graded_by:
        sentences.append("This promise is about that judge's opinion, and people may disagree.")
    if checks:
        sentences.append("Supported by the sources is not the same as true, or as complete.")
    return " ".join(sentences)


def _of_answers(evidence: Evidence, size: str) -> str:
    claims = {
        "risk": f"at most {percent(evidence.bound)} of the answers given are wrong",
        "hr": f"at most {percent(evidence.bound)} of all questions get a wrong answer",
        "cost": f"a question costs at most {evidence.bound:.4g} on average",
    }
    return (
        f"{claims[evidence.measure]}, on questions like these {size} as graded by "
        f"{evidence.graded_by}, and about {evidence.answered / evidence.questions:.0%} of "
        "questions get an answer"
    )


def _of_support(evidence: Evidence, size: str) -> str:
    share, flaw = f"at most {percent(evidence.bound)} of", "hold an unsupported sentence"
    claims = {
        "risk": f"{share} released answers {flaw}",
        "hr": f"{share} all answers are released and {flaw}",
        "cost": f"an answer costs at most {evidence.bound:.4g} on average",
    }
    return (
        f"{claims[evidence.measure]}, on answers to questions like these {size} as judged by "
        f"{evidence.graded_by}, and about {evidence.answered / evidence.questions:.0%} of answers "
        "are released"
    )
