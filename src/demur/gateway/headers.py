"""A decision in a reply's headers, for the frameworks that drop the field `demur`."""

from demur.core.decision import Decision

_ID, _OUTCOME = "x-demur-decision-id", "x-demur-outcome"


def decision_headers(decision: Decision) -> dict[str, str]:
    headers = {
        _ID: decision.id or "",
        _OUTCOME: decision.outcome,
        "x-demur-certified": str(decision.certified).lower(),
    }
    if decision.written_by:
        headers["x-demur-written-by"] = decision.written_by
    if guard := decision.guard:
        headers["x-demur-checked"] = str(guard.checked).lower()
    return headers


def pending_headers(id: str) -> dict[str, str]:
    return {_ID: id, _OUTCOME: "pending"}
