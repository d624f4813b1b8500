"""The gates behind one `Demur`. Each opens when it is first needed, so that checking an answer
never fetches the chat model, and asking a question never fetches the verifier."""

import asyncio
import os
import threading

from demur.core.question import Question
from demur.errors import InputError, require_extra
from demur.gate.connect import OpenModels
from demur.gate.gate import Gate, with_loaded_policy
from demur.gate.purposes import FOR_ANSWERING, Purpose, main_purpose, only_for, purpose_of
from demur.gate.settings import Settings
from demur.models.base import Connection
from demur.models.providers import check_numbers
from demur.models.wrappers.budget import Budget


class GateSet:
    def __init__(self, settings: Settings) -> None:
        """Raises `InputError` for wrong settings, as far as that can be told without a download."""
        self.settings = settings = with_loaded_policy(settings)
        self._budget = Budget(settings.budget)
        self._models: OpenModels = {}
        self._opened: dict[Purpose, Gate] = {}
        self._opening = threading.Lock()
        self._main = main_purpose(settings)
        if self._main == "check":
            self._opened["check"] = Gate(settings, self._budget)
        elif os.environ.get("DEMUR_MODEL") or self._concern_answering(settings):
            self._open(self._main)
        else:
            limits = ("concurrency", "requests_per_minute", "timeout", "price")
            check_numbers(Connection("", **{name: getattr(settings, name) for name in limits}))
            if settings.verifier is None:
                require_extra("local", "torch", "transformers")

    @staticmethod
    def _concern_answering(settings: Settings) -> bool:
        has_spare_address = bool(settings.base_url) and settings.verifier is None
        return has_spare_address or bool(settings.given("model", "policy", *FOR_ANSWERING))

    async def gate(self, question: Question | None = None) -> Gate:
        """Without a question, the gate that the settings are about."""
        purpose = self._main if question is None else purpose_of(question, self.settings)
        if self._main == "check" and question and question.answer is None:
            raise InputError("this Demur only checks answers; make another to ask questions")
        return self._opened.get(purpose) or await asyncio.to_thread(self._open, purpose)

    def beside(self, settings: Settings) -> Gate:
        """A gate that shares the others' models and budget."""
        return Gate(settings, self._budget, self._models)

    def _open(self, purpose: Purpose) -> Gate:
        with self._opening:
            if purpose not in self._opened:
                settings = only_for(purpose, self.settings)
                self._opened[purpose] = self.beside(settings)
            return self._opened[purpose]

    async def aclose(self) -> None:
        gates = list(self._opened.values())
        for model in dict.fromkeys(model for gate in gates for model in gate.models.values()):
            await model.aclose()
