"""The user's own search engine, at an address or as a function."""

import asyncio
import inspect
import json
import uuid
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from demur.core.passage import Passage, origin_of
from demur.core.question import MAX_CONTEXT_CHARACTERS
from demur.core.typed_calls import Found, Result, Search
from demur.errors import InputError, setting
from demur.keys import header_from
from demur.models.base import CallFailed, Model
from demur.models.own.calling import call
from demur.models.own.naming import Named, fingerprint
from demur.models.own.opening import FUNCTION, UNNAMED
from demur.models.served.endpoint import parse_address
from demur.models.served.reply_limits import Oversized

MAX_REPLY_MB = 10
_WHO = "the retriever"
_FORM = 'give a list of passages, each a text or an object with "text"'


def open_retriever(given: object, timeout: float) -> Model:
    if isinstance(given, str):
        return _AtAddress(given, timeout)
    name, function = (given.name, given.target) if isinstance(given, Named) else (None, given)
    if not callable(function):
        raise InputError(f"{setting('retriever')} takes a URL, or a function of the question")
    unnamed = f"{UNNAMED}retriever-{uuid.uuid4().hex[:8]}"
    return _Function(FUNCTION + name if name else unnamed, function, timeout)


class _Function(Model):
    def __init__(self, name: str, function: Any, timeout: float) -> None:
        self.name, self._function, self._timeout = name, function, timeout
        self._fingerprint = fingerprint(function)
        try:
            self._wanted = {"history", "limit"} & set(inspect.signature(function).parameters)
        except ValueError:  # a built-in, such as a dict's `get`
            self._wanted = set()

    def identity(self) -> dict[str, str]:
        return {"model": self.name, "revision": self._fingerprint}

    async def complete(self, search: Search) -> Result[Found]:
        more = {name: search.to_json()[name] for name in self._wanted}

        def find(question: str) -> object:
            found = self._function(question, **more)
            return list(islice(found, search.limit)) if isinstance(found, Iterator) else found

        return _result(await call(find, search.question, _WHO, self._timeout), search.limit)


class _AtAddress(Model):
    name = "retriever:http"

    def __init__(self, address: str, timeout: float) -> None:
        from demur.models.served.client import Client  # a folder's search has no use for it

        parts = parse_address(address.strip(), "retriever", "http://localhost:9000/search")
        # Without a login or a query, which may hold a key.
        self._shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        self._timeout = timeout
        # A login in the address takes the key's place.
        key = "" if "@" in parts.netloc else header_from("DEMUR_RETRIEVER_KEY")
        self._client = Client(address.strip(), {"Authorization": f"Bearer {key}"} if key else {})

    def identity(self) -> dict[str, str]:
        return {"model": self.name, "endpoint": self._shown}

    async def complete(self, search: Search) -> Result[Found]:
        from demur.models.served.client import HttpFailure

        who = f"{_WHO} at {self._shown}"
        posting = self._client.post(json.dumps(search.to_json()).encode(), {})
        try:
            async with asyncio.timeout(self._timeout), posting as response:
                if response.status_code != 200:
                    raise CallFailed(f"{who} replied with status {response.status_code}")
                found = json.loads(await response.read(MAX_REPLY_MB))
        except TimeoutError:
            raise CallFailed(f"{who} gave no reply within {self._timeout:g} s") from None
        except HttpFailure as error:
            raise CallFailed(f"{who} cannot be reached ({error})") from None
        except Oversized as what:
            raise CallFailed(f"{who} sent {what}") from None
        except (ValueError, RecursionError):
            raise CallFailed(f"{who} did not reply with plain JSON; {_FORM}") from None
        return _result(found, search.limit)

    async def aclose(self) -> None:
        await self._client.aclose()


def _result(found: object, limit: int) -> Result[Found]:
    listed = found.get("passages") if isinstance(found, Mapping) else found
    if not isinstance(listed, list | tuple):
        raise CallFailed(f"{_WHO} gave something else than passages; {_FORM}")
    try:
        passages = [one for one in map(_passage, listed[:limit]) if one.strip()]
        records = [{"text": one.text, **origin_of(one)} for one in passages]
        size = len(json.dumps(records, ensure_ascii=False).encode().decode())
    except (InputError, UnicodeError) as error:
        cause = error if isinstance(error, InputError) else "it holds bytes that are not text"
        raise CallFailed(f"{_WHO} gave a passage that cannot be used: {cause}") from None
    if size > MAX_CONTEXT_CHARACTERS // 2:
        raise CallFailed(f"{_WHO} gave more than {MAX_CONTEXT_CHARACTERS // 2:,} characters")
    return Result(Found(passages, []))


def _passage(given: object) -> Passage:
    if isinstance(given, str):
        given = {"text": str(given), **origin_of(given)}
    if not isinstance(given, Mapping) or "text" not in given:
        raise InputError(_FORM)
    return Passage(given["text"], given.get("source"), given.get("page"), given.get("url"))
