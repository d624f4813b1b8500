"""Which of the passages that a question was answered from are right ones."""

import unicodedata
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal, NamedTuple
from urllib.parse import unquote

from demur.core.assessment import Assessment
from demur.core.decision import FoundPassage
from demur.core.passage import origin_of, piece_of
from demur.core.spec import GateSpec
from demur.core.text.words import words
from demur.evaluation.runs.folder import Example


class Found(NamedTuple):
    # For each passage, best first.
    right: list[bool]
    by: Literal["page", "answer"]


def passages_of(example: Example, assessment: Assessment) -> list[FoundPassage]:
    """What the search found, or else what came with the question."""
    given = (
        {"text": one, "source": _author(one), **origin_of(one)} for one in example.question.passages
    )
    return assessment.passages or list(map(FoundPassage.model_validate, given))


def _author(passage: str) -> str | None:
    piece = piece_of(passage)
    names = {"instruction": "the app's instructions", "tool": f"the result of {piece.call}"}
    return names.get(piece.origin)


def judge_passages(example: Example, assessment: Assessment, gate: GateSpec) -> Found | None:
    """By the pages that the file names, or else by a short gold answer. None if neither tells."""
    passages = passages_of(example, assessment)
    if example.gold_sources and (not passages or any(one.source or one.url for one in passages)):
        folder = _path(gate.identities.get("retriever", {}).get("folder", ""))
        names = [_path(name) for name in example.gold_sources]
        return Found(
            [_is_named(one, names, PurePosixPath(folder).name) for one in passages], "page"
        )
    # No passage holds a reference paragraph word for word, nor a plain yes.
    aliases = {_spaced(alias) for alias in example.gold} - {"  ", " yes ", " no "}
    if not aliases or gate.parameter("style") == "full":
        return None
    texts = (_spaced(one.text) for one in passages)
    return Found([any(alias in text for alias in aliases) for text in texts], "answer")


def _is_named(passage: FoundPassage, names: Sequence[str], folder: str) -> bool:
    """A name with a folder in it must give the whole path, since many folders have an index.md."""
    return any(
        name in (path, path.rpartition("/")[2]) or f"/{name}".endswith(f"/{folder}/{path}")
        for path in map(_path, filter(None, (passage.source, passage.url)))
        for name in names
    )


def _path(name: str) -> str:
    name = unquote(name.partition("#")[0]) if "://" in name else name.replace("\\", "/")
    return unicodedata.normalize("NFC", name).casefold().removeprefix("./").strip("/")


def _spaced(text: str) -> str:
    return f" {' '.join(words(text))} "
