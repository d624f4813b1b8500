"""Plain text, Markdown and reStructuredText, which are kept nearly as they are."""

import re

from demur.core.text.encoding import encoding_of
from demur.documents.document import Document, Page, UnreadableDocument
from demur.documents.readers.limits import MAX_CHARACTERS, check_limit
from demur.documents.readers.markdown import heading, stated_title

_FRONT_MATTER = re.compile(
    r"\s*+---[ \t]*+\n(?=(?:[ \t]*+(?:#.*+)?\n)*+[\w\"'-]++:\s)"
    r"((?:(?:[ \t#-].*+|[\w\"'. -]++:.*+|[\]}].*+)?\n)*?)(?:---|\.\.\.)[ \t]*+(?:\n++|\Z)"
)
_TITLE = re.compile(r"^title:[ \t]*+(?:[>|][-+]?)?(.*+(?:\n[ \t].*+)*+)", re.MULTILINE | re.I)
_FENCED = r"^[ \t]*+(?P<fence>`{3,}+(?!.*`)|~{3,}+)(?s:.*?)(?:^[ \t]*+(?P=fence)[`~]*+[ \t]*+$|\Z)"
_COMMENT = re.compile(rf"{_FENCED}|`[^`\n]++`|(?P<comment><!--(?s:.*?)(?:-->|\Z))", re.MULTILINE)
# A line that opens a block and is underlined. It is no item, quotation or row of a table.
_UNDERLINED = (
    r"(?:\A|(?<=\A\n)|(?<=\n\n))(?P<over>(?P<top>[-=~^*+#\"'`])(?P=top){2,}+[ \t]*+\n)?"
    r" {0,3}+(?![-*+>#] |[ \t]|#+ |```|~~~)(?P<title>[^\n|]{1,200}+)\n"
    r"(?P<under>(?P<mark>[%s])(?P=mark)++)[ \t]*+$"
)
_MARKDOWN_HEADING = re.compile(f"{_FENCED}|{_UNDERLINED % '-='}", re.MULTILINE)
_TEXT_HEADING = re.compile(_UNDERLINED % "-=~^*+#\"'`" + f"|{_FENCED}", re.MULTILINE)


def read_markdown(data: bytes) -> Document:
    title, text = _without_front_matter(data)
    text = _COMMENT.sub(lambda one: "" if _is_closed_comment(one) else one[0], text)
    text = _MARKDOWN_HEADING.sub(
        lambda one: heading("=-".index(one["mark"]) + 1, one["title"]) if one["mark"] else one[0],
        text,
    )
    return Document((Page(text),), title)


def read_text(data: bytes) -> Document:
    """Any mark underlines a heading here, and the marks rank in the order of their first use."""
    levels: dict[tuple[str, bool], int] = {}

    def as_heading(found: re.Match[str]) -> str:
        title, under = (found["title"] or "").strip(), found["under"]
        # Three backticks are a fence, and spaces between words may be a table's columns.
        if not any(map(str.isalnum, title)) or "   " in title or "```" in (under, found[0][:3]):
            return found[0]
        if len(under) < max(3, len(title) // 2):
            return found[0]
        return heading(levels.setdefault((under[0], bool(found["over"])), len(levels) + 1), title)

    title, text = _without_front_matter(data)
    return Document((Page(_TEXT_HEADING.sub(as_heading, text)),), title)


def decoded(data: bytes, encoding: str | None = None) -> str:
    encoding = encoding or encoding_of(data)
    if encoding is None:
        raise UnreadableDocument("it is not UTF-8, UTF-16 or Windows-1252 text; save it as UTF-8")
    if "\0" in (text := data.decode(encoding)):
        raise UnreadableDocument("it has NUL bytes, as a binary file does; save it as UTF-8 text")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _without_front_matter(data: bytes) -> tuple[str | None, str]:
    text = decoded(data)
    check_limit(len(text), MAX_CHARACTERS, "characters of text")
    if not (front := _FRONT_MATTER.match(text[:100_000])):
        return None, text
    title = found[1].strip() if (found := _TITLE.search(front[1])) else ""
    if quoted := re.match(r"""(?s)"((?:[^"\\]|\\.)*+)"|'((?:[^']|'')*+)'""", title):
        title = (quoted[1] or "").replace('\\"', '"') or (quoted[2] or "").replace("''", "'")
    else:
        title = title.partition(" #")[0]
    return stated_title(title), text[front.end() :]


def _is_closed_comment(found: re.Match[str]) -> bool:
    return bool(found["comment"]) and found[0].endswith("-->")
