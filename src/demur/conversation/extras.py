"""What a request holds that the check cannot see, and that may change what the model says.

Only what is known to be harmless is left out, so a service's next feature counts too.
"""

from collections.abc import Iterable
from typing import Any

PREFILL = "an assistant prefill"
_LONGEST_NAME, _MOST = 40, 10
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal", "thinking")
# The fields that demur reads or a policy binds, then those for sampling and for bookkeeping.
_KNOWN_FIELDS = """
    model messages input instructions tools tool_choice functions function_call parallel_tool_calls
    response_format text n passages group previous_response_id conversation prompt

    temperature top_p top_k min_p seed stop frequency_penalty presence_penalty repetition_penalty
    max_tokens max_completion_tokens max_output_tokens reasoning reasoning_effort verbosity

    stream stream_options logprobs top_logprobs include user safety_identifier metadata store
    service_tier prompt_cache_key prompt_cache_retention background modalities truncation
""".split()  # noqa: SIM905 - a list would take a line for each


def extras_in(body: dict[str, Any], contents: Iterable[object], *others: str) -> tuple[str, ...]:
    """In words. `contents` are those of its messages, and `others` are the protocol's own finds."""
    parts = (part for content in contents if isinstance(content, list) for part in content)
    kinds = {str(part.get("type", "text")) for part in parts if isinstance(part, dict)}
    fields = {name for name, value in body.items() if value is not None}
    found = {
        *(f"a part of the type {kind[:_LONGEST_NAME]}" for kind in kinds.difference(_TEXT_PARTS)),
        *(f"the field {name[:_LONGEST_NAME]}" for name in fields.difference(_KNOWN_FIELDS)),
        *others,
    }
    return tuple(one.encode(errors="replace").decode() for one in sorted(found)[:_MOST])
