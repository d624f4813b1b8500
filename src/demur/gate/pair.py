"""The two gates behind one `Demur`. Each opens when it is first needed, so that checking an answer
never fetches the chat model, and asking a question never fetches the verifier."""

import asyncio
import os
import threading
from dataclasses import replace
from pathlib import Path

from demur.errors import InputError, require_extra
from demur.gate.checking import asks_for_checks, for_answering, for_checking
from demur.gate.gate import Gate
from demur.gate.policy import Policy
from demur.gate.settings import Settings
from demur.models.base import Connection
from demur.models.providers import check_numbers
from demur.models.wrappers.budget import Budget

_FOR_ANSWERING = (
    *("model", "variant", "signal", "signals", "policy", "prompts"),
    *("keep", "max_needs", "effort", "dtype"),
)


class GatePair:
    def __init__(self, settings: Settings) -> None:
        """Raises `InputError` for wrong settings, as far as that can be told without a download."""
        if isinstance(settings.policy, str | Path):
            settings = replace(settings, policy=Policy.load(settings.policy))
        self.settings = settings
        self._budget = Budget(settings.budget)
        self._opened: dict[bool, Gate] = {}
        self._opening = threading.Lock()
        bound = settings.policy.gate if isinstance(settings.policy, Policy) else None
        self._only_checks = bound.checks if bound else asks_for_checks(settings)
        if self._only_checks:
            self._opened[True] = Gate(settings, self._budget)
        elif os.environ.get("DEMUR_MODEL") or self._concern_answering(settings):
            self._open(checks=False)
        else:
            limits = ("concurrency", "requests_per_minute", "timeout", "price")
            check_numbers(Connection("", **{name: getattr(settings, name) for name in limits}))
            if settings.verifier is None:
                require_extra("local", "torch", "transformers")

    @staticmethod
    def _concern_answering(settings: Settings) -> bool:
        has_spare_address = bool(settings.base_url) and settings.verifier is None
        given = (getattr(settings, name) for name in _FOR_ANSWERING)
        return has_spare_address or any(one is not None and one != () for one in given)

    async def gate(self, *, checks: bool | None = None) -> Gate:
        """Without `checks`, the gate that the settings are about."""
        checks = self._only_checks if checks is None else checks
        if self._only_checks and not checks:
            raise InputError("this Demur only checks answers; make another to ask questions")
        return self._opened.get(checks) or await asyncio.to_thread(self._open, checks=checks)

    def _open(self, *, checks: bool) -> Gate:
        with self._opening:
            if checks not in self._opened:
                settings = (for_checking if checks else for_answering)(self.settings)
                self._opened[checks] = Gate(settings, self._budget)
            return self._opened[checks]

    async def aclose(self) -> None:
        for gate in list(self._opened.values()):
            await gate.aclose()
