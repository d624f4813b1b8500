"""Keys stay out of a configuration file, which gets committed and copied into images."""

import difflib
import re

from demur.errors import InputError
from demur.models.served.services import SERVICES

_VARIABLES = [
    "DEMUR_API_KEY",
    "DEMUR_REVIEW_KEY",
    "DEMUR_REVIEWERS",
    "DEMUR_RETRIEVER_KEY",
    "DEMUR_WEBHOOK_SECRET",
    "HF_TOKEN",
    *(variable for service in SERVICES.values() for variable in service.key_variables),
]
_SECRET_NAME = re.compile(r"(keys?|secret|token|passw(or)?d|reviewers)$")
_SECRET_IN_URL = re.compile(
    r"(?i)://[^/@]*:[^@]*@|^https?://[^/]*@|[?&][\w-]*(key|secret|token|password|sig)="
)
_FOR_A_URL = {
    "database": "PGPASSWORD, or the whole URL as DEMUR_DATABASE_URL",
    "webhook": "the whole URL as DEMUR_WEBHOOK_URL",
    "base_url": "the provider's key variable, or the whole URL as DEMUR_BASE_URL",
    "verifier_base_url": "the provider's key variable",
    "retriever": "DEMUR_RETRIEVER_KEY",
}


def refuse_secrets(name: str, value: object, *, is_option: bool) -> None:
    """`name` is in lower case, with underscores. No message quotes the value."""
    if isinstance(value, dict):
        for inner in value:
            refuse_secrets(f"{name}_{inner.lower().replace('-', '_')}", None, is_option=False)
    elif not is_option and _SECRET_NAME.search(name):
        raise InputError(
            f"{name[:40]!r} is a secret, and secrets come only from the environment; "
            f"remove it, and set {_variable_for(name)}"
        )
    elif name in _FOR_A_URL and isinstance(value, str) and _SECRET_IN_URL.search(value):
        raise InputError(
            f"{name.replace('_', '-')} holds a password or a key, and secrets come only from the "
            f"environment; remove it, and set {_FOR_A_URL[name]}"
        )


def _variable_for(name: str) -> str:
    if "passw" in name:
        return "PGPASSWORD"
    if name.replace("_", "") in ("key", "apikey"):
        return "DEMUR_API_KEY for clients, or the provider's own, such as OPENAI_API_KEY"
    by_short_name = {one.removeprefix("DEMUR_"): one for one in _VARIABLES}
    wanted = name[:40].upper().removeprefix("DEMUR_")
    return by_short_name[difflib.get_close_matches(wanted, by_short_name, 1, cutoff=0)[0]]
