"""Chooses one reply's tokens, holding it to its shape and stopping when the shape is complete."""

import zlib
from collections.abc import Generator, Sequence

import torch
from torch import Tensor

from demur.core.calls import Reply, Request, Token
from demur.core.shape import NEXT_EXAMPLE, Cue, Fixed, Free, OneOf, Shape, Slot, ends_of
from demur.models.local.finite import finite
from demur.models.local.vocabulary import Vocabulary

# Each `yield` waits for the model's log-probabilities for the token after `tokens`.
Writing = Generator[None, Tensor, None]

_TOP_TOKENS = 5
_TOP_CHOICES = 20
_LEADING_BLANKS = 2


class Writer:
    def __init__(self, request: Request, vocabulary: Vocabulary) -> None:
        self.tokens = vocabulary.chat(request.prompt)
        self.finished = False
        self._request = request
        self._vocabulary = vocabulary
        self._prompt_length = len(self.tokens)
        self._written: list[tuple[int, float, dict[str, float]]] = []
        self._truncated = False
        self._model_ended = False
        self._in_free_text = False
        self._random = torch.Generator().manual_seed(
            zlib.crc32(f"{request.sample} {request.prompt}".encode())
        )
        self._writing = self._write()
        next(self._writing, None)

    def advance(self, logprobs: Tensor) -> None:
        self._writing.send(finite(logprobs))

    def draft(self, limit: int) -> list[int]:
        """A guess at the next tokens: what followed the last few before. Claims repeat much."""
        if self._in_free_text:
            for length in (3, 2, 1):
                ending = self.tokens[-length:]
                for start in range(len(self.tokens) - length - 1, -1, -1):
                    if self.tokens[start : start + length] == ending:
                        return self.tokens[start + length : start + length + limit]
        return []

    def reply(self) -> Reply:
        ids = [token for token, _, _ in self._written]
        text, tokens = "", []
        for count, (_, logprob, top) in enumerate(self._written if self._request.logprobs else []):
            # A character that spans several tokens goes to the last of them.
            so_far = self._vocabulary.decode(ids[: count + 1]).rstrip("\ufffd")
            tokens.append(Token(so_far[len(text) :], logprob, top))
            text = so_far
        return Reply(
            text=self._vocabulary.decode(ids),
            input_tokens=self._prompt_length,
            output_tokens=len(self.tokens) - self._prompt_length,
            cost=0.0,
            tokens=tuple(tokens),
            truncated=self._truncated,
        )

    def _write(self) -> Writing:
        yield from self._slots(self._request.shape or (Free(self._request.max_tokens, until=()),))
        self.finished = True
        yield

    def _slots(self, slots: Shape) -> Writing:
        wrote_next = False
        for index, slot in enumerate(slots):
            if self._truncated:
                return
            if wrote_next:
                wrote_next = False
            elif isinstance(slot, Cue):
                self.tokens += self._vocabulary.piece(slot.text)
            elif isinstance(slot, Fixed):
                self._force(self._vocabulary.piece(slot.text))
            elif isinstance(slot, OneOf):
                yield from self._one_of(slot)
            elif isinstance(slot, Free):
                wrote_next = yield from self._free(slot, ends_of(slot, slots[index + 1 :]))
            elif not (yield from self._goes_on(slots[index + 1])):
                yield from self._slots(slot.closing)
                return

    def _goes_on(self, following: Slot) -> Generator[None, Tensor, bool]:
        """Show the model the line break that `following` starts with, and see what it writes."""
        if self._model_ended or not isinstance(following, Fixed):
            return False
        opening = following.text.lstrip()
        before = len(self.tokens)
        self.tokens += self._vocabulary.piece(following.text.removesuffix(opening))
        logprobs = yield
        del self.tokens[before:]
        return self._vocabulary.text_of(self._pick(logprobs)).strip()[:1] == opening[0]

    def _one_of(self, slot: OneOf) -> Writing:
        left = [self._vocabulary.piece(choice) for choice in slot.choices]
        while len(left) > 1:
            allowed = sorted({tokens[0] for tokens in left if tokens})
            may_stop = () in left
            if len(allowed) == 1 and not may_stop:
                token = allowed[0]
                self._force([token])
            else:
                logprobs = yield
                token = self._pick(logprobs) if may_stop else allowed[self._pick(logprobs[allowed])]
                if token not in allowed:
                    return
                self._keep(token, logprobs, _TOP_CHOICES)
            left = [tokens[1:] for tokens in left if tokens[:1] == (token,)]
        self._force(left[0])

    def _free(self, slot: Free, until: tuple[str, ...]) -> Generator[None, Tensor, bool]:
        """Returns whether the model went on to write the next slot's text too."""
        self._in_free_text, self._model_ended = not self._request.sample, False
        text, wrote_next = "", False
        for _ in range(slot.max_tokens):
            logprobs = yield
            token = self._pick(logprobs) if text.strip() else self._pick_opening(logprobs, text)
            if token in self._vocabulary.end_tokens:
                self._model_ended = True
                break
            piece = self._vocabulary.text_of(token)
            ends = [at for end in until if (at := (text + piece).find(end)) >= 0]
            if ends:
                wrote_next = slot.whole
                end = min(ends) + (len(until[0]) if wrote_next else 0)
                self._force(self._vocabulary.piece((text + piece)[len(text) : end]))
                break
            self._keep(token, logprobs, _TOP_TOKENS)
            text += piece
            if slot.whole and NEXT_EXAMPLE in text:
                break
        else:
            self._truncated = not slot.may_cut
        self._in_free_text = False
        return wrote_next

    def _pick_opening(self, logprobs: Tensor, blanks: str) -> int:
        """The likeliest token that does not leave the slot empty."""
        logprobs = logprobs.clone()
        while True:
            token = self._pick(logprobs)
            piece = self._vocabulary.text_of(token)
            blank = not piece.strip() and len(blanks) >= _LEADING_BLANKS
            if not (blank or "\n" in piece or token in self._vocabulary.end_tokens):
                return token
            logprobs[token] = -torch.inf

    def _pick(self, logprobs: Tensor) -> int:
        if self._request.sample:
            return int(torch.multinomial(logprobs.softmax(-1), 1, generator=self._random))
        return int(logprobs.argmax())

    def _keep(self, token: int, logprobs: Tensor, alternatives: int) -> None:
        top: dict[str, float] = {}
        if self._request.logprobs:
            values, tokens = logprobs.topk(alternatives)
            for other, value in zip(tokens.tolist(), values.tolist(), strict=True):
                top.setdefault(self._vocabulary.text_of(other), round(value, 4))
        self.tokens.append(token)
        self._written.append((token, round(float(logprobs[token]), 4), top))

    def _force(self, tokens: Sequence[int]) -> None:
        self.tokens += tokens
        self._written += [(token, 0.0, {}) for token in tokens]
