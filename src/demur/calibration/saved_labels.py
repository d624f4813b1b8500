"""The labels that a person has given with `demur label`, kept in the run's folder."""

import logging
from dataclasses import replace

from pydantic import ValidationError

from demur.calibration.pool import Draw, Pool
from demur.errors import InputError
from demur.evaluation.runs.folder import LABELS, Run
from demur.formats.document import first_problem
from demur.formats.run import LabelV2
from demur.stored import read_stored, replacing

log = logging.getLogger(__name__)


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
        if others := {label.target for label in found if label} - {self._target}:
            log.warning(
                "some labels were given for %s; the proof does not cover a target that was changed "
                "because of what they showed",
                min(others),
            )
        draws = [
            draw._replace(correct=label.correct) if label else draw
            for draw, label in zip(pool.draws, found, strict=True)
        ]
        return replace(pool, draws=draws)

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
