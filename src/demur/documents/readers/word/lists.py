"""The numbers of items and headings, which Word does not store but counts as it goes."""

import re
from typing import Any

from demur.documents.readers.numbering import spelled
from demur.documents.readers.word.styles import Styles, W, as_int, is_on, value


class Lists:
    def __init__(self, numbering: Any, styles: Styles) -> None:
        self._styles = styles
        self._lists = _children(numbering, "num", "numId")
        self._definitions = _children(numbering, "abstractNum", "abstractNumId")
        self._levels: dict[str | None, tuple[str | None, dict[str | None, Any]]] = {}
        # Lists of one definition count on from each other, unless they say to start again.
        self._counts: dict[str | None, dict[int, int]] = {}
        self._restarts: dict[tuple[str | None, int], int] = {}

    def marker(self, paragraph: Any) -> tuple[int, str]:
        """The paragraph's depth, and "-", its number or nothing. Call it once each, in order."""
        list_id = self._styles.of_paragraph(paragraph, "numPr", "numId")
        depth = min(as_int(self._styles.of_paragraph(paragraph, "numPr", "ilvl")), 8)
        if list_id is None or list_id not in self._lists:
            return 0, ""
        if list_id not in self._levels:
            self._levels[list_id] = self._define(list_id)
        definition, levels = self._levels[list_id]
        level = levels.get(str(depth))
        counts = self._counts.setdefault(definition, {})
        following = counts[depth] + 1 if depth in counts else as_int(value(level, "start"))
        counts[depth] = self._restarts.pop((list_id, depth), following)
        for deeper in range(depth + 1, 9):
            counts.pop(deeper, None)
        if value(level, "numFmt") == "bullet" or level is None:
            return depth, "-"

        def number(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            count = counts.setdefault(at, as_int(value(levels.get(str(at)), "start")))
            kind = value(levels.get(str(at)), "numFmt") or ""
            if kind == "none":
                return ""
            return spelled(count, "decimal" if is_on(value(level, "isLgl")) else kind)

        return depth, re.sub("%([1-9])", number, (value(level, "lvlText") or "")[:100]).strip()

    def _define(self, list_id: str) -> tuple[str | None, dict[str | None, Any]]:
        definition = value(self._lists[list_id], "abstractNumId")
        if style := value(self._definitions.get(definition), "numStyleLink"):
            linked = self._styles.of_style(style, "pPr", "numPr", "numId")
            definition = value(self._lists.get(linked), "abstractNumId")
        levels = _children(self._definitions.get(definition), "lvl", "ilvl")
        for depth, override in _children(self._lists[list_id], "lvlOverride", "ilvl").items():
            levels |= _children(override, "lvl", "ilvl")
            if start := value(override, "startOverride"):
                self._restarts[list_id, as_int(depth)] = as_int(start)
        return definition, levels


def _children(parent: Any, name: str, key: str) -> dict[str | None, Any]:
    return (
        {} if parent is None else {one.get(W + key): one for one in parent.iterchildren(W + name)}
    )
