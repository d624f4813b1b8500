"""Faults that people have reported in similar tools, each through the command that had it."""

import json
from pathlib import Path

import pytest

from tests.gateway.serving import gateway_processes
from tests.support.quiz import run_demur, scripted
from tests.support.server import Raw, StandIn

FAULTS = Path(__file__).parents[1] / "fixtures/faults.jsonl"


def cases_of(command):
    cases = map(json.loads, FAULTS.read_text("utf-8").splitlines())
    chosen = [pytest.param(case, id=case["kind"]) for case in cases if case["command"] == command]
    return pytest.mark.parametrize("case", chosen)


def model_of(case):
    replies = case["replies"]
    answer = replies["answer"]
    if "logprobs" in replies:
        choice = {"message": {"content": answer}, "logprobs": {"content": replies["logprobs"]}}
        answer = Raw(200, {"choices": [choice]})
    claim = {"claim": replies["claim"]} if "claim" in replies else {}
    respond = scripted(needs="1. the fact", answer=answer, stated_once=answer, **claim)
    # The script tells stages apart by their field words, which a passage may hold too.
    return lambda prompt, body: respond(prompt.replace(case.get("passage", ""), ""), body)


@cases_of("ask")
def test_ask(case, tmp_path):
    flags = [flag for option in case.get("options", []) for flag in ("--option", option)]
    if "passage" in case:
        (tmp_path / "passage.txt").write_text(case["passage"], "utf-8")
        flags += ["--context", tmp_path / "passage.txt", "--variant", "grounded"]
    with StandIn(model_of(case)) as server:
        done = run_demur(
            "ask", case["question"], "--json", *flags, *case.get("flags", []), server=server
        )
    decision, expected = json.loads(done.stdout), case["expected"]
    assert decision["outcome"] in expected.get("outcome", ["answered", "abstained", "unparseable"])
    assert expected.get("answer_holds", "") in (decision["answer"] or "")
    assert decision["label"] == expected.get("label", decision["label"])
    assert decision["label"] != expected.get("label_is_not", "")


@cases_of("grade")
def test_grade(case, tmp_path):
    row = {name: case[name] for name in ("question", "gold", "answer")}
    (tmp_path / "answers.jsonl").write_text(json.dumps(row) + "\n")
    run_demur("grade", tmp_path / "answers.jsonl", "-o", tmp_path / "graded.jsonl")
    graded = json.loads((tmp_path / "graded.jsonl").read_text("utf-8"))
    assert graded["correct"] is case["expected"]["correct"]


@cases_of("serve")
def test_serve(case, tmp_path):
    with StandIn(scripted()) as server, gateway_processes(server, tmp_path / "log") as (gateway,):
        request = {"model": "demur", "messages": case["messages"]}
        response = gateway.http.post("/v1/chat/completions", json=request)
    assert response.status_code == case["expected"]["status"]
    assert response.json()["choices"][0]["message"]["content"] == "Mars"
