"""The few sentences that open a study, for someone who must decide."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from demur.evaluation.runs.results import Counts
from demur.report import wording
from demur.report.parts import ReportTable, Row
from demur.report.studies.study import Condition, Study
from demur.report.tables.costs import Spending, mean_spending
from demur.report.tables.rates import mean_rates, rates_of
from demur.report.wording import counted, percent

# Below this, a bootstrap over questions is too narrow to call a gain real.
_QUESTIONS_TO_JUDGE_BY = 30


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


def opening_of(study: Study, cost: ReportTable, tests: ReportTable) -> Opening:
    condition = study.gate or study.baseline or study.principal[0]
    rows = [row for row in study.grid[condition].values() if row.n]
    if not rows:
        return Opening("No question has a result yet.")
    pairs = [(old, row) for row in rows if (old := study.baseline_of(row.model)) and old.answered]
    if study.gate and pairs:
        rows = [row for _, row in pairs]
        opening = _compared(study, condition, pairs, tests)
    else:
        opening = _alone(study, condition, rows)
    compared = study.baseline if study.gate and pairs else None
    if spending := _spending(cost, rows, condition):
        opening.sentences.append(_cost_sentence(spending, _spending(cost, rows, compared)))
    if len(rows) < len(study.models):
        opening.sentences.append(
            f"This covers {len(rows)} of the {len(study.models)} models; the others ran other "
            "conditions, or have no results, and are in the tables."
        )
    return opening


def subject(rows: Sequence[Counts]) -> str:
    return f"For {rows[0].model}" if len(rows) == 1 else f"On average over {len(rows)} models"


def _bar(title: str, detail: str, rows: Sequence[Counts]) -> Bar:
    right = fmean(row.correct / row.n for row in rows)
    return Bar(title, detail, right, fmean(row.wrong / row.n for row in rows))


def _accuracy(rates: Row) -> str:
    aa = rates["aa"]
    if aa.value is None:
        return "With no answers, accuracy is undefined."
    return (
        f"Of the answers given, {percent(1 - aa.value)} are wrong "
        f"(95% interval: {percent(1 - aa.high)} to {percent(1 - aa.low)})."
    )


def _alone(study: Study, condition: Condition, rows: list[Counts]) -> Opening:
    rates = mean_rates([rates_of(row, None) for row in rows])
    lacking = "No gate was run, so there is nothing to compare with."
    if study.gate:
        needed = "answers of unchecked" if condition.name == "cited" else "results of direct or cot"
        lacking = (
            f"There are no {needed}, so nothing here shows what the gate gains over "
            "no gate, or over abstaining at random."
        )
    return Opening(
        f"{subject(rows)}, {percent(rates['hr'].value)} of the questions get a wrong answer under "
        f"“{condition}”, and {percent(rates['coverage'].value)} are answered.",
        [_accuracy(rates), lacking],
        [_bar("With the gate" if study.gate else "No gate", str(condition), rows)],
    )


def _compared(
    study: Study, gate: Condition, pairs: list[tuple[Counts, Counts]], tests: ReportTable
) -> Opening:
    olds, rows = zip(*pairs, strict=True)
    rates = mean_rates([rates_of(row, old) for old, row in pairs])
    before = _bar("No gate", str(study.baseline), olds)
    after = _bar("With the gate", str(gate), rows)
    coverage, at_random = rates["coverage"].value, rates["random_hr"].value
    chance = f"Abstaining just as often at random would leave {percent(at_random)} wrong"
    if before.wrong > at_random > after.wrong:
        share = (before.wrong - at_random) / (before.wrong - after.wrong)
        chance += f", so chance gives {share:.0%} of the reduction. {_evidence(gate, pairs, tests)}"
    elif at_random > after.wrong:
        chance += f". {_evidence(gate, pairs, tests)}"
    else:
        chance += ", so the gate does no better than chance."
    return Opening(
        f"{subject(rows)}, {percent(before.wrong)} of the questions get a wrong answer with no "
        f"gate. With the gate {percent(after.wrong)} do, and {percent(coverage)} are answered.",
        [
            f"The gate is “{gate}”, compared with “{study.baseline}”. {_accuracy(rates)}",
            chance.strip(),
        ],
        [
            before,
            after,
            Bar("At random", "abstaining as often", max(coverage - at_random, 0), at_random),
        ],
    )


def _evidence(gate: Condition, pairs: list[tuple[Counts, Counts]], tests: ReportTable) -> str:
    if len(pairs) > 1:
        better = sum((row.aa or 0) > (old.aa or 0) for old, row in pairs)
        return f"The gate is ahead of chance for {better} of the {len(pairs)} models."
    for row in tests.rows:
        if (row["model"], row["condition"]) == (pairs[0][1].model, gate):
            # A bootstrap is too sure of a handful of differences; the exact test is not.
            differs = row["questions"] >= _QUESTIONS_TO_JUDGE_BY and row["mcnemar_p"] < 0.025
            if differs and (row["aa_increase"].low or 0) > 0:
                return "The gate's lead over chance is too large to be luck, at 95% confidence."
            return f"On {counted(row['questions'], 'question')}, the gate's lead could be luck."
    return ""


def _spending(
    cost: ReportTable, rows: Sequence[Counts], condition: Condition | None
) -> Spending | None:
    models = {row.model for row in rows}
    chosen = [row for row in cost.rows if row["condition"] == condition and row["model"] in models]
    return mean_spending(chosen) if chosen else None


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


def incomplete_warning(study: Study) -> str | None:
    if not study.unfinished:
        return None
    total = study.size * len(study.models)
    return f"Incomplete: {study.unfinished:,} of {total:,} results failed or were not reached"


def cautions(study: Study) -> list[str]:
    """Why a study's figures may look better than they would on new questions."""
    used: dict[tuple[str, str], set[str]] = {}
    for model, _, cell in study.principal_cells():
        if blend := cell.arm.gate.blend:
            used.setdefault((model, "blend was fitted"), set()).update(blend.fitted_on)
        if (policy := study.runs[model].manifest.policy) and policy.bound_to:
            used[model, "policy was calibrated"] = set(policy.bound_to.calibrated_on)
    prints = [example.question.fingerprint for example in study.questions.values()] if used else []
    return [
        f"For {model}, the {what} on {overlap:,} of these {study.size:,} questions, so the results "
        "that include them flatter it."
        for (model, what), seen in used.items()
        if (overlap := sum(one in seen for one in prints))
    ]
