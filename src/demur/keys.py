"""Keys in the environment: reading one for a header, and hiding all of them in a text."""

import os
import re

from demur.errors import InputError

_SECRET_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSWORD")
_SHORTEST_SECRET = 8


def header_from(variable: str) -> str:
    if not re.fullmatch(r"[ -~]*", value := os.environ.get(variable, "").strip()):
        raise InputError(f"{variable} holds a character that no key or id has; set it again")
    return value


def without_keys(text: str) -> str:
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name.upper()) and len(key := value.strip()) >= _SHORTEST_SECRET:
            text = text.replace(key, "[hidden]")
    return text
