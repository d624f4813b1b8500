"""Between text and a model's tokens."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

# Such as <think>, <seed:think>, <thought> or [THINK], with nothing after it.
_OPEN_THINKING = re.compile(
    r"([<\[])((?:\w+:)?(?:think|thinking|thought|reasoning)[>\]])\s*\Z", re.IGNORECASE
)


class Vocabulary:
    def __init__(self, tokenizer: Any, end_tokens: set[int]) -> None:
        self._tokenizer = tokenizer
        self.end_tokens = end_tokens
        controls = [
            token.content for token in tokenizer.added_tokens_decoder.values() if token.special
        ]
        self._control_start = re.compile("|".join(f"(?={re.escape(c)})." for c in controls) or "$^")
        self.piece = lru_cache(maxsize=4096)(self._piece)
        self.text_of = lru_cache(maxsize=None)(self._text_of)
        # Encoding and decoding after a digit keeps a tokenizer from treating the text as a start.
        self._anchor: list[int] = tokenizer.encode("0", add_special_tokens=False)

    def chat(self, prompt: str) -> list[int]:
        # A control token spelled out in a question must stay text.
        prompt = self._control_start.sub("\\g<0>\u200b", prompt)
        if not self._tokenizer.chat_template:
            return list(self._tokenizer.encode(prompt + "\n"))
        text = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        # Some templates open the thinking whatever they are told. The reply belongs after it.
        if opened := _OPEN_THINKING.search(text):
            text += f"\n{opened[1]}/{opened[2]}\n\n"
        return list(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def decode(self, tokens: Sequence[int]) -> str:
        text = self._tokenizer.decode([*self._anchor, *tokens], clean_up_tokenization_spaces=False)
        return str(text).partition("0")[2]

    def _text_of(self, token: int) -> str:
        return self.decode([token])

    def _piece(self, text: str) -> tuple[int, ...]:
        """The tokens of `text` in the middle of a reply."""
        tokens = self._tokenizer.encode("0" + text, add_special_tokens=False)
        if tokens[: len(self._anchor)] == self._anchor:
            return tuple(tokens[len(self._anchor) :])
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))
