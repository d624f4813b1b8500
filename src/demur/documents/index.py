"""A folder's index, which follows the folder for as long as it is open."""

import heapq
import logging
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from demur.core.collection import Collection
from demur.core.passage import Passage
from demur.documents.building import Update, update
from demur.documents.folder import list_folder, stamp_of
from demur.documents.queries import Query, match
from demur.documents.store import Store, index_path, shown_name
from demur.errors import DemurError

if TYPE_CHECKING:
    from demur.documents.meaning import Meaning

log = logging.getLogger(__name__)

# After listing the folder, wait this many times as long as that took before listing it again.
_PAUSE_PER_LISTING = 50
_TRIES = 3


class FolderIndex:
    """Any thread may use it."""

    def __init__(self, folder: Path, meaning: "Meaning | None") -> None:
        self.folder, self.path, self.meaning = folder, index_path(folder), meaning
        self.latest = Update()
        self.collection = Collection.of({})
        self._lock = threading.Lock()
        self._stamps: dict[str, str] | None = None
        self._version, self._next_listing = 0, 0.0
        with self._reporting():
            # The index holds the documents' text, which others on this machine may not read.
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._writing = FileLock(self.path.with_suffix(".lock"))
            with self._writing:
                self._store = Store(self.path)

    def refresh(self) -> Update:
        with self._lock, self._reporting():
            self._refresh()
        return self.latest

    def search(self, asked: Sequence[Query], limit: int) -> list[tuple[Passage, float]]:
        """The best passages, with their scores. Each is in its file as that file is now."""
        with self._lock, self._reporting():
            for tried in range(_TRIES):
                if tried or time.monotonic() > self._next_listing or self._others_wrote():
                    self._refresh()
                with self._writing:
                    found = None if self._others_wrote() else self._best(asked, limit)
                if found is not None and all(self._is_current(name) for name, _, _ in found):
                    return [(passage, score) for _, passage, score in found]
        raise DemurError(f"the files in {self.folder} keep changing; ask again when they are saved")

    def close(self) -> None:
        with self._lock:
            self._store.database.close()
            if self.meaning:
                self.meaning.embedder.close()

    def _best(self, asked: Sequence[Query], limit: int) -> list[tuple[str, Passage, float]]:
        if not self.latest.passages:
            return []
        scores = match(self._store.database, asked)
        if self.meaning:
            scores = self.meaning.added_to(scores, asked, self._store)
        found: dict[str, tuple[str, Passage, float]] = {}
        # Copies of one text, as in a page that was also saved as a PDF, would crowd out the rest.
        for id in heapq.nlargest(10 * limit, sorted(scores), key=scores.__getitem__):
            name, passage = self._store.passage(id)
            found.setdefault(passage.text, (name, passage, scores[id]))
        return list(found.values())[:limit]

    def _is_current(self, name: str) -> bool:
        try:
            return stamp_of((self.folder / name).stat()) == (self._stamps or {}).get(name)
        except OSError:
            return False

    def _others_wrote(self) -> bool:
        return self._data_version() != self._version

    def _data_version(self) -> int:
        return int(self._store.database.execute("PRAGMA data_version").fetchone()[0])

    def _refresh(self) -> None:
        with self._writing:
            started = time.monotonic()
            listing = list_folder(self.folder)
            pause = _PAUSE_PER_LISTING * (time.monotonic() - started)
            if listing.stamps != self._stamps or self._others_wrote():
                self._stamps, told = None, self.latest.problems
                embedder = self.meaning.embedder if self.meaning else None
                with self._store.database:
                    self.latest = update(self._store, self.folder, listing, embedder)
                self._stamps, self._version = listing.stamps, self._data_version()
                contents = {name: one.content for name, one in self.latest.files.items()}
                self.collection = Collection.of(contents)
                if self.meaning:
                    self.meaning.forget()
                for name, problem in self.latest.problems.items():
                    if told.get(name) != problem:
                        part = "part of " if contents.get(name) else ""
                        log.warning("%s%s is left out: %s", part, shown_name(name), problem)
            self._next_listing = time.monotonic() + pause

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise DemurError(
                f"cannot use the index {self.path}: {cause}; check that its disk has room and can "
                "be written to, or delete the index, which is then built again"
            ) from error
