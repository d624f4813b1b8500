"""Which ledgers a review route means by a gate's name or id."""

from demur.gateway.gates import CITED, DEFAULT, ServedGates
from demur.gateway.refusals import Refusal
from demur.gateway.storage.records import Ledger
from demur.gateway.storage.store import Store


def ledgers_called(gate: str, gates: ServedGates, store: Store) -> list[Ledger]:
    """`demur` also means `demur-cited`, where that takes the requests to it that bring passages."""
    served, stored = gates.ledgers, store.ledgers()
    names = {ledger.name: ledger for ledger in served.values()}
    names |= {name: one.ledger for name, one in gates.by_name.items()}
    # After a restart, these have decisions before they are opened again.
    for name in sorted(gates.opened_on_demand - names.keys()):
        alike = [id for id, one in stored.items() if one.name == name and not one.policy]
        if id := store.last_used(alike):
            names[name] = stored[id]
    ledger = names.get(gate) or served.get(gate) or stored.get(gate)
    if ledger is None:
        raise Refusal(404, "not_found", f"there is no such gate; use {' or '.join(names)}")
    if gate == DEFAULT and gates.cites_apart and CITED in names:
        return [ledger, names[CITED].model_copy(update={"name": DEFAULT})]
    return [ledger]


def ledger_called(gate: str, gates: ServedGates, store: Store) -> Ledger:
    """The first that has a decision, for figures that must not mix two gates."""
    ledgers = ledgers_called(gate, gates, store)
    return next((one for one in ledgers if store.last_used([one.id])), ledgers[0])
