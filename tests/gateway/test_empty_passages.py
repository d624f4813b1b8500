"""An empty list of passages is what an empty search gives, so it is never answered from memory."""

import pytest

from demur import Question
from tests.gateway.serving import SURE
from tests.support.asking import gate_on
from tests.support.quiz import scripted


def test_the_gateway_abstains_with_no_call(gateway, upstream):
    empty, chat = (
        gateway.decide(SURE, passages=[]).json(),
        gateway.chat(SURE, extra_body={"passages": []}),
    )
    assert (empty["cause"], chat.demur["cause"], upstream.count) == (
        "no_passages",
        "no_passages",
        0,
    )
    assert len(gateway.waiting("queue")) == 2
    assert gateway.decide(SURE).json()["answer"] == "Mars"


@pytest.mark.parametrize("variant", [None, "grounded", "direct"])
def test_python_abstains_with_no_call(variant):
    with gate_on(scripted(), variant=variant) as (gate, server):
        decisions = [
            gate.ask(SURE, passages=[]),
            *gate.ask_many([Question(SURE, passages=[]), Question(SURE, needs_passages=True)]),
        ]
        assert ({one.cause for one in decisions}, server.count) == ({"no_passages"}, 0)
        assert gate.ask(SURE).answer == "Mars"


def test_a_gate_that_searches_still_searches():
    with gate_on(scripted(), retriever=lambda question: ["Mars looks red."]) as (gate, _):
        assert [one.text for one in gate.ask(SURE, passages=[]).passages] == ["Mars looks red."]
