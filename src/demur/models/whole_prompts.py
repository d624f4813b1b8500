"""Finds out whether a server read all of a prompt. Some cut a long one and reply as if they had.

Such a server's count of the prompt's tokens stops growing at its context's size. So the prompt is
sent again with padding. If the count grows by the length of the reply, both had room.
"""

import asyncio
import secrets
import string
from collections.abc import Awaitable, Callable

# Sends a prompt, with a limit on the reply's tokens or else the first call's, and gives the
# server's count of the prompt's tokens. None if the server refuses the prompt as too long.
Count = Callable[[str, int | None], Awaitable[int | None]]

CUT = (
    "cut this prompt to fit its context; shorten the question or its passages, or give the model "
    "a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH)"
)
# One token in the usual vocabularies.
_PADDING = " word"
_SPARE_TOKENS = 16
# No context is smaller than the first, and one under the second is very rare.
_SMALLEST_CONTEXT, _SMALL_CONTEXT = 128, 1000
_FEWEST_TOKENS_A_WORD = 0.8
_LETTERS = (string.ascii_letters + " ").encode()


class WholePrompts:
    """One model's record of the longest calls that are known to fit."""

    def __init__(self) -> None:
        self._most_tokens = self._largest_size = 0
        self._server_counts = True
        self._one_at_a_time = asyncio.Lock()

    async def was_cut(self, prompt: str, read: int, written: int, count: Count) -> bool:
        """`read` and `written` are the server's counts for the prompt and for its reply."""
        size = _size(prompt)
        if not self._is_in_doubt(prompt, size, read, written):
            return False
        async with self._one_at_a_time:
            # A longer call may have been shown to fit meanwhile.
            if not self._is_in_doubt(prompt, size, read, written):
                return False
            if await _has_room(prompt, read, written, count):
                self._most_tokens = max(self._most_tokens, read + written)
                self._largest_size = max(self._largest_size, size)
                return False
            # A server that gives a greeting the same count only fills the field in.
            if not _is_usual_context(read) and await count("Hello", None) == read:
                self._server_counts = False
            return self._server_counts

    def _is_in_doubt(self, prompt: str, size: int, read: int, written: int) -> bool:
        if not (read and self._server_counts):
            return False
        if looks_cut(prompt, read):
            return True
        if min(read, size) + written < _SMALL_CONTEXT:
            is_short = _SMALLEST_CONTEXT <= read < _FEWEST_TOKENS_A_WORD * len(prompt.split())
            return is_short and size > self._largest_size
        # Some servers cut to half their context, so a count below the record proves nothing alone.
        return read + written > self._most_tokens or size > self._largest_size


def looks_cut(prompt: str, read: int) -> bool:
    """By the server's count alone."""
    return _is_usual_context(read) and _size(prompt) > read


async def _has_room(prompt: str, read: int, written: int, count: Count) -> bool:
    added = written + _SPARE_TOKENS
    padding, needed = _PADDING * added, read + written + _SPARE_TOKENS // 2
    # This try is cheap: the server has the prompt cached, and writes little. A count that grows by
    # more than the padding may mean that the short reply left room for text that was cut before.
    counted = await count(prompt + padding, _SPARE_TOKENS)
    if counted is None or needed <= counted <= read + added:
        return True
    # Some servers leave cached tokens out of their count. None has this opening cached.
    counted = await count(f"{secrets.randbelow(10**6)}{padding}\n{prompt}", None)
    return counted is None or counted >= needed


def _size(prompt: str) -> int:
    """A generous guess at the number of tokens. Digits, signs and other scripts take the most."""
    encoded = prompt.encode(errors="replace")
    return (len(encoded) + len(encoded.translate(None, _LETTERS))) // 2


def _is_usual_context(tokens: int) -> bool:
    """A power of two from 512 up. Ollama's count of a cut prompt is that, or up to 3 more."""
    return tokens >= 512 and tokens - 2 ** (tokens.bit_length() - 1) <= 3
