"""A stand-in model that keeps its own bill."""

import asyncio

from tests.support.quiz import quiz_model
from tests.support.server import Completion, HangUp, Raw

# Dollars per million tokens, in and out.
PRICE = (2.0, 8.0)
PRICED = ("--price", "2,8", "--no-cache")


class Till:
    """Bills each request as it arrives, whether or not its reply ever does."""

    def __init__(self, fate=lambda: "reply", bytes_per_token=1, says_cost=False):
        self.fate, self.bytes_per_token, self.says_cost = fate, bytes_per_token, says_cost
        self.bill = 0.0

    async def __call__(self, prompt, body):
        fate, cap = self.fate(), body.get("max_tokens") or body["max_completion_tokens"]
        read = len(prompt.encode()) // self.bytes_per_token
        written = 5 if fate == "reply" else cap
        cost = (read * PRICE[0] + written * PRICE[1]) / 1e6
        self.bill += cost
        usage = {"prompt_tokens": read, "completion_tokens": written}
        usage |= {"cost": cost} if self.says_cost else {}
        await asyncio.sleep(0.02)
        reply = quiz_model(prompt, body)
        return {
            "reply": Completion(getattr(reply, "text", reply), usage=usage),
            "cut off": Completion("Ans", finish_reason="length", usage=usage),
            "refused": Completion(None, finish_reason="content_filter", usage=usage),
            "error": Raw(200, {"error": {"message": "midway", "code": 400}, "usage": usage}),
            "garbled": Raw(200, "<html>"),
            "timed out": Raw(504, "upstream timed out"),
            "hung up": HangUp(),
        }[fate]
