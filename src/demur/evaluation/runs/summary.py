"""`summary.json`, as a run and a report both write it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from demur.evaluation.runs.results import Counts
from demur.stored import replacing


def write_summary(path: Path, counts: Iterable[Counts], **more: Any) -> None:
    rows = list(counts)
    summary = {
        "format_version": 1,
        "complete": not any(row.failed for row in rows),
        "conditions": [row.as_json() for row in rows],
        **more,
    }
    with replacing(path) as draft:
        draft.write_text(json.dumps(summary, indent=1, allow_nan=False) + "\n", encoding="utf-8")
