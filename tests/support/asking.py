"""Asking a scripted server through the Python interface."""

from contextlib import contextmanager

from demur import Demur
from tests.support.quiz import stage_of
from tests.support.server import StandIn

RED = "Which planet is red?"
PLANETS = ["Venus", "Mars", "I have no comment."]


@contextmanager
def gate_on(respond, delay=0.0, **settings):
    with (
        StandIn(respond, delay) as server,
        Demur("openai:quiz", base_url=server.url, **{"cache": False, **settings}) as gate,
    ):
        yield gate, server


def decide(respond, question=RED, options=(), passages=(), **settings):
    """With passages too, the gate is the one that makes claims."""
    if passages and "policy" not in settings:
        settings.setdefault("variant", "grounded")
    with gate_on(respond, **settings) as (gate, server):
        return gate.ask(question, options=options, passages=passages), server.prompts


def stages(prompts):
    return [stage_of(prompt) for prompt in prompts]
