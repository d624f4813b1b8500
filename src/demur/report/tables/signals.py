"""How well each recorded signal tells right answers from wrong ones, and what it costs."""

from collections.abc import Sequence
from dataclasses import dataclass

from demur.calibration.from_run import served_score
from demur.core.assessment import ANSWER_RELEVANCE, GROUNDS
from demur.core.spec import BLEND, GateSpec
from demur.evaluation.runs.results import Cell, Result
from demur.evaluation.statistics.intervals import Estimate
from demur.evaluation.statistics.ranking import aurc, auroc, auroc_interval
from demur.gate.variants import UNCHECKED
from demur.report import wording
from demur.report.parts import MODEL, Column, ReportTable, Row
from demur.report.studies.study import Study
from demur.report.tables.costs import PER_QUESTION, Spending
from demur.steps.signals.catalogue import SIGNALS, SUPPORT


@dataclass(frozen=True)
class Scored:
    """One signal's scores for one variant's candidate answers."""

    model: str
    variant: str
    signal: str
    # Whether the variant's gate used it.
    in_use: bool
    scores: list[float]
    correct: list[bool]
    questions: int
    # No candidates were made below this threshold.
    floor: float | None
    # How many of the answers a blend was fitted on.
    fitted_on: int
    spending: Spending
    extra_calls: float

    @property
    def covers(self) -> str:
        limits = []
        if self.signal == ANSWER_RELEVANCE:
            limits.append("answers with some support")
        if self.floor:
            limits.append(f"only from {self.floor:g}")
        if self.fitted_on:
            limits.append(f"fitted on {self.fitted_on:,} of them")
        return "; ".join(limits) or "all answers"


def scored_signals(study: Study) -> list[Scored]:
    # A variant's lowest threshold has the most candidates.
    widest: dict[tuple[str, str], Cell] = {}
    for model in study.runs:
        for condition in study.grid:
            if condition.name != UNCHECKED and (cell := study.cells.get((model, condition))):
                widest.setdefault((model, condition.name), cell)
    return [one for cell in widest.values() for one in _signals_of(cell) if one.scores]


def _signals_of(cell: Cell) -> list[Scored]:
    gate, done = cell.arm.gate, cell.finished
    recorded = {name for one in done for name in one.assessment.recorded}
    known = (gate.signal, *GROUNDS) if gate.cites else (*SIGNALS, SUPPORT.name, *gate.own_signals)
    names = [name for name in known if name in recorded]
    signals = [_scored(cell, name, gate.scored_by(name), done) for name in names]
    if gate.blend and recorded:
        signals.insert(0, _scored(cell, BLEND, gate, done))
        fitted = set(gate.blend.fitted_on)
        fresh = [one for one in done if one.example.question.fingerprint not in fitted]
        if len(fresh) < len(done):
            signals.insert(1, _scored(cell, f"{BLEND}, held out", gate, fresh))
    return signals


def _scored(cell: Cell, name: str, gate: GateSpec, results: Sequence[Result]) -> Scored:
    fitted = set(gate.blend.fitted_on if gate.blend else ())
    scores, correct, fitted_on, usual, extra = [], [], 0, [], []
    for result in results:
        question, spent = result.example.question, result.assessment.spent
        choice = bool(question.options)
        usual += [spent[stage] for stage in ("search", "claims", "answer") if stage in spent]
        parts = GROUNDS if gate.cites and name not in GROUNDS else gate.signal_names(choice)
        extra += [spent[one] for one in parts if one in spent]
        score = served_score(result.assessment, gate, choice)
        if score is not None and result.correct is not None:
            scores.append(score)
            correct.append(result.correct)
            fitted_on += bool(fitted) and question.fingerprint in fitted
    # A gate that can score before it answers makes no candidate below its lowest threshold.
    cut = any(one.assessment.early_score is not None for one in results)
    size = max(len(results), 1)
    return Scored(
        model=cell.plan.model,
        variant=cell.arm.gate.variant,
        signal=name,
        in_use=name == cell.arm.gate.signal,
        scores=scores,
        correct=correct,
        questions=size,
        floor=cell.tau if cut and not cell.arm.always_answer else None,
        fitted_on=fitted_on,
        spending=Spending.per_question(usual + extra, size),
        extra_calls=Spending.per_question(extra, size).calls,
    )


def _row(one: Scored) -> Row:
    interval = auroc_interval(one.scores, one.correct) or ()
    return {
        "model": one.model,
        "condition": one.variant,
        "signal": one.signal,
        "in_use": one.in_use,
        "answers": len(one.scores),
        "auroc": Estimate(auroc(one.scores, one.correct), *interval),
        "aurc": aurc(one.scores, one.correct),
        "random_aurc": one.correct.count(False) / len(one.correct),
        **one.spending.per("question"),
        "extra_calls": one.extra_calls,
        "fitted_on": one.fitted_on,
        "covers": one.covers,
    }


def signal_table(signals: Sequence[Scored]) -> ReportTable:
    return ReportTable(
        "signals",
        "Each signal",
        "AUROC is the chance that a right answer outscores a wrong one: 0.5 is blind and 1 is "
        "perfect. AURC is the area under risk against coverage, and lower is better. Each variant "
        "is scored on its own answers, withheld ones too, where the run made them. The spending is "
        "for scoring them all, with the signal's extra calls. Questions that a blend was fitted on "
        "flatter it.",
        [
            MODEL,
            Column("condition", "Variant"),
            Column("signal", "Signal"),
            Column("auroc", "AUROC", wording.thousandths),
            Column("aurc", "AURC", wording.thousandths),
            Column("random_aurc", "AURC at random", wording.thousandths),
            Column("extra_calls", "Extra calls", wording.tenths),
            *PER_QUESTION,
            Column("cost_per_question", "Cost per question", wording.dollars),
            Column("answers", "Answers", wording.whole),
            Column("covers", "Covers"),
        ],
        [_row(one) for one in signals],
    )
