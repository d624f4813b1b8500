"""A loaded chat model, which serves every waiting call a step at a time."""

import asyncio
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

import torch

from demur.core.calls import Reply, Request
from demur.models.base import CallFailed
from demur.models.local.architectures import fits_tree
from demur.models.local.runners import PlainRunner, TreeRunner
from demur.models.local.vocabulary import Vocabulary
from demur.models.local.weights import load
from demur.models.local.writer import Writer

_MAX_CALLS = 48


@dataclass(eq=False)
class _Job:
    request: Request
    writer: Writer | None = None
    has_started: bool = False
    # One call's NaN spreads to those that share its step, so each of them then goes on alone.
    goes_alone: bool = False
    result: Reply | CallFailed | None = None


class Engine:
    def __init__(self, folder: Path, device: str, dtype: str, worker: Executor) -> None:
        network, tokenizer = load(folder, device, dtype)
        ends = network.generation_config.eos_token_id
        ends = {*(ends if isinstance(ends, list) else [ends]), *tokenizer.all_special_ids}
        self._vocabulary = Vocabulary(tokenizer, ends)
        self._context = getattr(network.config.get_text_config(), "max_position_embeddings", None)
        self._runner = TreeRunner(network) if fits_tree(network.config) else PlainRunner(network)
        self._worker = worker
        self._jobs: list[_Job] = []
        self._stepping: asyncio.Future[None] | None = None

    async def complete(self, request: Request) -> Reply:
        """A call that is cancelled leaves before the next step."""
        self._jobs.append(job := _Job(request))
        try:
            while job.result is None:
                if self._stepping is None or self._stepping.done():
                    self._stepping = asyncio.wrap_future(self._worker.submit(self._step))
                await asyncio.shield(self._stepping)
        finally:
            self._jobs.remove(job)
        if isinstance(job.result, CallFailed):
            raise job.result
        return job.result

    @torch.inference_mode()
    def _step(self) -> None:
        active = self._admit()
        try:
            if active:
                self._runner.step(list(active))
        except Exception as error:
            cause = (str(error).strip() or type(error).__name__).splitlines()[0]
            for job in active.values():
                job.goes_alone = True
                if len(active) == 1:
                    job.result = CallFailed(f"the model failed: {cause}")
        for writer, job in active.items():
            if writer.finished:
                reply = writer.reply()
                job.result = reply if reply.text.strip() else CallFailed("the reply was empty")

    def _admit(self) -> dict[Writer, _Job]:
        """The oldest calls, as many as there is room for."""
        active: dict[Writer, _Job] = {}
        for job in [one for one in self._jobs.copy() if one.result is None]:
            try:
                writer = job.writer = job.writer or Writer(job.request, self._vocabulary)
                self._require_room(writer, 0 if job.has_started else job.request.max_tokens)
            except Exception as error:  # one bad prompt must not fail the others
                job.result = CallFailed(str(error))
                continue
            if active and not (job.has_started or self._runner.has_room(list(active), writer)):
                break
            active[writer], job.has_started = job, True
            if job.goes_alone or len(active) == _MAX_CALLS:
                break
        return active

    def _require_room(self, writer: Writer, more_tokens: int) -> None:
        """At each step: a shape can outgrow `max_tokens`, and a dynamic rope stays stretched."""
        if self._context and len(writer.tokens) + more_tokens > self._context:
            raise CallFailed(
                f"the prompt has {len(writer.tokens):,} tokens and the model's context holds "
                f"{self._context:,} with the reply; shorten the question or its passages"
            )
