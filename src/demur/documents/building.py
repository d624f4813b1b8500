"""Bringing an index up to date with its folder. What is done stays done if it is interrupted."""

import hashlib
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from demur.core.passage import Passage
from demur.core.text.chunks import Outline, chunks
from demur.documents.document import Document, UnreadableDocument
from demur.documents.folder import Listing
from demur.documents.readers.catalogue import read_document
from demur.documents.readers.limits import check_size
from demur.documents.store import Known, Store
from demur.errors import InputError, setting
from demur.progress import progress

if TYPE_CHECKING:
    from demur.models.local.embedder import Embedder

MAX_PASSAGES = 500_000
_EMBEDDED_AT_ONCE = 64


@dataclass
class Update:
    """What one update did, and what the index then holds."""

    read: int = 0
    removed: int = 0
    passages: int = 0
    files: dict[str, Known] = field(default_factory=dict)
    # By path: why it is left out, in whole or in part.
    problems: dict[str, str] = field(default_factory=dict)


def update(store: Store, folder: Path, listing: Listing, embedder: "Embedder | None") -> Update:
    done = Update(passages=store.count(), files=store.files())
    for name in done.files.keys() - listing.stamps.keys():
        done.passages -= store.remove(name)
        done.removed += 1
        del done.files[name]
    # A file that could not be read is tried again once the extra `docs` is installed.
    readers = " ".join(one for one in ("pypdfium2", "docx", "lxml") if find_spec(one))
    stale = [
        name
        for name, stamp in sorted(listing.stamps.items())
        if name not in done.files or done.files[name].stamp not in (stamp, f"{stamp} {readers}")
    ]
    with progress(len(stale), "files read") as advance:
        for name in stale:
            known = _read_again(store, folder, name, listing.stamps[name], done)
            if known.problem and known.stamp:
                known = known._replace(stamp=f"{known.stamp} {readers}")
            store.note(name, known)
            done.files[name] = known
            if known.content and done.passages:
                store.commit()
            advance()
    if not done.passages:
        # An index is never emptied: the folder's disk may only be away for a while.
        store.rollback()
    elif embedder:
        _embed(store, embedder)
    if done.passages and (stale or done.removed):
        store.drop_unused_vectors()
        store.commit()
    unread = {name: known.problem for name, known in done.files.items() if known.problem}
    done.problems = dict(sorted((listing.problems | unread).items()))
    return done


def _read_again(store: Store, folder: Path, name: str, stamp: str, done: Update) -> Known:
    passages: list[Passage] = []
    try:
        check_size((folder / name).stat().st_size)
        data = (folder / name).read_bytes()
        known = Known(stamp, hashlib.sha256(data).hexdigest()[:16])
        if done.files.get(name, known._replace(content=""))[1:] == known[1:]:
            return known  # only its date has changed
        document = read_document(name, data)
        passages, known = _passages(document), known._replace(problem=document.gap)
    except UnreadableDocument as problem:
        known = Known(stamp, problem=str(problem))
    except OSError as error:
        known = Known("", problem=f"it cannot be read: {error.strerror}")
    done.passages += len(passages) - store.remove(name)
    if done.passages > MAX_PASSAGES:
        raise InputError(
            f"{folder} holds more than {MAX_PASSAGES:,} passages; name a smaller folder, or "
            f"search with your own engine through {setting('retriever')}"
        )
    store.add(name, passages)
    done.read += bool(known.content)
    return known


def _passages(document: Document) -> list[Passage]:
    outline = Outline()
    if document.title:
        outline.enter(0, " ".join(document.title.split()))
    return [
        Passage(text.encode(errors="replace").decode(), page=page.number)
        for page in document.pages
        for text in chunks(page.text, outline)
    ]


def _embed(store: Store, embedder: "Embedder") -> None:
    waiting = store.without_vector(embedder.key)
    with progress(len(waiting), "passages embedded") as advance:
        for start in range(0, len(waiting), _EMBEDDED_AT_ONCE):
            ids = waiting[start : start + _EMBEDDED_AT_ONCE]
            vectors = embedder.embed([store.passage(id)[1].text for id in ids])
            store.add_vectors(embedder.key, ids, (one.astype("<f2").tobytes() for one in vectors))
            store.commit()
            for _ in ids:
                advance()
