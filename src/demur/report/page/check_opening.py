"""The sentences that open a study of checked answers."""

from demur.report.page.opening import Bar, Opening
from demur.report.tables.checks import Checked, release_row
from demur.report.wording import counted, percent

_LIMITS = (
    "Here “right” means that the sources support every sentence. That is not the same as true, "
    "since a source can be wrong, or as complete."
)


def check_opening(answers: list[Checked], threshold: float) -> Opening:
    if not answers:
        return Opening("No answer has a result yet.")
    row, total = release_row(answers, threshold), len(answers)
    labels = [
        one.supported if one.example.supported is None else one.example.supported for one in answers
    ]
    flawed, risk = labels.count(False) / total, row["risk"]
    lead = f"{percent(flawed)} of these answers hold an unsupported sentence. At the threshold "
    lead += f"{threshold:.3g}, the check releases {percent(row['coverage'].value)} of all answers"
    if risk.value is not None:
        lead += (
            f", and {percent(risk.value)} of those hold one "
            f"(95% interval: {percent(risk.low)} to {percent(risk.high)})"
        )
    questions = len({one.example.cluster for one in answers})
    shared = (
        f"The {counted(total, 'answer')} are to {counted(questions, 'question')}. Answers to one "
        "question are not independent, and the intervals allow for that."
    )
    wrong, released = row["unsupported"] / total, row["released"] / total
    return Opening(
        f"{lead}.",
        [_LIMITS, *([shared] if questions < total else [])],
        [
            Bar("No check", "all released", labels.count(True) / total, flawed),
            Bar("With the check", f"at {threshold:.3g}", released - wrong, wrong),
            Bar("At random", "releasing as many", released * (1 - flawed), released * flawed),
        ],
    )
