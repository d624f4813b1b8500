"""The notices above a study's opening: why its figures may mislead."""

from demur.report.studies.study import Study
from demur.report.wording import counted


def incomplete_warning(study: Study) -> str | None:
    if not study.unfinished:
        return None
    total = study.size * len(study.models)
    return f"Incomplete: {study.unfinished:,} of {total:,} results failed or were not reached"


def cautions(study: Study) -> list[str]:
    return [*_unreadable(study), *_left_out(study), *_seen_before(study)]


def _unreadable(study: Study) -> list[str]:
    rows = study.grid[study.gate].values() if study.gate else ()
    count, total = sum(row.unparseable for row in rows), sum(row.n for row in rows)
    if not count:
        return []
    return [
        f"Under “{study.gate}”, {count:,} of {total:,} replies were unreadable. They count as not "
        "answered, so they lower the share of wrong answers without any judgement by the gate."
    ]


def _left_out(study: Study) -> list[str]:
    notes = []
    for model in study.models:
        own = {one: row for one in study.headline if (row := study.by_model[one].get(model))}
        if unfinished := [row.n for one, row in own.items() if model not in study.grid[one]]:
            finished = min(unfinished)
            notes.append(
                f"{model} finished only {finished:,} of {counted(study.size, 'question')}, so it "
                "is left out of the means. Its own figures are under Models."
            )
        for condition, row in own.items():
            if not row.n and (finished := study.grid_as_run[condition][model].n):
                notes.append(
                    f"For {model}, “{condition}” is left out: its {counted(finished, 'result')} "
                    "share too few questions with the other conditions."
                )
    if study.unfinished and study.gate and study.baseline and not study.runs:
        notes.append(
            "Counts do not say which questions failed, so the conditions may be compared on "
            "different ones. Report on the run's folder instead."
        )
    return notes


def _seen_before(study: Study) -> list[str]:
    used: dict[tuple[str, str], set[str]] = {}
    for model, _, cell in study.headline_cells():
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
