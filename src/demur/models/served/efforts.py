"""Levels of effort: the nearest that a service takes, and what thinking rules out."""

import re
from collections.abc import Collection

from demur.errors import setting

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
# The names that the APIs give the parameter.
EFFORT_PARAMETERS = ("reasoning_effort", "reasoning", "thinking", "think", "output_config")
NAMES_EFFORT = re.compile("effort|reasoning|think|output_config", re.IGNORECASE)
# OpenAI's families, which give no token probabilities while they think. A test holds these to
# pydantic-ai's model profiles.
_ALWAYS_THINKS = re.compile(
    r"o[134](-|$)|gpt-5($|-(?!chat))|gpt-5\.([245]-pro|[123]-chat|1-codex)"
    r"|gpt-6(\.[23])?-astra|gpt-6\.[12]-sol"
)
_THINKS_UNLESS_TOLD = re.compile(r"gpt-(5\.[56](?!\d)|6-sol|6-luna|6\.1-terra)")
_THINKS_IF_TOLD = re.compile(r"gpt-5\.[1-4](?!\d)")


def nearest(asked: str, refused: Collection[str]) -> str | None:
    """Of two that are as near, the lower. Thinking that was asked for is never switched off."""
    levels = (one for one in EFFORTS if one not in refused and (one != "none" or one == asked))
    return min(levels, key=lambda one: abs(EFFORTS.index(one) - EFFORTS.index(asked)), default=None)


def why_no_logprobs(model: str, effort: str | None) -> str:
    """A clause that follows the model's name, or nothing if its name gives no reason."""
    name = model.lower().removeprefix("openai/")
    if _ALWAYS_THINKS.match(name):
        return "always thinks, and so gives no token probabilities"
    thinks = _THINKS_UNLESS_TOLD.match(name) or (effort and _THINKS_IF_TOLD.match(name))
    if thinks and effort != "none":
        return f"gives token probabilities and temperature 0 only with {setting('effort', 'none')}"
    return ""
