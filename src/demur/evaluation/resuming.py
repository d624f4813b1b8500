"""A run is resumed only as it was started, since its results must all come from the same gates."""

import os
from collections.abc import Callable
from pathlib import Path

from demur.core.plan import Arm
from demur.core.spec import ModelRole
from demur.errors import InputError, setting
from demur.evaluation.datasets import Selection
from demur.evaluation.runs.folder import Example, Manifest, Run


def refuse_other_design(run: Run, asked: Manifest) -> None:
    stored = run.manifest

    def differ(part: Callable[[Arm], object]) -> bool:
        now, before = (
            [list(map(part, plan.arms)) for plan in one.plans] for one in (asked, stored)
        )
        return now != before

    def identities(role: ModelRole) -> bool:
        now, before = (
            [plan.gate.identities.get(role) for plan in one.plans] for one in (asked, stored)
        )
        return now != before

    now, before = (one.plans[0].gate.identities.get("retriever", {}) for one in (asked, stored))

    def searches(*names: str) -> bool:
        return any(now.get(name) != before.get(name) for name in names)

    address = ", ".join(map(setting, ("base_url", "effort", "dtype")))
    differences = {
        setting("limit"): asked.limit != stored.limit,
        "--seed": asked.seed != stored.seed,
        "--judge": asked.judge != stored.judge,
        setting("policy"): asked.policy != stored.policy,
        setting("docs"): searches("folder"),
        setting("search" if "folder" in before else "retriever"): searches("model", "endpoint"),
        "version of the search, or of its embedding model": searches("revision"),
        "set of documents, since the folder has changed": searches("digest"),
        setting("model"): [one.model for one in asked.plans] != [one.model for one in stored.plans],
        f"{address} or model revision": identities("answerer"),
        f"{setting('variant')} or {setting('conditions')}": differ(lambda arm: arm.gate.variant),
        setting("verifier"): identities("verifier"),
        "ranker or reader model": identities("ranker") or identities("reader"),
        setting("prompts"): not stored.plans[0].gate.has_prompts(asked.plans[0].gate.templates),
        setting("style"): differ(lambda arm: arm.gate.parameter("style")),
        setting("top_k"): differ(lambda arm: [*map(arm.gate.parameter, ("top_k", "room"))]),
        setting("signal"): differ(lambda arm: (arm.gate.signal, arm.gate.blend)),
        setting("trim"): differ(lambda arm: arm.gate.has_step("trim")),
        setting("keep"): differ(lambda arm: arm.gate.keep),
        setting("max_needs"): differ(lambda arm: arm.gate.max_needs),
        f"{setting('tau')} or {setting('conditions')}": differ(
            lambda arm: (arm.taus, arm.always_answer)
        ),
        setting("compare"): differ(lambda arm: arm.also_record),
        "function for one of your own signals": differ(lambda arm: arm.gate.own_signals),
        "--balance": asked.balanced != stored.balanced,
    }
    if different := next((name for name, differs in differences.items() if differs), None):
        raise InputError(
            f"{run.folder} was started with another {different}; "
            f"repeat the first command to resume it, or give {setting('output')} a new folder"
        )


def file_name(selection: Selection) -> str:
    return os.fsencode(Path(selection.data).name).decode(errors="replace")


def refuse_other_questions(run: Run, selection: Selection) -> None:
    """A benchmark, or a file that is gone, is known by its name and not read again."""
    is_at_hand = selection.data == "-" or Path(selection.data).exists()
    if not is_at_hand and file_name(selection) == run.manifest.data:
        return
    stored, (read, _) = list(run.questions.values()), selection.questions()
    if len(stored) != len(read) or not all(map(_is_same, stored, read)):
        raise InputError(
            f"{selection.data} does not hold the questions and keys that {run.folder} was started "
            f"with; give the first file as it was, or give {setting('output')} a new folder"
        )


def _is_same(stored: Example, read: Example) -> bool:
    """A column that was added since, such as one for notes, changes no result."""
    columns = {name: read.columns.get(name) for name in stored.columns}
    return stored == read.model_copy(update={"columns": columns})
