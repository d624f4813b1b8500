"""Listing a folder's documents. Nothing is ever written there."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from demur.documents.readers.catalogue import SUFFIXES, suffix_of, unread_format
from demur.errors import InputError, setting

MAX_ENTRIES = 200_000
# Besides hidden ones: Word's lock files, and what unzipping or a package manager leaves.
_NOT_DOCUMENTS = (".", "~$", "__MACOSX", "node_modules")


class Listing(NamedTuple):
    # By path inside the folder: a text that changes whenever the file does.
    stamps: dict[str, str]
    # By path: why it is left out.
    problems: dict[str, str]


def find_folder(given: str | Path) -> Path:
    folder = Path(os.path.expanduser(given))  # noqa: PTH111 - Path's raises for an unknown user
    if not str(given) or not folder.is_dir():
        hint = f", or one file as {setting('context')}" * folder.is_file()
        raise InputError(f"{given} is not a folder; give a folder of documents{hint}")
    return folder.resolve()


def stamp_of(found: os.stat_result) -> str:
    """The change time also shows a file that was replaced by one with the same date and size."""
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def check_count(folder: Path, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"{folder} holds more than {limit:,} {what}; name a smaller folder, or "
            f"search with your own engine through {setting('retriever')}"
        )


def list_folder(folder: Path) -> Listing:
    listing, names = Listing({}, {}), [""]
    for name in names:
        try:
            names += _visit(listing, folder, name)
        except OSError as error:
            if not name:
                raise InputError(f"cannot read the folder {folder}: {error.strerror}") from error
            listing.problems[name] = f"it cannot be read: {error.strerror}"
        check_count(folder, len(names) - 1, MAX_ENTRIES, "files")
    return listing


def _visit(listing: Listing, folder: Path, name: str) -> list[str]:
    """List a file, or return the names inside a folder."""
    # As text, since making a `Path` takes longer than looking at the file.
    path, is_read = f"{folder}/{name}", suffix_of(name) in SUFFIXES
    if stat.S_ISDIR((found := os.lstat(path)).st_mode):
        inside = (one.name for one in os.scandir(path) if not one.name.startswith(_NOT_DOCUMENTS))
        return [f"{name}/{one}".lstrip("/") for one in inside]
    if stat.S_ISLNK(found.st_mode) and (is_read or Path(path).is_dir()):
        # Whoever can add a link must not be able to have any file of the server quoted.
        if not Path(os.path.realpath(path)).is_relative_to(folder):
            listing.problems[name] = "it is a link that leads out of the folder; copy it in"
            return []
        found = Path(path).stat()
    if is_read and stat.S_ISREG(found.st_mode):
        listing.stamps[name] = stamp_of(found)
    elif (problem := unread_format(name)) and Path(path).is_file():
        listing.problems[name] = problem
    return []
