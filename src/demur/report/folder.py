"""A report's folder. It keeps a list of what it wrote, so as to replace only that."""

import hashlib
import logging
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import Field

from demur.errors import InputError
from demur.evaluation.runs.folder import is_run
from demur.files.output import reporting
from demur.formats.document import Stored, load_json, save_json
from demur.stored import private_file, private_folder

log = logging.getLogger(__name__)

_WRITTEN = ".demur-report.json"
_DRAFTS = ".demur-report.draft"


class WrittenFiles(Stored):
    format_version: int = 1
    files: tuple[str, ...] = ()
    # Each sheet's hash as it was written. A sheet that differs holds someone's work.
    sheets: dict[str, str] = Field(default_factory=dict)


class Folder:
    def __init__(self, path: Path, inputs: Sequence[Path]) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; give -o the name of a folder")
        if is_run(path):
            raise InputError(f"{path} is a run; give -o another folder, such as {path / 'report'}")
        self.path = path
        self._inputs = [one for one in inputs if one.exists()]
        self._written = WrittenFiles()
        if (path / _WRITTEN).exists():
            self._written = load_json(path / _WRITTEN, "list of files", [WrittenFiles])

    @contextmanager
    def replaced_by(self, names: Collection[str], sheets: Collection[str]) -> Iterator[Path]:
        """Yield a folder to write these files in. An earlier report stays until all are there."""
        drafts = self.path / _DRAFTS
        try:
            with reporting(self.path):
                private_folder(self.path)
                private_folder(drafts)
                yield drafts
                for draft in drafts.iterdir():
                    private_file(draft)
                self._take(drafts, names, sheets)
        finally:
            shutil.rmtree(drafts, ignore_errors=True)

    def _take(self, drafts: Path, names: Collection[str], sheets: Collection[str]) -> None:
        earlier = set(self._written.files)
        for name in names:
            if self._is_input(name):
                raise InputError(f"{self.path / name} is also an input; give -o another folder")
            if name not in earlier and (self.path / name).exists():
                raise InputError(
                    f"{self.path / name} is not from an earlier report; give -o another folder"
                )
        free = {name for name in {*sheets, *self._written.sheets} if self.is_untouched(name)}
        for name in sheets:
            if name not in free and not self._is_input(name):
                log.warning(
                    "%s has been edited, so it is kept as it is; pass it as --labels to use it",
                    self.path / name,
                )
        # List the old files with the new, so that a report after an interruption may replace both.
        self._save(files=tuple(sorted(earlier | set(names))))
        for name in (earlier | free) - {*names, *sheets}:
            if not self._is_input(name) and Path(name).name == name:
                (self.path / name).unlink(missing_ok=True)
        for name in free.intersection(sheets):
            (drafts / name).replace(self.path / name)
            self._save(sheets=self._written.sheets | {name: self._hash(name)})
        for name in names:
            (drafts / name).replace(self.path / name)
        self._save(files=tuple(sorted(names)))

    def _is_input(self, name: str) -> bool:
        path = self.path / name
        return path.exists() and any(map(path.samefile, self._inputs))

    def is_untouched(self, name: str) -> bool:
        if not (self.path / name).exists():
            return True
        return not self._is_input(name) and self._hash(name) == self._written.sheets.get(name)

    def _hash(self, name: str) -> str:
        return hashlib.sha256((self.path / name).read_bytes()).hexdigest()

    def _save(self, **changes: object) -> None:
        self._written = self._written.model_copy(update=changes)
        save_json(self.path / _WRITTEN, self._written)
