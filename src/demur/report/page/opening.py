"""The few sentences that open a study, for someone who must decide."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from demur.evaluation.runs.results import Counts
from demur.report import wording
from demur.report.page.comparison import Comparison, non_answers, non_answers_apart, wrong_of_all
from demur.report.parts import ReportTable, Row
from demur.report.studies.study import Condition, Study
from demur.report.tables.costs import Spending
from demur.report.tables.rates import mean_rates, rates_of
from demur.report.wording import counted, percent


class Bar(NamedTuple):
    """Shares of all questions. The rest got no answer."""

    title: str
    detail: str
    right: float
    wrong: float


@dataclass
class Opening:
    lead: str
    sentences: list[str] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)


def opening_of(study: Study, tests: ReportTable) -> Opening:
    condition = study.gate or study.baseline or study.headline[0]
    rows = [row for row in study.grid[condition].values() if row.n]
    if not rows:
        return Opening("No question has a result yet.")
    pairs = [(old, row) for row in rows if (old := study.baseline_of(row.model)) and old.answered]
    if study.gate and pairs:
        rows = [row for _, row in pairs]
        opening = _compared(study, condition, Comparison([old for old, _ in pairs], rows), tests)
    else:
        opening = _alone(study, condition, rows)
    if study.runs:
        before = _spending(study, [old for old, _ in pairs]) if study.gate and pairs else None
        opening.sentences.append(_cost_sentence(_spending(study, rows), before))
    if len(rows) < len(study.models):
        opening.sentences.append(
            f"This covers {len(rows)} of the {len(study.models)} models; the others ran other "
            "conditions, or are unfinished, and are in the tables."
        )
    return opening


def subject(rows: Sequence[Counts]) -> str:
    return f"For {rows[0].model}" if len(rows) == 1 else f"On average over {len(rows)} models"


def _bar(title: str, detail: str, rows: Sequence[Counts]) -> Bar:
    return Bar(title, detail, fmean(row.correct / row.n for row in rows), wrong_of_all(rows))


def _accuracy(rates: Row, before: Sequence[Counts] = ()) -> str:
    aa = rates["aa"]
    if aa.value is None:
        return "With no answers, accuracy is undefined."
    said = (
        f"Of the answers given, {percent(1 - aa.value)} are wrong "
        f"(95% interval: {percent(1 - aa.high)} to {percent(1 - aa.low)})"
    )
    if risks := [row.wrong / row.answered for row in before if row.answered]:
        said += f", against {percent(fmean(risks))} of the answers with no gate"
    return f"{said}."


def _alone(study: Study, condition: Condition, rows: list[Counts]) -> Opening:
    rates = mean_rates([rates_of(row, None) for row in rows])
    lacking = "No gate was run, so there is nothing to compare with."
    if study.gate:
        needed = "answers of unchecked" if condition.name == "cited" else "results of direct or cot"
        lacking = (
            f"There are no {needed}, so nothing here shows what the gate gains over "
            "no gate, or over abstaining at random."
        )
    lead = (
        f"{subject(rows)}, {percent(rates['hr'].value)} of the questions get a wrong answer under "
        f"“{condition}”, and {percent(rates['coverage'].value)} are answered."
    )
    apart = [non_answers_apart(study, row) for row in rows]
    if named := non_answers(rows, apart):
        lead += f" That counts {named} as wrong; without them it is {percent(wrong_of_all(apart))}."
    bar = _bar("With the gate" if study.gate else "No gate", str(condition), rows)
    return Opening(lead, [_accuracy(rates), lacking], [bar])


def _compared(study: Study, gate: Condition, paper: Comparison, tests: ReportTable) -> Opening:
    rows, rates = paper.after, paper.rates
    plain = Comparison([non_answers_apart(study, old) for old in paper.before], rows)
    named = non_answers(paper.before, plain.before)
    coverage, at_random = rates["coverage"].value, rates["random_hr"].value
    lead = (
        f"{subject(rows)}, {percent(wrong_of_all(paper.before))} of the questions get a wrong "
        f"answer with no gate. With the gate {percent(wrong_of_all(rows))} do, and "
        f"{percent(coverage)} are answered."
    )
    if paper.is_worse:
        lead += " The gate is worse than no gate."
    sentences = [f"The gate is “{gate}”, compared with “{study.baseline}”{_on_which(study, rows)}."]
    bars = [_bar("No gate", str(study.baseline), paper.before)]
    if named:
        lead += (
            f" The first figure counts {named} as wrong; without them it is "
            f"{percent(wrong_of_all(plain.before))}"
            f"{', and the gate is worse' if plain.is_worse and not paper.is_worse else ''}."
        )
        bars.append(_bar("No gate", f"with its {named} as not answered", plain.before))
        # The paired test rewards the gate for each of them, so it is no evidence here.
        sentences.append(f"With the {named} as wrong, as in the paper, {paper.against_chance()}")
        if all(old.answered for old in plain.before):
            sentences.append(f"Without them, {plain.against_chance()}")
    else:
        chance = paper.against_chance(tests)
        sentences.append(chance[0].upper() + chance[1:])
    bars.append(_bar("With the gate", str(gate), rows))
    how = f"abstaining as often{', from the first bar' if named else ''}"
    bars.append(Bar("At random", how, max(coverage - at_random, 0), at_random))
    return Opening(lead, [*sentences, _accuracy(rates, plain.before)], bars)


def _on_which(study: Study, rows: Sequence[Counts]) -> str:
    least, most = min(row.n for row in rows), max(row.n for row in rows)
    if least == study.size or not study.runs:
        return ""
    count = counted(most, "question") if least == most else f"{least:,} to {most:,} questions"
    return f" on the {count} that both finished"


def _spending(study: Study, rows: Sequence[Counts]) -> Spending:
    cells = (study.cells[row.model, Condition.of(row)] for row in rows)
    return Spending.of_serving([result for cell in cells for result in cell.finished])


def _cost_sentence(spending: Spending, before: Spending | None) -> str:
    sentence = f"A question takes {spending.calls:.1f} calls and {spending.tokens:,.0f} tokens"
    if before:
        sentence += f", against {before.calls:.1f} and {before.tokens:,.0f} with no gate"
    if spending.cost is None:
        return f"{sentence}. The price is unknown."
    if not spending.cost:
        return f"{sentence}. No service charges for them."
    sentence += f". A thousand questions cost {wording.dollars(spending.cost * 1000)}"
    if before and before.cost is not None:
        sentence += f", against {wording.dollars(before.cost * 1000)}"
    return f"{sentence}."
