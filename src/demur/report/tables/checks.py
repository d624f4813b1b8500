"""What a gate that checks did with labelled answers. Intervals count questions, not answers."""

from dataclasses import dataclass

from demur.core.assessment import Assessment
from demur.evaluation.runs.folder import Example
from demur.evaluation.statistics.clustered import clustered_auroc, clustered_rate
from demur.report import wording
from demur.report.parts import Column, ReportTable, Row
from demur.report.studies.study import Study
from demur.report.wording import percent

_SWEEP = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class Checked:
    example: Example
    assessment: Assessment
    # Of the text that would be released. None where no threshold releases one.
    supported: bool | None

    def is_released(self, threshold: float) -> bool:
        return self.assessment.outcome_at(threshold)[0] == "answered"


def checked_answers(study: Study) -> list[Checked]:
    """Without those that failed, or whose trimmed text has no label yet."""
    ((_, _, cell),) = study.principal_cells()
    return [
        Checked(study.questions[one.id], one.assessment, one.correct)
        for one in cell.results
        if one.assessment and one.outcome != "failed"
        if one.correct is not None or one.assessment.answer is None
    ]


def release_row(answers: list[Checked], threshold: float) -> Row:
    released = [one for one in answers if one.is_released(threshold)]
    return {
        "threshold": threshold,
        "released": len(released),
        "unsupported": sum(not one.supported for one in released),
        "coverage": clustered_rate(
            [one.is_released(threshold) for one in answers], _groups(answers)
        ),
        "risk": clustered_rate([not one.supported for one in released], _groups(released)),
    }


def _groups(answers: list[Checked]) -> list[str]:
    return [one.example.cluster for one in answers]


def release_table(answers: list[Checked], threshold: float) -> ReportTable:
    return ReportTable(
        "releases",
        "What each threshold releases",
        "Risk is the share of released answers that hold an unsupported sentence. A threshold "
        "picked from this table promises nothing; demur calibrate chooses one that does.",
        [
            Column("threshold", "Threshold", wording.thousandths),
            Column("released", "Released", wording.whole),
            Column("unsupported", "Of them unsupported", wording.whole),
            Column("coverage", "Coverage", percent),
            Column("risk", "Risk", percent),
        ],
        [release_row(answers, one) for one in sorted({*_SWEEP, threshold})],
    )


def ranking_table(answers: list[Checked], threshold: float) -> ReportTable:
    whole = [
        (one.assessment.score, one.supported, one.example.cluster)
        for one in answers
        if one.assessment.score is not None and one.supported is not None
    ]
    sentences = [
        # A sentence that needed no check goes through, so it counts as supported.
        (1.0 if one.score is None else one.score, not is_marked, answer.example.cluster)
        for answer in answers
        if answer.example.unsupported is not None and answer.assessment.score is not None
        for one in answer.assessment.sentences
        for is_marked in [answer.example.marks_unsupported(one.start, one.end)]
    ]
    levels = {"Answers": whole, "Sentences": sentences}
    return ReportTable(
        "ranking",
        "How well the score tells them apart",
        "AUROC is the chance that a supported one outscores an unsupported one. The last two "
        f"columns are at the threshold {threshold:.3g}. Sentences need labels by span.",
        [
            Column("level", "Level"),
            Column("count", "Count", wording.whole),
            Column("auroc", "AUROC", wording.thousandths),
            Column("passed", "Supported ones passed", percent),
            Column("caught", "Unsupported ones caught", percent),
        ],
        [_ranking_row(level, some, threshold) for level, some in levels.items() if some],
    )


def _ranking_row(level: str, scored: list[tuple[float, bool, str]], threshold: float) -> Row:
    row: Row = {"level": level, "count": len(scored)}
    row["auroc"] = clustered_auroc(*zip(*scored, strict=True))
    for name, label in (("passed", True), ("caught", False)):
        some = [one for one in scored if one[1] == label]
        agreed = [(score >= threshold) == label for score, _, _ in some]
        row[name] = clustered_rate(agreed, [group for _, _, group in some])
    return row
