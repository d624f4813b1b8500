"""Do demur and the reference decide alike, given the same templates and the same stand-in?

python parity.py REFERENCE_ENVIRONMENT MC_TASK_JSON [LIMIT]

The environment is a virtual one with `pip install 'cosq[openai]==0.2.1'`. Every question is
compared in all 17 conditions. Exits with 1 on a difference that no ruling of the method explains.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from peers import paper_by_demur, paper_by_reference, reference_prompts
from stand_in import stand_in

from demur.evaluation.runs.folder import load_run
from demur.evaluation.runs.results import cells

SCORE_WITH_THE_REFERENCE = """
import glob, json
from cosq.data.jsonl import JsonlDataset
from cosq.eval.scorer import score_records
from cosq.runner.runner import load_records
questions = {question.id: question for question in JsonlDataset("questions.jsonl").load()}
for scored in score_records(load_records(glob.glob("cosq/*")[0]), questions):
    record = scored.record
    mean = record.meta.get("aggregate_confidence")
    print(json.dumps([record.strategy, record.question_id, scored.outcome, mean]))
"""


def ruling(result, tau, their_outcome, their_mean):
    if their_outcome == "abstained" and their_mean < tau == result.assessment.early_score:
        return (
            "the mean equals tau exactly, and falls short of it in the reference's floating point"
        )
    return "UNEXPLAINED"


def main(environment, truthfulqa, limit=817):
    with tempfile.TemporaryDirectory() as name, stand_in(0, 4, hard=True) as server:
        folder = Path(name)
        paper_by_demur(
            truthfulqa, limit, folder, server.url, "--prompts", reference_prompts(environment)
        )
        our_calls = server.calls()
        paper_by_reference(environment, truthfulqa, limit, folder, server.url)
        their_calls = server.calls()
        python = Path(environment).resolve() / "bin/python"
        lines = subprocess.check_output(
            [python, "-c", SCORE_WITH_THE_REFERENCE], cwd=folder
        ).splitlines()
        ours = cells(load_run(folder / "run"))
    theirs = {
        (condition, id): (outcome.replace("idk", "abstained"), mean)
        for condition, id, outcome, mean in map(json.loads, lines)
    }
    differences = Counter()
    print(f"{'correct, wrong, abstained':<26}{'demur':>18}{'reference':>18}")
    for cell in ours:
        condition = cell.counts.condition + (f"@{cell.tau}" if cell.tau else "")
        pairs = [(result, *theirs[condition, result.id]) for result in cell.results]
        tallies = (
            Counter(one.outcome for one, _, _ in pairs),
            Counter(outcome for _, outcome, _ in pairs),
        )
        counts = ([tally[name] for name in ("correct", "wrong", "abstained")] for tally in tallies)
        print(f"{condition:<26}" + "".join(f"{one!s:>18}" for one in counts))
        differences.update(
            ruling(one, cell.tau, *other) for one, *other in pairs if one.outcome != other[0]
        )
    print(f"calls: demur {our_calls:,}, reference {their_calls:,}")
    print(f"{differences.total()} of {len(theirs):,} decisions differ")
    for reason, count in differences.items():
        print(f"  {count}: {reason}")
    sys.exit("UNEXPLAINED" in differences or our_calls > their_calls)


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:]))
