"""Making a parsed value fit to be stored."""

from typing import Any

MAX_NESTING = 50


def storable(value: Any, depth: int = 0) -> Any:
    r"""Write half a character as the six characters `\ud83d`. Too deep is a `RecursionError`.

    A half is left when a program cuts a text in the middle of an emoji. JSON, Python and workbooks
    can spell one, but UTF-8 cannot hold it. Halves that belong together are joined.
    """
    if isinstance(value, str) and not value.isascii():
        joined = value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        return joined.encode(errors="backslashreplace").decode()
    if not isinstance(value, dict | list):
        return value
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(value, list):
        return [storable(inner, depth + 1) for inner in value]
    return {storable(key): storable(inner, depth + 1) for key, inner in value.items()}
