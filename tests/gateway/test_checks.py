"""`POST /v1/checks`"""

import pytest

from demur import Demur, calibrate
from demur.gate.settings import Settings
from tests.gateway.serving import SURE, flags_for, planets
from tests.support.judging import TERMS, judge, labelled_rows, write_rows

GOOD = {"answer": "Refunds take five days.", "passages": [{"text": TERMS, "source": "terms.pdf"}]}


@pytest.fixture(autouse=True)
def also_judges(upstream):
    upstream.respond = lambda prompt, body: (judge if body["model"] == "judge" else planets)(
        prompt, body
    )


def test_a_server_that_answers_also_checks_and_stores_the_sentences(serve, upstream):
    gateway = serve(flags_for(upstream, verifier="openai:judge"))
    good = gateway.http.post("/v1/checks", json=GOOD).json()
    assert good["sentences"][0]["citations"][0]["source"] == "terms.pdf"
    assert gateway.http.get(f"/v1/decisions/{good['id']}").json() == good | {"review": None}
    bad = gateway.http.post("/v1/checks", json=GOOD | {"answer": "Refunds take 9 days."}).json()
    assert (good["answer"], bad["answer"], bad["cause"]) == (GOOD["answer"], None, "low_score")
    (queued,) = gateway.waiting("queue")
    assert queued["question"]["answer"] == "Refunds take 9 days."
    assert gateway.review("gates/demur-check").status_code == 200
    assert gateway.decide(SURE).json()["answer"] == "Mars"


@pytest.mark.parametrize(
    "body",
    [{"answer": "Yes."}, GOOD | {"context": []}, GOOD | {"passages": [""]}, GOOD | {"answer": 5}],
)
def test_a_faulty_request_gets_400(body, serve, upstream):
    gateway = serve(flags_for(upstream, verifier="openai:judge"))
    assert gateway.http.post("/v1/checks", json=body).status_code == 400


def test_a_policy_certifies_checks_and_answers_no_question(serve, upstream, tmp_path):
    data, policy = write_rows(tmp_path / "in.jsonl", labelled_rows(40)), tmp_path / "strict.json"
    with Demur(verifier="openai:judge", base_url=upstream.url, variant="check") as gate:
        calibrate(gate.evaluate(data, tmp_path / "run").run, max_risk=0.2).save(policy)
    gateway = serve(Settings(), policies=(str(policy),))
    decision = gateway.http.post("/v1/checks", json=GOOD).json()
    assert (decision["outcome"], decision["certified"]) == ("answered", True)
    assert gateway.decide(SURE).status_code == 400
    gateway.review(f"audit/{decision['id']}", reviewer="A", correct=True).raise_for_status()
    assert gateway.review("gates/strict/export").status_code == 200
