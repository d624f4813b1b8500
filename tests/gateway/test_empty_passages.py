"""An empty list of passages: a client's default, or a search that found nothing."""

from demur import Question
from tests.gateway.serving import SURE, gateway_processes
from tests.support.asking import gate_on
from tests.support.quiz import scripted

NOTE = "no passage was used, because the list of passages was empty"


def test_it_is_answered_with_a_note_that_is_stored_too(gateway):
    empty, absent = gateway.decide(SURE, passages=[]).json(), gateway.decide(SURE).json()
    assert (empty["answer"], empty["notes"], absent["notes"]) == ("Mars", [NOTE], [])
    assert gateway.http.get(f"/v1/decisions/{empty['id']}").json()["notes"] == [NOTE]


def test_the_switch_declines_it_with_no_call(upstream, tmp_path):
    flags = ("--decline-empty-passages", "--audit-share", 1, "--verifier", "openai:quiz")
    with gateway_processes(upstream, tmp_path / "log", *flags) as (gateway,):
        empty = gateway.decide(SURE, passages=[]).json()
        assert (empty["outcome"], empty["cause"], upstream.count) == ("abstained", "no_passages", 0)
        assert [entry["decision"]["id"] for entry in gateway.waiting("queue")] == [empty["id"]]
        assert gateway.decide(SURE).json()["answer"] == "Mars"


def test_python_notes_it_unless_the_question_needs_passages():
    with gate_on(scripted()) as (gate, _):
        empty, absent = gate.ask(SURE, passages=[]), gate.ask(SURE)
        needing = gate.ask(Question(SURE, needs_passages=True))
    assert (empty.answer, empty.notes, absent.notes) == ("Mars", [NOTE], [])
    assert (needing.outcome, needing.cause, needing.usage.calls) == ("abstained", "no_passages", 0)
