"""Opening a gate's search, and holding it to a policy's."""

from demur.core.collection import Collection
from demur.errors import InputError, setting
from demur.gate.connect import OpenModels
from demur.gate.settings import Settings, would_void
from demur.models.base import Connection, Model
from demur.models.own.opening import is_own_name

CHANGED = "the documents have changed since the policy was calibrated"
OTHER = "the policy was calibrated on other documents"


def open_search(settings: Settings, measured: dict[str, str] | None, opened: OpenModels) -> Model:
    """`measured` is the identity of a policy's search. Its folder is used if none is given."""
    from demur.documents.outside import open_retriever
    from demur.documents.retrievers import FOLDER, FolderRetriever, open_index

    docs, search = settings.docs, settings.search
    if measured and measured["model"].startswith(FOLDER):
        usual = measured["model"].removeprefix(FOLDER)
        if settings.retriever is not None or search not in (None, usual):
            raise would_void("search" if search else "retriever")
        docs, search = docs or measured.get("folder", ""), usual
    elif measured and settings.retriever is None:
        # An address in a file is never called, since it would be sent the questions and the key.
        which = measured["model"] if is_own_name(measured["model"]) else measured.get("endpoint")
        raise InputError(f"the policy was measured with {which}; give it as {setting('retriever')}")
    key = Connection(f"{docs} {search} {id(settings.retriever)}", task="retriever")
    if key not in opened:
        opened[key] = (
            open_retriever(settings.retriever, settings.timeout)
            if docs is None
            else FolderRetriever(open_index(docs, search))
        )
    now = opened[key].identity()
    # A folder's revision changes with demur itself, so that must not stop a gateway from starting.
    names = ("model", "revision") if docs is None else ("model",)
    if measured and any(now.get(name) != measured.get(name) for name in names):
        raise would_void("retriever")
    return opened[key]


def collection_in(identity: dict[str, str] | None) -> Collection | None:
    if identity is None or "digest" not in identity:
        return None
    return Collection(identity["digest"], identity.get("sample", ""))


def drift(measured: Collection | None, now: Collection | None) -> str | None:
    """`CHANGED`, `OTHER`, or None where the documents are the same or are not known."""
    if measured is None or now is None or measured.digest == now.digest:
        return None
    return CHANGED if measured.is_akin_to(now) else OTHER
