"""A reviewer's answer serves later identical requests."""

import pytest

from tests.gateway.serving import UNSURE, write_policy

ANSWER = "Pluto, most likely."


def conversation(system="You serve Ada.", earlier="Hello", question=UNSURE):
    return [
        {"role": "system", "content": system},
        {"role": "user", "content": earlier},
        {"role": "assistant", "content": "Hello."},
        {"role": "user", "content": question},
    ]


def answered(gateway, id, answer=ANSWER):
    gateway.review(f"queue/{id}", reviewer="Ada", answer=answer).raise_for_status()
    return id


def test_the_reply_says_that_a_person_wrote_it_and_is_outside_the_promise(
    serve, upstream, tmp_path
):
    gateway = serve(reuse_answers=True, policies=(write_policy(tmp_path / "desk.json", upstream),))
    first = answered(gateway, gateway.decide(UNSURE).json()["id"])
    before, calls = gateway.review("gates/desk").json(), len(upstream.bodies)
    decision = gateway.decide(UNSURE).json()
    assert (decision["answer"], decision["written_by"]) == (ANSWER, "person")
    assert (decision["certified"], decision["score"]) == (False, None)
    assert gateway.http.get(f"/v1/decisions/{decision['id']}").json()["written_by"] == "person"
    reply = gateway.http.post("/v1/responses", json={"model": "demur", "input": UNSURE})
    assert reply.json()["output"][0]["content"][0]["text"] == ANSWER
    assert reply.headers["x-demur-written-by"] == "person"
    assert len(upstream.bodies) == calls
    assert gateway.review("gates/desk").json() == before | {"reused": 2}
    assert [entry["decision"]["id"] for entry in gateway.waiting("audit")] == [first]
    assert gateway.waiting("queue") == []


def test_no_other_conversation_or_source_gets_the_answer(serve):
    gateway = serve(reuse_answers=True)

    def written_by(**changes):
        return gateway.chat("", messages=conversation(**changes)).demur.get("written_by")

    answered(gateway, gateway.chat("", messages=conversation()).demur["id"])
    assert written_by() == "person"
    for change in ({"system": "You serve Bo."}, {"earlier": "Hi"}, {"question": UNSURE + "?"}):
        assert written_by(**change) is None, change
    assert gateway.chat(UNSURE).demur.get("written_by") is None

    answered(gateway, gateway.decide(UNSURE, passages=["Ada's orbit."]).json()["id"])
    for passage, by in (("Ada's orbit.", "person"), ("Bo's orbit.", None)):
        assert gateway.decide(UNSURE, passages=[passage]).json().get("written_by") == by


def test_requests_of_two_end_users_are_not_identical(serve):
    gateway = serve(reuse_answers=True)
    for field in ("user", "safety_identifier"):
        answered(gateway, gateway.chat(UNSURE, **{field: "ada"}).demur["id"])
        assert gateway.chat(UNSURE, **{field: "ada"}).demur["written_by"] == "person"
        assert gateway.chat(UNSURE, **{field: "bo"}).demur["outcome"] == "abstained"


@pytest.mark.parametrize("how", ["withdraw", "reopen", "dismiss"])
def test_an_answer_that_is_taken_back_serves_no_more(serve, how):
    gateway = serve(reuse_answers=True)
    id = answered(gateway, gateway.decide(UNSURE).json()["id"])
    assert gateway.decide(UNSURE).json()["answer"] == ANSWER
    path, more = (id, {"answer": None}) if how == "dismiss" else (f"{id}/{how}", {})
    gateway.review(f"queue/{path}", reviewer="Bo", version=1, **more).raise_for_status()
    assert gateway.decide(UNSURE).json()["outcome"] == "abstained"


def test_withdrawing_an_answer_brings_no_older_one_back(serve):
    plain, gateway = serve(), serve(reuse_answers=True)
    answered(gateway, gateway.decide(UNSURE, user="ada").json()["id"], "Old.")
    newer = answered(gateway, plain.decide(UNSURE, user="ada").json()["id"], "New.")
    assert gateway.decide(UNSURE, user="ada").json()["answer"] == "New."
    gateway.review(f"queue/{newer}/withdraw", reviewer="Ada")
    assert gateway.decide(UNSURE, user="ada").json()["outcome"] == "abstained"


def test_an_answer_written_for_one_request_is_not_reused_once_the_flag_is_on(serve):
    plain = serve()
    answered(plain, plain.decide(UNSURE).json()["id"])
    assert serve(reuse_answers=True).decide(UNSURE).json()["outcome"] == "abstained"
