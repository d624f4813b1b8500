"""How much of a service's reply is read, since a small compressed one can grow without end."""

from collections.abc import Mapping

# A parsed value takes many times the memory of its text. A token with 20 alternatives has some 170.
MOST_VALUES = 3_000_000


class Oversized(Exception):
    """Its message follows the word "sent"."""


def check_packing(headers: Mapping[str, str]) -> None:
    """Layers multiply, so a few bytes could take hours to unpack into nothing."""
    named = (value for name, value in headers.items() if name.lower() == "content-encoding")
    layers = ",".join(named).lower().split(",")
    if sum(layer.strip() not in ("", "identity") for layer in layers) > 1:
        raise Oversized("a reply that is compressed more than once")


def separators_in(json: bytes | bytearray) -> int:
    return json.count(b",") + json.count(b"[") + json.count(b"{")


def check_values(content: bytes | bytearray) -> None:
    """Commas and brackets inside strings count too, which is quick and errs on the safe side."""
    if len(content) > MOST_VALUES and separators_in(content) > MOST_VALUES:
        raise Oversized(f"a reply that is past the limit of {MOST_VALUES:,} JSON values")
