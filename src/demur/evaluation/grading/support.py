"""Grading a checked answer by the labels that came with it."""

from demur.core.assessment import Assessment
from demur.evaluation.runs.folder import Example


def is_supported(example: Example, assessment: Assessment) -> bool | None:
    """None for a trimmed answer with a label on the whole only, which is about another text."""
    if assessment.answer is None:
        return None
    if assessment.answer == example.question.answer:
        return example.supported
    if example.unsupported is None:
        return None
    kept = [sentence for sentence in assessment.sentences if sentence.supported is not False]
    return not any(example.marks_unsupported(one.start, one.end) for one in kept)
