"""The formatting of a paragraph or a run, whether it is set there or comes from a style."""

from collections.abc import Iterator
from typing import Any

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_LONGEST_CHAIN = 20


def value(element: Any, *path: str) -> str | None:
    """None where the setting is absent, and "" where it is there with no value."""
    for name in path:
        if element is not None:
            element = next(element.iterchildren(W + name), None)
    return None if element is None else str(element.get(f"{W}val", ""))


def is_on(setting: str | None) -> bool:
    return setting not in (None, "0", "false", "off")


def as_int(setting: str | None, default: int = 0) -> int:
    return int(setting) if setting and setting.isdecimal() and len(setting) < 10 else default


class Styles:
    def __init__(self, root: Any) -> None:
        self._by_id = {style.get(f"{W}styleId"): style for style in root.iter(f"{W}style")}
        self._found: dict[tuple[str | None, tuple[str, ...]], str | None] = {}

    def of_style(self, style_id: str | None, *path: str) -> str | None:
        if (style_id, path) not in self._found:
            settings = (value(style, *path) for style in self._chain(style_id))
            self._found[style_id, path] = next((one for one in settings if one is not None), None)
        return self._found[style_id, path]

    def of_paragraph(self, paragraph: Any, *path: str) -> str | None:
        own = value(paragraph, "pPr", *path)
        return self.of_style(style_of(paragraph), "pPr", *path) if own is None else own

    def of_run(self, run: Any, paragraph_style: str | None, name: str) -> str | None:
        found = value(run, "rPr", name)
        for style_id in (value(run, "rPr", "rStyle"), paragraph_style):
            found = self.of_style(style_id, "rPr", name) if found is None else found
        return found

    def _chain(self, style_id: str | None) -> Iterator[Any]:
        for _ in range(_LONGEST_CHAIN):
            if style_id is None or (style := self._by_id.get(style_id)) is None:
                return
            yield style
            style_id = value(style, "basedOn")


def style_of(paragraph: Any) -> str | None:
    return value(paragraph, "pPr", "pStyle")
