"""The queue's routes, on both databases."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import quote

import pytest

from demur.desk.list_routes import PAGE_SIZE
from tests.gateway.desk import review_of
from tests.gateway.serving import SURE, UNSURE, flags_for, gateway_thread
from tests.support.citing import librarian
from tests.support.judging import TERMS, judge
from tests.support.postgres import postgres_server


@pytest.fixture(params=["sqlite", "postgresql"])
def gateway(request, serve, upstream):
    flags = flags_for(upstream, verifier="openai:judge", repair=False)
    if request.param == "sqlite":
        yield serve(flags)
        return
    with postgres_server() as url, gateway_thread(flags, url) as running:
        yield running


def ask(gateway, text=UNSURE, **more):
    return gateway.decide(text, user="ada", **more).json()["id"]


def listed(gateway, query=""):
    return [entry["decision"]["id"] for entry in gateway.waiting(f"queue?{query}")]


def answer_read_by(gateway, id):
    review = review_of(gateway, id)
    return review and review["answer"]


def test_identical_requests_are_one_item_and_one_answer_settles_them(gateway):
    with ThreadPoolExecutor(6) as pool:
        same = list(pool.map(lambda _: ask(gateway), range(6)))
    others = [ask(gateway, UNSURE.upper().replace("DOUBTFUL", "doubtful"))]
    others.append(ask(gateway, options=["Venus", "Mars"]))
    assert [entry["count"] for entry in gateway.waiting("queue")] == [6, 1, 1]
    assert gateway.review("state").json()["gates"][0]["queued"] == 3
    assert len(gateway.waiting("audit")) == 8

    gateway.review(f"queue/{same[3]}", reviewer="Ada", answer="Pluto").raise_for_status()
    later = ask(gateway)
    assert [answer_read_by(gateway, id) for id in same] == ["Pluto"] * 6
    assert [answer_read_by(gateway, id) for id in (*others, later)] == [None] * 3
    assert listed(gateway) == [*others, later]
    assert [entry["count"] for entry in gateway.waiting("queue?done=true")] == [6]


def test_a_verdict_is_checked_against_the_version_seen_and_can_be_taken_back(gateway):
    id = ask(gateway)

    def give(answer, version, reviewer="Ada"):
        return gateway.review(f"queue/{id}", reviewer=reviewer, answer=answer, version=version)

    first = give("Pluto", 0).json()
    assert give("Pluto", 0).json() == first
    namesake = give("Ceres", 0)
    assert (namesake.status_code, namesake.json()["error"]["code"]) == (409, "already_settled")
    assert namesake.json()["entry"] == first
    assert give(None, 1, "Bo").json()["review"]["status"] == "dismissed"
    assert gateway.review(f"queue/{id}/reopen", reviewer="Ada", version=1).status_code == 409

    twin = ask(gateway)
    gateway.review(f"queue/{id}/reopen", reviewer="Ada", version=2).raise_for_status()
    (item,) = gateway.waiting("queue")
    assert (item["count"], answer_read_by(gateway, id)) == (2, None)
    assert [(one["action"], one["reviewer"], one["answer"]) for one in item["history"]] == [
        ("answered", "Ada", "Pluto"),
        ("dismissed", "Bo", None),
        ("reopened", "Ada", None),
    ]
    assert give("Eris", 0).json()["error"]["code"] == "changed"
    give("Eris", item["version"]).raise_for_status()
    assert answer_read_by(gateway, twin) == "Eris"


def test_a_mark_that_is_taken_back_counts_no_more(gateway):
    id = ask(gateway, SURE)
    gateway.review(f"audit/{id}", reviewer="Ada", correct=False).raise_for_status()
    assert gateway.review("gates/demur").json()["counted"]["wrong"] == 1
    item = gateway.review(f"audit/{id}/reopen", reviewer="Bo").json()
    assert gateway.waiting("audit") == [item]
    assert (item["mark"], item["version"]) == (None, 2)
    assert gateway.review("gates/demur").json()["counted"]["questions"] == 0
    assert gateway.review(f"queue/{id}/reopen", reviewer="Bo").status_code == 404


def test_a_search_is_blind_to_case_and_accents_and_finds_answers_and_ids(gateway):
    city, who = ask(gateway, "Is Zürich doubtful?"), ask(gateway, "Who’s 100% doubtful in Łódź?")
    twin, street = ask(gateway, "Is Zürich doubtful?"), ask(gateway, "A doubtful Straße")
    gateway.review(f"queue/{street}", reviewer="Ada", answer="Près du café")
    for words, ids in [
        ("ZURICH", [city]),
        ("zu\u0308rich  is", [city]),
        ("who's lodz", [who]),
        ('"Zürich", doubtful', [city]),
        ("“who’s”,‘łódź’.", [who]),
        (f'"{who}",', [who]),
        ("%", [who]),
        ("_", []),
        ("\0", [city, who]),
        ("mars", [city, who]),
        (f" {twin} ", [city]),
        (f"chatcmpl-{who[:8].upper()}", [who]),
        ("strasse", []),
    ]:
        assert listed(gateway, f"search={quote(words)}") == ids, words
    for words in ("strasse", "PRES cafe", street):
        assert listed(gateway, f"done=true&search={quote(words)}") == [street]
    assert gateway.review(f"queue?search={'a' * 501}").status_code == 400


def test_a_release_answers_with_the_text_as_written_until_it_is_taken_back(gateway, upstream):
    def false_alarms():
        return listed(gateway, "only=false_alarms")

    upstream.respond, written = judge, "Refunds:\n\n- Zebras deliver them."
    checked = {"answer": written, "passages": [TERMS], "user": "ada"}
    id, twin = (gateway.http.post("/v1/checks", json=checked).json()["id"] for _ in range(2))
    released = gateway.review(f"queue/{id}/release", reviewer="Ada").json()
    assert gateway.review(f"queue/{id}/release", reviewer="Ada").json() == released
    assert gateway.review(f"queue/{id}/release", reviewer="Bo").status_code == 409
    assert (answer_read_by(gateway, twin), false_alarms()) == (written, [twin, id])
    assert listed(gateway, f"only=false_alarms&past={released['number'] + 1}") == [id]
    assert [entry["mark"] for entry in gateway.waiting("audit")] == [None, None]

    gateway.review(f"queue/{id}/reopen", reviewer="Ada").raise_for_status()
    assert (answer_read_by(gateway, id), false_alarms()) == (None, [])
    gateway.review(f"queue/{id}/release", reviewer="Ada").raise_for_status()
    gateway.review(f"queue/{id}", reviewer="Ada", answer="No.", replace=True).raise_for_status()
    assert (answer_read_by(gateway, id), false_alarms()) == ("No.", [])


def test_an_answer_from_passages_is_released_with_its_layout(gateway, upstream):
    written = "Refunds take five days.\n\n- Zebras deliver.\n- Camels pack."
    upstream.respond = partial(librarian, says=written)
    id = ask(gateway, "How many days do refunds take?", passages=[TERMS])
    gateway.review(f"queue/{id}/release", reviewer="Ada").raise_for_status()
    assert answer_read_by(gateway, id) == written


def test_an_answer_that_was_written_only_for_the_audit_cannot_be_released(gateway):
    id = ask(gateway)
    assert gateway.waiting("audit")[0]["candidate"] == "Mars"
    for chosen in ({}, {"answer": "Mars"}):
        refused = gateway.review(f"queue/{id}/release", reviewer="Ada", **chosen)
        assert (refused.status_code, refused.json()["error"]["code"]) == (409, "nothing_to_release")
    assert gateway.review(f"queue/{ask(gateway, SURE)}/release", reviewer="Ada").status_code == 404
    assert listed(gateway) == [id]


def test_done_lists_the_latest_verdict_first_across_pages(gateway):
    ids = [ask(gateway, f"{UNSURE} ({n})") for n in range(PAGE_SIZE + 3)]
    random.Random(1).shuffle(ids)
    for id in ids:
        gateway.review(f"queue/{id}", reviewer="Ada", answer=None)
    last = gateway.waiting("queue?done=true")[-1]["number"]
    assert listed(gateway, "done=true") + listed(gateway, f"done=true&past={last}") == ids[::-1]


@pytest.mark.slow
def test_random_work_leaves_every_request_with_the_verdict_of_its_item(gateway):
    chance, texts, answers, groups = random.Random(7), {}, {}, {}
    for step in range(120):
        if not texts or chance.random() < 0.4:
            text = f"{UNSURE} ({chance.randrange(3)})"
            id = ask(gateway, text)
            texts[id], answers[id], groups[id] = text, None, text
            continue
        id = chance.choice(list(texts))
        (item,) = gateway.waiting(f"queue?id={id}")
        members = [other for other in texts if groups[other] == groups[id]]
        assert item["count"] == len(members)
        signed = {"reviewer": "Ada", "version": item["version"]}
        if chance.random() < 0.4:
            gateway.review(f"queue/{id}/reopen", **signed).raise_for_status()
            answer, group = None, texts[id]
        else:
            answer = group = f"answer {step}"
            gateway.review(f"queue/{id}", answer=answer, **signed).raise_for_status()
        answers |= dict.fromkeys(members, answer)
        groups |= dict.fromkeys(members, group)
    assert {id: answer_read_by(gateway, id) for id in texts} == answers
