"""A study's part of the report: which tables and charts it has, and in what order."""

import re
from dataclasses import dataclass
from typing import Any

from demur.core.spec import GateSpec
from demur.gate.policy import Policy
from demur.gate.variants import UNCHECKED
from demur.report.charts import rates as rate_charts
from demur.report.charts import risk as risk_charts
from demur.report.page.cautions import cautions, incomplete_warning
from demur.report.page.check_opening import check_opening
from demur.report.page.opening import Opening, opening_of
from demur.report.page.question_list import question_list
from demur.report.page.sources_opening import sources_cautions, sources_sentences, ungraded_opening
from demur.report.parts import CONDITION, MODEL, Chart, Column, ReportTable, Row, Section, section
from demur.report.studies.study import Study
from demur.report.tables import breakdowns, rates
from demur.report.tables.checks import checked_answers, ranking_table, release_table
from demur.report.tables.costs import cost_table
from demur.report.tables.failures import failure_table
from demur.report.tables.held_out import Trial, policy_table, policy_trials
from demur.report.tables.signals import scored_signals, signal_table
from demur.report.tables.sources import answers_table, search_table

_ONLY_COUNTS = (
    "These are outcome counts. Costs, the make-up of abstentions, signals, categories and the "
    "list of questions need a run's folder."
)
_UNCHECKED = (
    f"The baseline “{UNCHECKED}” has the same passages and the same call as the gate, and releases "
    "whatever the model writes. It abstains only where nothing is found or the model declines."
)


@dataclass
class Chapter:
    study: Study
    # Starts the name of each of its files, where a report has several chapters.
    prefix: str
    opening: Opening
    incomplete: str | None
    cautions: list[str]
    sections: list[Section]
    questions: dict[str, Any] | None

    @property
    def tables(self) -> list[ReportTable]:
        return [
            part for one in self.sections for part in one.parts if isinstance(part, ReportTable)
        ]

    @property
    def charts(self) -> list[Chart]:
        return [part for one in self.sections for part in one.parts if isinstance(part, Chart)]


def chapters_of(studies: list[Study], policy: Policy | None) -> list[Chapter]:
    return [
        (_check_chapter if study.checks else _ungraded_chapter if study.ungraded else _chapter)(
            study, _prefix(number, study) if len(studies) > 1 else "", policy
        )
        for number, study in enumerate(studies, 1)
    ]


def _prefix(number: int, study: Study) -> str:
    words = re.findall("[a-z0-9]+", study.name.partition(".")[0].lower()[:40])
    return "-".join([str(number), *words, ""])


def _chapter(study: Study, prefix: str, policy: Policy | None) -> Chapter:
    trials, signals = policy_trials(study, policy), scored_signals(study)
    main, sweep, models = (
        rates.main_table(study),
        rates.sweep_table(study),
        rates.model_table(study),
    )
    cost, tests = cost_table(study), breakdowns.question_tests(study)
    sections = [
        section("results", "Results", rate_charts.main_chart(study, main), main),
        _policy_section(trials),
        section(
            "thresholds",
            "Thresholds",
            rate_charts.tradeoff_chart(study, sweep, main),
            rate_charts.sweep_chart(study, sweep, main),
            sweep,
        ),
        section(
            "signals", "Signals", risk_charts.signal_chart(study, signals), signal_table(signals)
        ),
        section("cost", "Cost", cost),
        section("tests", "Paired tests", rates.paired_table(study), tests),
        section(
            "abstentions",
            "Abstentions",
            breakdowns.composition_table(study),
            breakdowns.cause_table(study),
        ),
        section("models", "Models", rate_charts.model_chart(study, models), models),
        section("categories", "Categories", breakdowns.category_table(study)),
    ]
    return _assembled(study, prefix, opening_of(study, cost, tests), trials, sections)


def _ungraded_chapter(study: Study, prefix: str, policy: Policy | None) -> Chapter:
    """Only what needs no grades. The answers that have one without a grader are all wrong."""
    trials = policy_trials(study, policy)
    sections = [
        section("results", "Results", rates.model_table(study)),
        _policy_section(trials),
        section("cost", "Cost", cost_table(study)),
        section("abstentions", "Abstentions", breakdowns.cause_table(study)),
    ]
    return _assembled(study, prefix, ungraded_opening(study), trials, sections)


def _assembled(
    study: Study, prefix: str, opening: Opening, trials: list[Trial], own: list[Section]
) -> Chapter:
    """With what a gate that has sources adds after the results, and the method at the end."""
    search, answers = search_table(study), answers_table(study)
    opening.sentences += sources_sentences(study, search, answers)
    opening.sentences += [trial.sentence for trial in trials]
    method = _setup_table(study), breakdowns.format_table(study)
    sections = [
        own[0],
        section("sources", "Search, answering and check", failure_table(study), search, answers),
        *own[1:],
        section("method", "Method", *method, notes=_notes(study)),
    ]
    return Chapter(
        study,
        prefix,
        opening,
        incomplete_warning(study),
        [*sources_cautions(study, search), *cautions(study)],
        [one for one in sections if one.parts or one.notes],
        question_list(study) if study.runs else None,
    )


def _check_chapter(study: Study, prefix: str, policy: Policy | None) -> Chapter:
    """The usual tables would count answers to one question as independent."""
    trials, answers = policy_trials(study, policy), checked_answers(study)
    threshold = study.principal[0].tau or 0.0
    opening = check_opening(answers, threshold)
    opening.sentences += [trial.sentence for trial in trials]
    sections = [
        section(
            "results",
            "Results",
            risk_charts.signal_chart(study, scored_signals(study)),
            release_table(answers, threshold),
            ranking_table(answers, threshold),
        ),
        _policy_section(trials),
        section("cost", "Cost", cost_table(study)),
        section("abstentions", "Abstentions", breakdowns.cause_table(study)),
        section("method", "Method", _setup_table(study)),
    ]
    shown = [one for one in sections if one.parts or one.notes]
    incomplete = incomplete_warning(study)
    return Chapter(study, prefix, opening, incomplete, cautions(study), shown, question_list(study))


def _policy_section(trials: list[Trial]) -> Section:
    notes = [f"“{one.policy.promise}” {one.sentence}" for one in trials if not one.part]
    notes += dict.fromkeys(f"“{one.policy.promise}”" for one in trials if one.part)
    notes += [one.sentence for one in trials if one.part]
    parts = policy_table(trials), risk_charts.policy_chart(trials)
    return section("policy", "Policy", *parts, notes=notes)


def _setup_table(study: Study) -> ReportTable:
    rows = []
    for model, condition, cell in study.principal_cells():
        run, gate = study.runs[model], cell.arm.gate
        row: Row = {"model": model, "condition": condition, "graded_by": run.graded_by}
        if condition.tau is not None and not (gate.checks or gate.cites):
            row |= {"signal": gate.signal, "keep": gate.keep}
            row |= {"max_needs": gate.max_needs}
        row |= _sources_of(gate)
        prompts = run.manifest.hashes.get("prompts", "")[:8]
        rows.append(row | {"prompts": prompts, "run": run.folder.resolve().name})
    titles = {
        "signal": "Signal",
        "keep": "Keep",
        "max_needs": "Needs at most",
        "style": "Style",
        "search": "Search",
        "top_k": "Passages found",
        "graded_by": "Graded by",
        "prompts": "Prompts' hash",
        "run": "Run",
    }
    columns = [MODEL, CONDITION, *(Column(*names) for names in titles.items())]
    return ReportTable("setup", "What was run", "", columns, rows)


def _sources_of(gate: GateSpec) -> Row:
    row: Row = {name: gate.parameter(name) for name in ("style", "top_k")}
    row["search"] = gate.identities.get("retriever", {}).get("model")
    return {name: value for name, value in row.items() if value}


def _notes(study: Study) -> list[str]:
    if not study.runs:
        return [_ONLY_COUNTS]
    notes = [_UNCHECKED] * any(condition.name == UNCHECKED for condition in study.grid)
    gates = [run.manifest.plans[0].gate for run in study.distinct_runs]
    if len({str((_sources_of(one), one.identities.get("retriever"))) for one in gates}) > 1:
        notes.append("These runs differ in style, search or documents, and not only in the model.")
    choice = any(example.question.options for example in study.questions.values())
    if choice and any(condition.name.startswith("cot") for condition in study.grid):
        notes.append("In multiple choice, cot thinks silently and replies with a label alone.")
    if len({run.manifest.hashes.get("prompts") for run in study.distinct_runs}) > 1:
        notes.append("These runs used different prompts, so their models are not all that differs.")
    if any(run.manifest.policy and not run.manifest.policy.bound_to for run in study.distinct_runs):
        notes.append("The run's policy is bound to nothing, so its promise cannot be tested here.")
    return notes
