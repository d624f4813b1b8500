"""Read public raw multiple-choice replies (MMLU-Pro), and compare with the benchmark's own reading.

    python benchmarks/raw_choices.py ../shared/data/raw-choices

While changing the parser, pass `--ids even`. The benchmark's reading is automatic and sometimes
wrong, so a reply that differs is not always misread: `--show differs` prints them.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import Any

from demur.steps.replies.choices import read_choice
from demur.steps.replies.given import Given
from demur.steps.replies.text import Unreadable

RESULTS = ("agrees", "differs", "only we read", "declines", "unread")
REMAINDERS = {"all": (0, 1), "even": (0,), "odd": (1,)}


def reading(row: dict[str, Any]) -> tuple[str, str | None]:
    """One of `RESULTS`, and our label."""
    given = Given(" ".join(row["question"].split()))
    try:
        label = read_choice(row["raw"], row["options"], given)
    except Unreadable:
        return "unread", None
    if label is None:
        return "declines", None
    if not row["upstream_pred"]:
        return "only we read", label
    return "agrees" if label == row["upstream_pred"] else "differs", label


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ids", choices=REMAINDERS, default="all")
    parser.add_argument("--show", choices=RESULTS)
    arguments = parser.parse_args()
    for file in sorted(arguments.folder.glob("*.jsonl")):
        counts: Counter[str] = Counter()
        for row in map(json.loads, file.read_text(encoding="utf-8").splitlines()):
            if row["question_id"] % 2 in REMAINDERS[arguments.ids]:
                result, label = reading(row)
                counts[result] += 1
                if result == arguments.show:
                    print(row["question_id"], label, row["upstream_pred"], repr(row["raw"]))
        tally = ", ".join(f"{result} {counts[result]}" for result in RESULTS)
        print(f"{file.stem}, {counts.total()} replies: {tally}")


if __name__ == "__main__":
    main()
