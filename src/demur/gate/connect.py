"""From settings to a model for each role, opened but not yet called."""

import logging
import os
from dataclasses import replace
from pathlib import Path

from demur.core.question import require_text
from demur.core.spec import GateSpec, ModelRole
from demur.errors import InputError, setting
from demur.gate.policy import Policy
from demur.gate.purposes import main_purpose
from demur.gate.settings import Settings
from demur.gate.verifiers import full_name, served_model, verifier_in
from demur.models.base import Connection, Model
from demur.models.own.opening import is_own_name, open_own
from demur.models.own.scorer import Scorer
from demur.models.providers import DEFAULT_MODEL, DEFAULT_RANKER, DEFAULT_READER, open_model
from demur.models.served.endpoint import find_endpoint
from demur.models.wrappers.budget import Budget
from demur.models.wrappers.cache import default_cache_path
from demur.steps.context import Models

log = logging.getLogger(__name__)

OpenModels = dict[Connection, Model]
# The setting that names each role's model.
ROLE_SETTINGS: dict[ModelRole, str] = {"answerer": "model", "verifier": "verifier"}
_ADDRESS_VARIABLE = "DEMUR_BASE_URL"
_RELEVANCE_MODELS: dict[ModelRole, dict[str, str]] = {
    # A network this narrow is quicker in float32 than in int8.
    "ranker": {"model": DEFAULT_RANKER, "dtype": "float32"},
    "reader": {"model": DEFAULT_READER},
}


def open_models(
    settings: Settings, bound: GateSpec | None, budget: Budget, opened: OpenModels | None = None
) -> tuple[dict[ModelRole, Connection], Models]:
    """What the settings leave open is taken from `bound`, a policy's gate, or else by default."""
    opened = {} if opened is None else opened
    given = _given_models(settings, bound)
    if settings.verifier_base_url and not _served_by(given.get("verifier")):
        raise InputError(
            f"{setting('verifier_base_url')} is for a served verifier; "
            f"give one as {setting('verifier')}, such as openai:NAME"
        )
    connections: dict[ModelRole, Connection] = {}
    models: dict[ModelRole, Model] = {}
    binding = settings.policy.bound_to if isinstance(settings.policy, Policy) else None
    served_as = tuple(binding.served_models) if binding else ()
    without = tuple(binding.dropped) if binding else None

    def add(role: ModelRole, model: object, connection: Connection) -> None:
        if isinstance(model, Scorer) and role != "verifier":
            raise InputError("a Scorer writes no answers; give it as verifier")
        connection = replace(connection, is_traffic=settings.serves)
        if not isinstance(model, str):
            models[role] = open_own(model, connection, cache_path(settings), budget)
        elif connection in opened:
            models[role] = opened[connection]
        else:
            tell_of_withheld_key(connection, role)
            models[role] = open_model(connection, cache=cache_path(settings), budget=budget)
            opened[connection] = models[role]
        connections[role] = connection

    for role, model in given.items():
        connection = _connection(settings, bound, role, given)
        # A local model's revision is in its cache keys.
        if not connection.model.startswith("local:"):
            connection = replace(
                connection, refresh=settings.refresh, served_as=served_as, measured_without=without
            )
        add(role, model, connection)
    verifier = models["verifier"].identity() if "verifier" in models else {}
    # A chat verifier judges relevance too. One that scores pairs cannot.
    if main_purpose(settings) == "cite" and verifier.get("kind"):
        for role, usual in _RELEVANCE_MODELS.items():
            measured = usual | (bound.identities.get(role, {}) if bound else {})
            connection = Connection(measured["model"], dtype=measured.get("dtype"), task=role)
            add(role, connection.model, connection)
    return connections, models


def _given_models(settings: Settings, bound: GateSpec | None) -> dict[ModelRole, object]:
    purpose = main_purpose(settings)
    checks = purpose == "check"
    if not checks and main_purpose(replace(settings, policy=None)) == "check":
        raise InputError("this policy is for answering questions; calibrate another for check")
    if checks and not bound:
        return {"verifier": verifier_in(settings)}
    named = {"answerer": settings.model, "verifier": settings.verifier}
    if checks:
        named = {"verifier": full_name(settings.verifier) or settings.model}
    elif purpose == "cite":
        # A gate with no verifier of its own has its answerer verify.
        is_set = bound or (served_model(settings) and not settings.verifier_base_url)
        named["verifier"] = full_name(settings.verifier) if is_set else verifier_in(settings)
    given: dict[ModelRole, object] = {}
    for role, name in ROLE_SETTINGS.items():
        model = named.get(role)
        measured = bound.identities.get(role, {}).get("model") if bound else None
        if model is not None and model != "":
            given[role] = model
            if bound and isinstance(model, str) and model != measured:
                raise would_void(name)
        elif measured and is_own_name(measured):
            raise InputError(
                f"the policy was measured on the Python object {measured}; "
                f"in Python, pass the same object as {name} to Demur.from_policy"
            )
        elif measured:
            given[role] = measured
    if checks:
        return given
    return {"answerer": os.environ.get("DEMUR_MODEL") or DEFAULT_MODEL, **given}


def _connection(
    settings: Settings, bound: GateSpec | None, role: ModelRole, given: dict[ModelRole, object]
) -> Connection:
    models = {"answerer": settings.model} | dict(given.items())
    providers = {one: _served_by(model) for one, model in models.items()}
    is_main = role == "answerer" or "answerer" not in given
    # The address and price are the answerer's. A served verifier shares them if it has the same
    # provider, and takes the address if the answerer has no use for one.
    if role == "answerer":
        takes_address = providers[role] is not None or providers.get("verifier") is None
    else:
        takes_address = providers[role] is not None and providers["answerer"] in (
            None,
            providers[role],
        )
    identities = bound.identities if bound else {}
    measured = identities.get(role, {})
    if not is_main and measured.get("endpoint") != identities.get("answerer", {}).get("endpoint"):
        takes_address = takes_address and not providers["answerer"]
    address, source = None, None
    if role == "verifier" and settings.verifier_base_url:
        address = settings.verifier_base_url
        takes_address = False
    elif takes_address:
        address, source = given_address(settings, providers[role])
    if not address and bound and role in bound.own_endpoints:
        address, source = measured.get("endpoint"), "the policy"
    connection = Connection(
        model=model if isinstance(model := given[role], str) else "",
        base_url=address or None,
        address_from=source,
        effort=measured.get("effort"),
        dtype=measured.get("dtype"),
        concurrency=settings.concurrency,
        requests_per_minute=settings.requests_per_minute,
        timeout=settings.timeout,
        price=settings.price if takes_address or is_main else None,
    )
    if settings.guards and providers[role] and _is_upstream(connection, settings):
        connection = replace(connection, borrows_key=True)
    if not is_main:
        return connection
    effort, dtype = settings.effort or connection.effort, settings.dtype or connection.dtype
    return replace(connection, effort=effort, dtype=dtype)


def upstream_of(settings: Settings) -> Connection:
    """The guarded app's model."""
    return Connection(str(settings.model), *given_address(settings, _served_by(settings.model)))


def _is_upstream(connection: Connection, settings: Settings) -> bool:
    """Whether it is at the guarded service, and the app's key goes there."""
    upstream = find_endpoint(upstream_of(settings))
    return find_endpoint(connection).url == upstream.url and upstream.takes_the_apps_key


def given_address(settings: Settings, provider: str | None) -> tuple[str | None, str | None]:
    """The address, and what gave it if it was not given for this provider's model."""
    if settings.base_url or not provider or not (address := os.environ.get(_ADDRESS_VARIABLE)):
        return settings.base_url, None
    require_text(address, _ADDRESS_VARIABLE)
    is_paired = provider == _served_by(os.environ.get("DEMUR_MODEL"))
    return address, None if is_paired else _ADDRESS_VARIABLE


def tell_of_withheld_key(connection: Connection, role: ModelRole = "answerer") -> None:
    """A server that needs no key still serves, so only a service that always needs one stops it."""
    if not connection.address_from or (endpoint := find_endpoint(connection)).may_have_key:
        return
    flag = setting("verifier_base_url" if role == "verifier" else "base_url")
    message = (
        f"no key is sent to {endpoint.url}, because that address comes from "
        f"{connection.address_from}; to send the key there, give it as {flag}"
    )
    if endpoint.service.needs_key:
        raise InputError(message)
    if os.environ.get(endpoint.key_variable):
        log.warning("%s", message)


def _served_by(model: object) -> str | None:
    provider = model.partition(":")[0].strip().lower() if isinstance(model, str) else None
    return None if provider == "local" else provider


def cache_path(settings: Settings) -> Path | None:
    if isinstance(settings.cache, bool):
        return default_cache_path() if settings.cache else None
    return Path(settings.cache)


def would_void(name: str) -> InputError:
    return InputError(
        f"{setting(name)} would void the policy, which was measured with another; "
        "leave it out, or run eval and calibrate with it"
    )
