"""Per-question scores, without the questions: python export.py RUN... > scores.csv

Each run's folder is named for its part of the split, such as triviaqa-test.
"""

import csv
import sys
from pathlib import Path

from demur.core.spec import BLEND
from demur.evaluation.runs.folder import load_run
from demur.evaluation.runs.results import Result
from demur.gate.presets import preset_for
from demur.steps.signals.catalogue import SIGNALS

COLUMNS = [
    "part",
    "id",
    "condition",
    "outcome",
    "correct",
    "calls",
    "input_tokens",
    "output_tokens",
    "default",
    *SIGNALS,
]


def rows(run):
    (plan,) = run.manifest.plans
    preset = plan.gate.scored_by(BLEND, preset_for(plan.model).blend)
    for id, shown in run.questions.items():
        record = run.records[plan.model, id]
        for arm, assessment, correct in zip(
            plan.arms, record.assessments, record.correct, strict=True
        ):
            scores = {**assessment.recorded}
            if arm.gate.variant in ("grounded", "one-call"):
                scores["default"] = Result(shown, assessment, arm.taus[0]).served_score(preset)
            stages = [
                usage for stage, usage in assessment.spent.items() if stage in ("claims", "answer")
            ]
            yield {
                "part": run.folder.name,
                "id": id,
                "condition": arm.gate.variant,
                "outcome": assessment.stop.outcome if assessment.stop else "candidate",
                "correct": None if correct is None else int(correct),
                **{name: sum(getattr(usage, name) for usage in stages) for name in COLUMNS[5:8]},
                **{name: round(value, 6) for name, value in scores.items() if value is not None},
            }


if __name__ == "__main__":
    writer = csv.DictWriter(sys.stdout, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for folder in sys.argv[1:]:
        writer.writerows(rows(load_run(Path(folder))))
