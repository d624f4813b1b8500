"""Telling which encoding a file's bytes are in."""

from charset_normalizer import from_bytes

# In order of preference: nearly all UTF-8 is also valid, and wrong, as Windows-1252.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def encoding_of(data: bytes) -> str | None:
    found = from_bytes(data, cp_isolation=ENCODINGS, threshold=1, preemptive_behaviour=False)
    return min((match.encoding for match in found), key=ENCODINGS.index, default=None)
