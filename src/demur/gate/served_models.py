"""Noticing that a service has changed the model behind a name."""

from collections.abc import Iterable, Sequence

from demur.core.spec import GateSpec

MEASURE_ANEW = (
    "run demur eval with --refresh into a new folder, which asks the service again and keeps the "
    "cache, and calibrate on that"
)


def mixture(gate: GateSpec, replies: Iterable[Sequence[str]]) -> str | None:
    """The names that the service gave, if they cannot be those of one model in each role.

    Each of `replies` holds the names in one question's replies.
    """
    seen = set(map(frozenset, replies))
    names = frozenset[str]().union(*seen)
    models = {
        (identity["model"], identity.get("endpoint"))
        for role, identity in gate.identities.items()
        if role != "retriever" and not identity["model"].startswith("local:")
    }
    # A question that stopped early lacks a name, but some question has them all.
    is_mixed = len(names) > max(len(models), 1) or (bool(names) and names not in seen)
    return " and ".join(sorted(names)) if is_mixed else None
