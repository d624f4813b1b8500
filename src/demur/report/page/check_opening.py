"""The sentences that open a study of checked answers."""

from demur.evaluation.runs.results import Cell
from demur.report.page.opening import Bar, Opening
from demur.report.tables.checks import release_row, threshold_of
from demur.report.wording import counted, percent

_LIMITS = (
    "Here “right” means that the sources support every sentence. That is not the same as true, "
    "since a source can be wrong, or as complete."
)


def check_opening(cell: Cell) -> Opening:
    if not (answers := cell.results):
        return Opening("No answer has a result yet.")
    row, total = release_row(cell), len(answers)
    labels = [
        one.correct if one.example.supported is None else one.example.supported for one in answers
    ]
    flawed, risk = labels.count(False) / total, row["risk"]
    lead = (
        f"{percent(flawed)} of these answers hold an unsupported sentence. At {threshold_of(cell)}"
    )
    lead += f", the check releases {percent(row['coverage'].value)} of all answers"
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
            Bar("With the check", f"at {threshold_of(cell)}", released - wrong, wrong),
            Bar("At random", "releasing as many", released * (1 - flawed), released * flawed),
        ],
    )
