"""When a shape is sent as a grammar. `test_real_servers.py` checks what comes of it."""

from dataclasses import replace

import pytest

from demur.core.shape import Cue, Fixed, Free, MayEnd, OneOf
from tests.models.calling import ASK, call, error, exchange, in_turn
from tests.support.server import Raw, StandIn

LABEL = replace(ASK, shape=(Cue("Answer:"), OneOf((" A", " B"))))


def from_llama(text, **message):
    body = {"choices": [{"message": {"content": text, **message}}]}
    return Raw(200, body, {"Server": "llama.cpp"})


def test_an_unknown_server_is_sent_no_grammar():
    _, server = exchange("B", request=LABEL)
    assert ["grammar" in body for body in server.bodies] == [False]


def test_every_reply_from_llama_server_is_held_to_its_shape():
    with StandIn(in_turn(from_llama("Well now"), from_llama("Answer: B"))) as server:
        replies = call(server.url, LABEL, LABEL)
    assert [reply.text for reply in replies] == [" B", " B"]
    assert ["grammar" in body for body in server.bodies] == [False, True, True]


def test_a_model_that_thinks_is_left_free():
    reply, server = exchange(from_llama("B", reasoning_content="Rust."), request=LABEL)
    assert (reply.text, server.count) == ("B", 1)


def test_a_refused_grammar_is_dropped():
    refusal = error(400, "Failed to parse grammar")
    reply, _ = exchange(from_llama("B"), refusal, from_llama("B"), request=LABEL)
    assert (reply.text, reply.dropped) == ("B", ("grammar",))


@pytest.mark.parametrize(
    ("text", "truncated"),
    [
        ("1. abcde\nSo: abcd", False),
        ("1. ab\nSo: abcde", True),
        ("1. ab\n2. abcde\nSo: a\n", False),
        ("1. ab\n2. ab\nSo:abcde", True),
    ],
)
def test_a_part_that_the_grammar_cut_is_truncated_unless_it_may_be(text, truncated):
    item, closing = Free(1, may_cut=True), (Fixed("\nSo:"), Free(1))
    shape = (Fixed("1."), item, MayEnd(closing), Fixed("\n2."), item, *closing)
    reply, _ = exchange(from_llama(text), request=replace(ASK, shape=shape))
    assert reply.truncated is truncated
