"""The thread that owns a loaded model and serves every waiting call, a step at a time."""

import queue
import threading
from collections import deque
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from pathlib import Path

import torch

from demur.core.calls import Reply, Request
from demur.errors import ModelError
from demur.models.base import CallFailed
from demur.models.local.runners import runner_for
from demur.models.local.vocabulary import Vocabulary
from demur.models.local.weights import load
from demur.models.local.writer import Writer

_MAX_CALLS = 48


class Engine:
    def __init__(self, folder: Path, device: str, dtype: str) -> None:
        network, tokenizer = load(folder, device, dtype)
        ends = network.generation_config.eos_token_id
        ends = {*(ends if isinstance(ends, list) else [ends]), *tokenizer.all_special_ids}
        self._vocabulary = Vocabulary(tokenizer, ends)
        self._context = getattr(network.config.get_text_config(), "max_position_embeddings", None)
        self._runner = runner_for(network)
        self._inbox: queue.SimpleQueue[tuple[Request, Future[Reply]] | None] = queue.SimpleQueue()
        self._waiting: deque[Writer] = deque()
        self._active: list[Writer] = []
        self._futures: dict[Writer, Future[Reply]] = {}
        self._thread = threading.Thread(target=self._serve, name="demur-engine", daemon=True)
        self._thread.start()

    def submit(self, request: Request) -> Future[Reply]:
        """Cancelling the future stops the call at the next step."""
        future: Future[Reply] = Future()
        self._inbox.put((request, future))
        return future

    def close(self) -> None:
        self._inbox.put(None)
        self._thread.join()

    def _serve(self) -> None:
        with torch.inference_mode():
            while self._receive():
                self._admit()
                if self._active:
                    self._step()
        for future in self._futures.values():
            _settle(future, ModelError("the model was closed"))

    def _receive(self) -> bool:
        while not (self._futures and self._inbox.empty()):
            job = self._inbox.get()
            if job is None:
                return False
            request, future = job
            try:
                writer = self._writer(request)
            except Exception as error:  # one bad prompt must not end the thread
                _settle(future, CallFailed(str(error)))
            else:
                self._futures[writer] = future
                self._waiting.append(writer)
        return True

    def _writer(self, request: Request) -> Writer:
        writer = Writer(request, self._vocabulary)
        if self._context and len(writer.tokens) + request.max_tokens > self._context:
            raise CallFailed(
                f"the prompt has {len(writer.tokens):,} tokens and the model's context holds "
                f"{self._context:,} with the reply; shorten the question or its passages"
            )
        return writer

    def _admit(self) -> None:
        self._futures = {w: future for w, future in self._futures.items() if not future.done()}
        self._active = [writer for writer in self._active if writer in self._futures]
        while self._waiting and len(self._active) < _MAX_CALLS:
            if self._active and not self._runner.has_room(self._active, self._waiting[0]):
                break
            if (writer := self._waiting.popleft()) in self._futures:
                self._active.append(writer)

    def _step(self) -> None:
        try:
            self._runner.step(self._active)
        except Exception as error:  # out of memory, say: these calls fail and others may not
            cause = (str(error).strip() or type(error).__name__).splitlines()[0]
            for writer in self._active:
                _settle(self._futures[writer], CallFailed(f"the model failed: {cause}"))
            return
        for writer in self._active:
            if writer.finished:
                reply = writer.reply()
                empty = CallFailed("the model's reply was empty")
                _settle(self._futures[writer], reply if reply.text.strip() else empty)


def _settle(future: Future[Reply], result: Reply | Exception) -> None:
    with suppress(InvalidStateError):  # cancelled meanwhile
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result)
