"""The folder beside an output file, which keeps the work until that file is whole."""

import filecmp
import glob
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from demur.batch.lock import exclusively
from demur.files.output import reporting
from demur.stored import private_file, private_folder, replacing

_LOCK = "lock"


def progress_folder(output: Path) -> Path:
    return output.with_name(f"{output.name}.progress")


class Progress:
    def __init__(self, output: Path) -> None:
        self.folder = progress_folder(output)
        # Where to write the rows, before `deliver`.
        self.rows = self.folder / output.name
        self.is_done = False
        self._output = output

    def deliver(self, *, whole: bool) -> Path:
        """Returns where the rows now are. Incomplete ones replace only other incomplete ones."""
        output, incomplete = self._output, self.folder / f"incomplete{self._output.suffix}"
        with reporting(output):
            if whole:
                self.rows.replace(output)
                self.is_done = True
                return output
            is_free = not output.exists() or (
                incomplete.exists() and filecmp.cmp(incomplete, output, shallow=False)
            )
            if is_free:
                with replacing(output, private=False) as draft:
                    shutil.copyfile(self.rows, draft)
            self.rows.replace(incomplete)
            private_file(incomplete)
        return output if is_free else incomplete


@contextmanager
def progress_of(output: Path) -> Iterator[Progress]:
    """The folder goes once the output is whole, or if it holds nothing."""
    progress = Progress(output)
    folder = progress.folder
    with reporting(folder):
        private_folder(folder)
    with exclusively(folder / _LOCK, output):
        for place in (output.parent, folder):
            for draft in place.glob(f".{glob.escape(output.name)}.*.draft"):
                draft.unlink()  # left by a process that was killed
        try:
            yield progress
        finally:
            sizes = (path.stat().st_size for path in folder.iterdir() if path.name != _LOCK)
            if progress.is_done or not any(sizes):
                shutil.rmtree(folder, ignore_errors=True)
