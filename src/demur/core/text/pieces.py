"""Cutting a sentence that is too long to verify at once, with nothing left out."""

from collections.abc import Iterator, Sequence

_BREAKS = (". ", "; ", "。", "；", ": ", ", ", "，", " ")
_GAPS = ("\n", "。", ". ", " ")
# In characters. No real sentence is this long.
LONGEST_STRETCH = 50_000


def stretches(text: str, longest: int = LONGEST_STRETCH) -> Iterator[str]:
    """A search or a normalisation of a whole long text would hold up every other thread."""
    return (text[start:end] for start, end in piece_spans(text, longest, _GAPS))


def pieces(text: str, longest: int) -> list[str]:
    return [text[start:end].strip() for start, end in piece_spans(text, longest)]


def piece_spans(
    text: str, longest: int, breaks: Sequence[str] = _BREAKS
) -> Iterator[tuple[int, int]]:
    """Each cut is at the strongest break that leaves neither side very short."""
    start = 0
    while len(text) - start > longest:
        low, high = start + longest // 3, min(start + longest, len(text) - longest // 5)
        places = ((text.rfind(mark, low, high), mark) for mark in breaks)
        end = next((at + len(mark) for at, mark in places if at >= 0), high)
        yield start, end
        start = end
    yield start, len(text)
