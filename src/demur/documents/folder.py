"""Listing a folder's documents. Nothing is ever written there."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from demur.documents.readers.catalogue import SUFFIXES, unread_format
from demur.errors import InputError, setting

MAX_ENTRIES = 200_000
# Besides hidden ones: Word's lock files, and what unzipping or a package manager leaves.
_NOT_DOCUMENTS = (".", "~$", "__MACOSX", "node_modules")


@dataclass
class Listing:
    # By path inside the folder: a text that changes whenever the file does.
    stamps: dict[str, str] = field(default_factory=dict)
    # By path: why it is left out.
    problems: dict[str, str] = field(default_factory=dict)


def find_folder(given: str | Path) -> Path:
    folder = Path(os.path.expanduser(given))  # noqa: PTH111 - Path's raises for an unknown user
    if not str(given) or not folder.is_dir():
        hint = f", or one file as {setting('context')}" * folder.is_file()
        raise InputError(f"{given} is not a folder; give a folder of documents{hint}")
    return folder.resolve()


def stamp_of(found: os.stat_result) -> str:
    """The change time also shows a file that was replaced by one with the same date and size."""
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def list_folder(folder: Path) -> Listing:
    listing = Listing()
    for count, (name, entry) in enumerate(_entries(folder, listing), 1):
        if count > MAX_ENTRIES:
            raise InputError(
                f"{folder} holds more than {MAX_ENTRIES:,} files; name a smaller folder, or "
                f"search with your own engine through {setting('retriever')}"
            )
        try:
            _add(listing, name, entry, folder)
        except OSError as error:
            listing.problems[name] = f"it cannot be read: {error.strerror}"
    return listing


def _entries(folder: Path, listing: Listing) -> Iterator[tuple[str, os.DirEntry[str]]]:
    waiting = [""]
    while waiting:
        inside = waiting.pop()
        try:
            with os.scandir(folder / inside) as entries:
                for entry in entries:
                    if not entry.name.startswith(_NOT_DOCUMENTS):
                        if entry.is_dir(follow_symlinks=False):
                            waiting.append(f"{inside}{entry.name}/")
                        yield inside + entry.name, entry
        except OSError as error:
            if not inside:
                raise InputError(f"cannot read the folder {folder}: {error.strerror}") from error
            listing.problems[inside] = f"it cannot be read: {error.strerror}"


def _add(listing: Listing, name: str, entry: os.DirEntry[str], folder: Path) -> None:
    is_read = name[name.rfind(".") :].lower() in SUFFIXES
    is_link = entry.is_symlink() and (is_read or entry.is_dir())
    # Whoever can add a link must not be able to have any file of the server quoted.
    if is_link and not Path(os.path.realpath(entry)).is_relative_to(folder):
        listing.problems[name] = "it is a link that leads out of the folder; copy it in"
    elif is_read and stat.S_ISREG((found := entry.stat()).st_mode):
        listing.stamps[name] = stamp_of(found)
    elif entry.is_file() and (problem := unread_format(name)):
        listing.problems[name] = problem
