"""What the opening says of a gate that answers from sources, with grades or without."""

from demur.evaluation.grading.awaiting import how_to_grade
from demur.report.page.opening import Opening, subject
from demur.report.parts import ReportTable, Row
from demur.report.studies.study import Condition, Study
from demur.report.tables.rates import mean_rates, mean_rows
from demur.report.wording import percent

_UNKNOWN = "How many answers are wrong is not known until they are graded."
_NEVER_FOUND = (
    "The search never found a right page. If the file names pages, check that it gives their "
    "paths within the folder, their file names or their URLs."
)


def _means(study: Study, table: ReportTable, condition: Condition | None = None) -> dict[str, str]:
    models = study.grid[study.gate or study.headline[0]]
    rows: list[Row] = [
        {key: value for key, value in row.items() if hasattr(value, "low")}
        for row in table.rows
        if row.get("condition") == condition and row["model"] in models
    ]
    return {key: percent(mean.value) for key, mean in mean_rates(rows).items()} if rows else {}


def sources_sentences(study: Study, search: ReportTable, answers: ReportTable) -> list[str]:
    found, gate = _means(study, search), _means(study, answers, study.gate)
    before = _means(study, answers, study.baseline)

    def against(name: str) -> str:
        return f", against {before[name]} with no gate" if name in before else ""

    sentences = []
    if found:
        sentences.append(
            f"The search finds a right page among its first three for {found['first_3']} of the "
            "answerable questions."
        )
    if "answered" in gate:
        sentences.append(
            f"The gate answers {gate['answered']} of the answerable questions{against('answered')}."
        )
    if "cited_rightly" in gate:
        sentences[-1] += f" {gate['cited_rightly']} get an answer that cites a right page."
    if "declined" in gate:
        sentences.append(
            f"The gate declines {gate['declined']} of the unanswerable questions"
            f"{against('declined')}."
        )
    return sentences


def sources_cautions(study: Study, search: ReportTable) -> list[str]:
    waiting = [f"{how_to_grade(run)}." for run in study.distinct_runs if run.ungraded]
    return waiting + [_NEVER_FOUND] * any(not row["all_found"].value for row in search.rows)


def ungraded_opening(study: Study) -> Opening:
    coverage = {
        row["condition"]: percent(row["coverage"].value) for row in mean_rows(study, study.grid)
    }
    gate = study.gate or study.headline[0]
    if study.checks:
        return Opening(f"The check releases {coverage[gate]} of the answers. {_UNKNOWN}")
    lead = f"{subject(list(study.grid[gate].values()))}, the gate answers {coverage[gate]} of the "
    if study.baseline is None:
        return Opening(f"{lead}questions. {_UNKNOWN}")
    return Opening(
        f"{lead}questions, against {coverage[study.baseline]} with no gate. {_UNKNOWN}",
        [f"The gate is “{gate}”, compared with “{study.baseline}”."],
    )
