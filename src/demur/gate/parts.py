"""The parts of a policy: one for each kind of request in each group, with its own threshold."""

import textwrap

from demur.core.question import QuestionKind
from demur.formats.policy import PartFields
from demur.stored import digest

_QUOTED = 40


class Part(PartFields[QuestionKind]):
    """A threshold, and the counts that it was certified on."""

    def covers(self, kind: QuestionKind | None, group: str | None) -> bool:
        in_group = self.group is None or group_key(self.group) == group_key(group)
        return in_group and self.kind in (None, kind)


def group_key(group: str | None) -> str | None:
    """What is left of a group's name without its letter case and spacing."""
    return " ".join((group or "").casefold().split()) or None


def kind_in_words(kind: QuestionKind, *, checks: bool) -> str:
    noun = "multiple-choice questions" if kind.multiple_choice else "open questions"
    words = [
        "answers" if checks else noun,
        kind.passages and not checks and "with passages",
        kind.earlier_turns and "after earlier turns",
        kind.other_language and "not in English",
        kind.extras and f"with {' and '.join(kind.extras)}",
        kind.system and f"under the system message {_quoted(kind.system)}",
        kind.app and f"by {kind.app.served_model or kind.app.model}",
        kind.app and f"under the prompt {_quoted(kind.app.prompt)}",
    ]
    return " ".join(word for word in words if isinstance(word, str))


def _quoted(text: str) -> str:
    """Long texts often begin alike, so a mark tells them apart."""
    opening = textwrap.shorten(text[: 10 * _QUOTED], _QUOTED, placeholder="…")
    return f"“{opening}”" if opening == text else f"“{opening}” ({digest(text)[:4]})"
