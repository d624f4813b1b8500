"""What a reply tells an app of its decision. The app may show all of it to a customer."""

from demur.core.decision import Decision

_FAILURES = {"failed": "the work on it failed", "unparseable": "a model's reply could not be read"}


def disclosed(decision: Decision) -> Decision:
    """Without any text that was withheld. `GET /v1/decisions/{id}` has the whole."""
    is_released = decision.outcome == "answered"
    sentences = (one for one in decision.sentences or () if one.supported is not False)
    shown: dict[str, object] = {
        "claims": [claim for claim in decision.claims if claim.accepted and is_released],
        "sentences": decision.sentences and (list(sentences) if is_released else []),
        "passages": decision.passages if is_released else decision.passages and [],
    }
    # A service's error, or an unreadable reply, may quote the answer that it was about.
    if (failure := _FAILURES.get(decision.outcome)) and decision.reason not in decision.notes:
        shown["reason"] = (
            f"nothing was released, because {failure}; /v1/decisions/{decision.id} says why"
        )
    return decision.model_copy(update=shown)
