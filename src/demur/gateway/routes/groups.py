"""The group that a request names, for a policy with a threshold for each."""

from collections.abc import Mapping
from urllib.parse import unquote

from demur.core.question import MAX_GROUP_CHARACTERS
from demur.gateway.refusals import Refusal


def group_in(field: object, headers: Mapping[str, str]) -> str | None:
    """In the field `group` or else, for frameworks that cannot add a field, in a header."""
    # A field of another type is some client's own.
    is_named = isinstance(field, str | int) and not isinstance(field, bool)
    header = unquote(headers.get("x-demur-group", "").encode("latin-1"))
    group = (str(field) if is_named else header).encode(errors="replace").decode().strip()
    if len(group) > MAX_GROUP_CHARACTERS:
        message = f"a group's name may have {MAX_GROUP_CHARACTERS} characters; shorten it"
        raise Refusal(400, "invalid_value", message, param="group")
    return group or None
