"""How large a request's body may be."""

from demur.conversation.turns import MAX_PASSAGES
from demur.gateway.refusals import Refusal
from demur.models.served.reply_limits import separators_in

MAX_BODY_BYTES = 4 * 2**20
MAX_JSON_VALUES = 200_000
# A guarded app's requests may hold pictures, and texts to embed as lists of tokens.
MAX_GUARDED_BODY_BYTES = 32 * 2**20
MAX_GUARDED_JSON_VALUES = 1_000_000


def check_values(body: bytes, limit: int) -> None:
    """Before it is parsed, which no thread could do without holding up the others."""
    if separators_in(body) <= limit:
        return
    # Each value has at most two strings, with its name. So what is left unsplit is too much.
    pieces = body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * limit + 1)
    if len(pieces) > 4 * limit + 1 or sum(map(separators_in, pieces[::2])) > limit:
        message = (
            f"the body holds more than {limit:,} JSON values; "
            f"send fewer, with {MAX_PASSAGES:,} passages at most"
        )
        raise Refusal(413, "request_too_large", message)
