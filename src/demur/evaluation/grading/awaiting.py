"""What to tell the owner of a run whose full answers have no grades yet."""

import shlex

from demur.evaluation.grading.grader import NOT_BY_RULES
from demur.evaluation.runs.folder import Run


def how_to_grade(run: Run) -> str:
    folder = shlex.quote(str(run.folder))
    ways = (
        f"fill the column `correct` of the sheet grades.csv that `demur report {folder} -o REPORT` "
        "writes, and pass it to report or calibrate as --labels"
    )
    if run.manifest.judge or not any(example.gold for example in run.questions.values()):
        cause = "A judge needs a reference answer, and the file gives none for these"
    else:
        cause = NOT_BY_RULES.capitalize()
        ways = f"run `demur eval {folder} -o {folder} --judge PROVIDER:NAME`; or {ways}"
    count = "1 answer awaits" if run.ungraded == 1 else f"{run.ungraded:,} answers await"
    return f"{count} grading. {cause}. To grade, {ways}"


def is_awaiting(run: Run, model: str, arm: int) -> bool:
    waiting = (one for one in run.records.values() if one.model == model and one.awaits_grades)
    return any(record.is_ungraded(arm) for record in waiting)
