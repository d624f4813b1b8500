"""The labels that a person has given with `demur label`, kept in the run's folder."""

import re
from collections import Counter
from dataclasses import replace

from pydantic import ValidationError

from demur.calibration.pool import Draw, Pool
from demur.calibration.shares import try_of
from demur.calibration.target import Target
from demur.errors import InputError
from demur.evaluation.runs.folder import LABELS, Run
from demur.formats.document import first_problem
from demur.formats.run import LabelV2
from demur.gate.policy import Try
from demur.stored import digest, read_stored, replacing


class SavedLabels:
    """A label is of an answer's text, so it is not reused if the run now holds another."""

    def __init__(self, run: Run, model: str, arm: int, target: str) -> None:
        self.path = run.folder / LABELS
        self._run, self._model, self._arm, self._target = run, model, arm, target
        self._labels: dict[tuple[str, str, str], LabelV2] = {}
        lines = read_stored(self.path).splitlines() if self.path.exists() else []
        for number, line in enumerate(lines, 1):
            if line.strip():
                label = self._read(line, number)
                self._labels[label.id, label.model, label.answer] = label

    def _read(self, line: bytes, number: int) -> LabelV2:
        try:
            return LabelV2.model_validate_json(line.decode("utf-8-sig", "replace"))
        except ValidationError as error:
            raise InputError(
                f"{self.path}, line {number}, is not a label ({first_problem(error)}); "
                "correct the line, or remove it"
            ) from error

    def _key(self, draw: Draw) -> tuple[str, str, str]:
        answer = self._run.records[self._model, draw.id].assessments[self._arm].answer
        return draw.id, self._model, answer or ""

    def applied_to(self, pool: Pool) -> Pool:
        found = [self._labels.get(self._key(draw)) for draw in pool.draws]
        draws = [
            draw._replace(correct=label.correct) if label else draw
            for draw, label in zip(pool.draws, found, strict=True)
        ]
        return replace(pool, draws=draws)

    def other_tries(self, pool: Pool) -> list[Try]:
        """Those for which labels of this pool were given, perhaps on another machine."""
        found = (self._labels.get(self._key(draw)) for draw in pool.draws)
        others = Counter(one.target for one in found if one and one.target != self._target)
        return [try_of(digest(text)[:16], n, self._parsed(text)) for text, n in others.items()]

    def _parsed(self, flags: str) -> Target:
        given = re.findall(r"--(max-risk|max-hr|confidence) (\S+)", flags)
        try:
            return Target(**{name.replace("-", "_"): float(value) for name, value in given})
        except ValueError as error:
            raise InputError(
                f"{self.path} has a label for {flags!r}; restore its target"
            ) from error

    def has(self, draw: Draw) -> bool:
        return self._key(draw) in self._labels

    def save(self, draw: Draw, correct: bool) -> None:
        id, model, answer = key = self._key(draw)
        self._labels[key] = LabelV2(
            id=id, model=model, answer=answer, correct=correct, target=self._target
        )
        self._write()

    def remove(self, draw: Draw) -> None:
        del self._labels[self._key(draw)]
        self._write()

    def _write(self) -> None:
        lines = (f"{label.model_dump_json()}\n" for label in self._labels.values())
        with replacing(self.path) as draft:
            draft.write_text("".join(lines), encoding="utf-8", newline="\n")
