"""Half a character, as is left when a program cuts a text in the middle of an emoji.

JSON, Python and workbooks can spell one, but UTF-8 cannot hold it, so nothing could store it.
"""

import re
from typing import Any

MAY_SPELL_HALF = re.compile(r"\\(?:u|U0000)[dD][89a-fA-F]")


def without_halves(value: Any) -> Any:
    r"""Join halves that belong together, and write a lone one as the six characters `\ud83d`."""
    if isinstance(value, dict):
        return {without_halves(key): without_halves(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [without_halves(inner) for inner in value]
    if not isinstance(value, str) or value.isascii():
        return value
    joined = value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return joined.encode(errors="backslashreplace").decode()
