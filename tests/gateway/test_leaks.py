"""What one customer, or one user of the machine, must never get to see."""

import stat
import time

import pytest

from demur import Demur
from demur.gate.settings import Settings
from tests.gateway.serving import SURE, UNSURE, eventually, flags_for, gateway_thread
from tests.support.judging import TERMS, is_verifying
from tests.support.programs import free_port
from tests.support.quiz import scripted
from tests.support.server import Raw

INVENTED = "Zebras deliver every parcel."


def chat(gateway, question, api="chat/completions", **more):
    field = "input" if api == "responses" else "messages"
    body = {"model": "demur", field: [{"role": "user", "content": question}]}
    return gateway.http.post(f"/v1/{api}", json=body | more)


def writing(answer):
    """Answers from passages with this text."""
    return scripted(direct=f"Answer: {answer}", answer=f"Answer: {answer}")


@pytest.mark.parametrize("user", [{}, {"user": ""}, {"user": None}])
def test_a_reviewers_answer_to_one_stranger_does_not_reach_another(gateway, user):
    first, second = (chat(gateway, UNSURE, **user).json()["demur"]["id"] for _ in range(2))
    gateway.review(f"queue/{first}", reviewer="Ada", answer="Your code is 1234").raise_for_status()
    assert gateway.http.get(f"/v1/decisions/{second}").json()["review"] is None
    gateway.review(f"queue/{first}/reopen", reviewer="Ada").raise_for_status()
    assert [item["count"] for item in gateway.waiting("queue")] == [1, 1]


def test_one_users_repeats_share_an_item(gateway):
    for user in ("ada", "bo", "ada"):
        chat(gateway, UNSURE, user=user)
    gateway.decide(UNSURE, user="ada")
    assert [item["count"] for item in gateway.waiting("queue")] == [3, 1]


@pytest.mark.parametrize("api", ["chat/completions", "responses"])
@pytest.mark.parametrize("stream", [False, True])
def test_a_withheld_answer_and_its_passages_stay_out_of_a_chat_reply(serve, upstream, api, stream):
    upstream.respond = writing(INVENTED)
    gateway = serve(flags_for(upstream, retriever=lambda question: [TERMS], style="short"))
    reply = chat(gateway, "Who delivers?", api, stream=stream)
    assert reply.headers["x-demur-outcome"] == "abstained"
    assert "Zebras" not in reply.text and "Postage" not in reply.text
    stored = gateway.http.get(f"/v1/decisions/{reply.headers['x-demur-decision-id']}")
    assert "Postage" in stored.text


def test_claims_that_led_to_an_abstention_stay_out_of_a_chat_reply(gateway):
    assert "Jupiter" not in chat(gateway, UNSURE).text
    assert "Jupiter" in gateway.decide(UNSURE).text


def test_a_trimmed_sentence_stays_out_of_a_chat_reply(serve, upstream):
    upstream.respond = writing(f"Refunds take five days. {INVENTED}")
    gateway = serve(flags_for(upstream, trim=True, style="short"))
    reply = chat(gateway, "How long do refunds take?", passages=[TERMS])
    assert reply.json()["demur"]["answer"] == "Refunds take five days."
    assert "Zebras" not in reply.text


def test_a_502_does_not_quote_an_error_that_quotes_the_answer(serve, upstream):
    usual, refusal = writing(INVENTED), Raw(400, {"error": {"message": f"I reject: {INVENTED}"}})
    upstream.respond = lambda prompt, body: (
        refusal if is_verifying(prompt) and "Zebras" in prompt else usual(prompt, body)
    )
    gateway = serve()
    for reply in (
        chat(gateway, "Who?", passages=[TERMS]),
        gateway.decide("Who?", passages=[TERMS]),
    ):
        assert (reply.status_code, "Zebras" in reply.text) == (502, False)
        path = f"/v1/decisions/{reply.json()['demur']['id']}"
        assert path in reply.text and "I reject" in gateway.http.get(path).json()["reason"]


def files_in(folder):
    return [file for file in folder.rglob("*") if file.is_file()]


def test_the_cache_and_the_database_are_private_also_if_they_were_not(upstream, tmp_path):
    flags = Settings("openai:quiz", base_url=upstream.url, cache=tmp_path / "new" / "cache")
    for _ in range(2):
        with gateway_thread(flags, tmp_path / "new" / "demur.db") as gateway:
            gateway.decide(SURE)
            made = [tmp_path / "new", *files_in(tmp_path)]
            assert len(made) == 7
            assert [one.name for one in made if stat.S_IMODE(one.stat().st_mode) & 0o077] == []
        for file in files_in(tmp_path):
            file.chmod(0o644)


def test_retention_erases_every_copy_and_leaves_other_commands_replies(upstream, tmp_path):
    cache, database = tmp_path / "cache", tmp_path / "demur.db"
    with Demur("openai:quiz", base_url=upstream.url, cache=cache) as gate:
        paid_for = gate.ask(SURE).usage.calls
    upstream.respond = scripted(claim="FACT: Secretword is unwell.\nCONFIDENCE: 45")
    flags = Settings("openai:quiz", base_url=upstream.url, cache=cache)
    nobody = f"http://127.0.0.1:{free_port()}"

    def holders():
        return [one.name for one in files_in(tmp_path) if b"secretword" in one.read_bytes().lower()]

    with gateway_thread(flags, database, webhook=nobody) as gateway:
        id = gateway.decide("How is Secretword?").json()["id"]
        gateway.review(f"audit/{id}", reviewer="Ada", correct=False, answer="Secretword is well")
        time.sleep(1)
        gateway.review(f"queue/{id}", reviewer="Ada", answer="Secretword is well")
    assert sorted(holders()) == ["cache", "demur.db"]
    with gateway_thread(flags, database, webhook=nobody, retain_days=1 / 86_400) as gateway:
        eventually(lambda: not holders())
        assert "demur_webhook_waiting 0.0" in gateway.http.get("/metrics").text
        assert gateway.decide(SURE).json()["usage"]["cached_calls"] == paid_for
