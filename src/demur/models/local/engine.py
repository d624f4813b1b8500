"""The thread that owns a loaded model and serves every waiting call, a step at a time."""

import atexit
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
        self._retried: set[Writer] = set()
        self._thread = threading.Thread(target=self._serve, name="demur-engine", daemon=True)
        self._thread.start()
        # Python aborts if it ends while a thread is inside PyTorch.
        atexit.register(self.close)

    def submit(self, request: Request) -> Future[Reply]:
        """Cancelling the future stops the call at the next step."""
        future: Future[Reply] = Future()
        self._inbox.put((request, future))
        return future

    def close(self) -> None:
        atexit.unregister(self.close)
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
            raise self._too_long(writer)
        return writer

    def _too_long(self, writer: Writer) -> CallFailed:
        return CallFailed(
            f"the prompt has {len(writer.tokens):,} tokens and the model's context holds "
            f"{self._context:,} with the reply; shorten the question or its passages"
        )

    def _admit(self) -> None:
        self._futures = {w: future for w, future in self._futures.items() if not future.done()}
        self._active = [writer for writer in self._active if writer in self._futures]
        self._retried.intersection_update(self._futures)
        while self._waiting and len(self._active) < _MAX_CALLS:
            if self._active and (
                self._retried or not self._runner.has_room(self._active, self._waiting[0])
            ):
                break
            if (writer := self._waiting.popleft()) in self._futures:
                self._active.append(writer)

    def _step(self) -> None:
        try:
            self._runner.step(self._active)
        except Exception as error:
            self._retry_or_fail(error)
        for writer in self._active:
            if writer.finished:
                reply = writer.reply()
                empty = CallFailed("the model's reply was empty")
                _settle(self._futures[writer], reply if reply.text.strip() else empty)
            elif self._context and len(writer.tokens) > self._context:
                # A shape can outgrow `max_tokens`, and a dynamic rope would then stay stretched.
                _settle(self._futures[writer], self._too_long(writer))

    def _retry_or_fail(self, error: Exception) -> None:
        """One call's NaN spreads to those that share its step, so each of them goes on alone."""
        if len(self._active) == 1:
            cause = (str(error).strip() or type(error).__name__).splitlines()[0]
            _settle(self._futures[self._active[0]], CallFailed(f"the model failed: {cause}"))
            return
        unfinished = [writer for writer in self._active if not writer.finished]
        self._retried.update(unfinished)
        self._waiting.extendleft(reversed(unfinished))
        self._active = [writer for writer in self._active if writer.finished]


def _settle(future: Future[Reply], result: Reply | Exception) -> None:
    with suppress(InvalidStateError):  # cancelled meanwhile
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result)
