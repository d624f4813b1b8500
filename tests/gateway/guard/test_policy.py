"""From shadow traffic to an enforced policy, with no code but the app's."""

import io
import json
import re
import zipfile
from pathlib import Path

import pytest

from demur import Policy
from tests.gateway.guard.app import ABSTENTION, INVENTED, MODEL, messages, overview, post
from tests.gateway.serving import eventually, gateway_processes
from tests.support.judging import is_complaint, judge
from tests.support.quiz import run_demur
from tests.support.upstream import Upstream

MONDAY, TUESDAY = (f"Answer from the context.\nToday is {day}." for day in ("Monday", "Tuesday"))


def locker(n, instruction=MONDAY):
    return messages(f"What is in locker {n}?", f"Locker {n} holds towels.", instruction)


def model_and_judge(body):
    """The model adds an invention about every third locker, and takes back the odd ones."""
    asked = body["messages"][-1]["content"]
    if body["model"] == "judge":
        return judge(asked)
    n = int(re.search(r"in locker (\d+)", json.dumps(body))[1])
    invents = n % (6 if is_complaint(asked) else 3) == 0
    return f"Locker {n} holds towels." + f" {INVENTED}" * invents


def served(upstream, folder, *flags):
    model = ("--model", f"openai:{MODEL}", "--base-url", upstream.url, "--allow-model", "other")
    return gateway_processes(None, folder / "log", "--guard", *model, *flags)


@pytest.fixture(scope="module")
def service():
    with Upstream(model_and_judge) as server:
        yield server


@pytest.fixture(scope="module")
def policy(service, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shadow")
    with served(service, folder, "--shadow", "--verifier", "openai:judge") as (gateway,):
        for n in range(60):
            assert (INVENTED in post(gateway, "chat", locker(n)).text) == (n % 3 == 0)
        eventually(lambda: overview(gateway)["sampled"] == 60)
        assert overview(gateway)["guard"]["withheld"] == 10
        while entries := gateway.waiting("audit"):
            for entry in entries:
                mark = {"reviewer": "Ada", "correct": INVENTED not in entry["candidate"]}
                gateway.review(f"audit/{entry['decision']['id']}", **mark)
        zipfile.ZipFile(io.BytesIO(gateway.review("gates/demur/export").content)).extractall(folder)
    path = folder / "policy.json"
    done = run_demur("calibrate", folder / "demur-audit", "-o", path, "--max-risk", 0.1)
    assert "at most 10% of released answers hold an unsupported sentence" in done.stdout
    return path


def decided(gateway, sent, **more):
    response = post(gateway, "chat", sent, **more)
    decision = response.json()["demur"]
    assert response.headers["x-demur-certified"] == str(decision["certified"]).lower()
    return decision


@pytest.mark.slow
def test_new_passages_are_certified_and_nothing_else_that_changed(service, policy, tmp_path):
    with served(service, tmp_path, "--policy", policy) as (gateway,):
        decision = decided(gateway, locker(100))
        assert (decision["answer"], decision["certified"]) == ("Locker 100 holds towels.", True)
        assert decision["threshold"] == Policy.load(policy).threshold
        repaired = decided(gateway, locker(105))
        assert (repaired["repaired"], repaired["certified"]) == (True, True)
        withheld = post(gateway, "chat", locker(102)).json()
        assert withheld["choices"][0]["message"]["content"] == ABSTENTION

        tool = {"type": "function", "function": {"name": "refund"}}
        for sent, more, why in [
            (locker(100, "Answer from memory too.\nToday is Monday."), {}, "prompt"),
            (locker(100, TUESDAY), {}, "prompt"),
            (locker(100), {"tools": [tool]}, "prompt"),
            (locker(100), {"model": "other"}, "another upstream model"),
            ([*locker(100), {"role": "assistant", "content": "Hi."}, locker(100)[1]], {}, "turns"),
        ]:
            decision = decided(gateway, sent, **more)
            assert (decision["outcome"], decision["certified"]) == ("answered", False)
            assert why in decision["notes"][-1]
        assert overview(gateway)["traffic"]["answered"] == 2
        assert {one["kind"] for one in overview(gateway)["warnings"]} == {"prompt", "model"}


PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}
FILE = {"type": "input_file", "file_id": "file-1"}


def with_part(part):
    system, user = locker(100)
    return [system, user | {"content": [{"type": "text", "text": user["content"]}, part]}]


def test_a_request_unlike_any_that_was_measured_is_not_certified(
    policy, service, tmp_path, monkeypatch
):
    (system, user), prefill = locker(100), {"role": "assistant", "content": "Locker"}
    monkeypatch.setattr(
        service,
        "script",
        lambda body: (
            model_and_judge(body) if body["model"] == "judge" else "Locker 100 holds towels."
        ),
    )
    with served(service, tmp_path, "--policy", policy) as (gateway,):
        for api, sent, more, why in [
            ("chat", [system, user, prefill], {}, "prefill"),
            (
                "responses",
                [system, user, prefill],
                {},
                "prefill",
            ),
            ("chat", with_part(PICTURE), {}, "image_url"),
            ("responses", with_part(FILE), {}, "input_file"),
            ("chat", locker(100), {"web_search_options": {}}, "web_search_options"),
            ("chat", locker(100), {"next_years_feature": [1]}, "next_years_feature"),
            (
                "responses",
                [system, {"type": "item_reference", "id": "m"}, user],
                {},
                "item_reference",
            ),
            ("responses", [system, {"id": "m"}, user], {}, "item_reference"),
        ]:
            decision = post(gateway, api, sent, **more).json()["demur"]
            assert (decision["outcome"], decision["certified"]) == ("answered", False)
            assert why in decision["notes"][-1]
        usual = {"temperature": 0.2, "user": "ada", "metadata": {}, "web_search_options": None}
        for api in ("chat", "responses"):
            assert post(gateway, api, locker(100), **usual).json()["demur"]["certified"]


def test_a_broken_promise_certifies_nothing_under_any_flags(service, policy, tmp_path):
    with served(service, tmp_path, "--policy", policy, "--audit-share", 1) as (gateway,):
        for n in (100, 101, 103, 104):
            id = decided(gateway, locker(n))["id"]
            gateway.review(f"audit/{id}", reviewer="Ada", correct=False)
        assert overview(gateway)["verdict"] == "broken"
    with served(service, tmp_path, "--policy", policy, "--varies", "Monday") as (gateway,):
        assert "promise to be broken" in decided(gateway, locker(100))["notes"][-1]
        assert "promise has been broken" in overview(gateway)["warnings"][0]["message"]


def test_a_new_model_behind_the_same_name_is_not_certified(service, policy, tmp_path, monkeypatch):
    with served(service, tmp_path, "--policy", policy) as (gateway,):
        monkeypatch.setattr(service, "served_as", {MODEL: f"{MODEL}-2027"})
        assert not decided(gateway, locker(100))["certified"]


def test_a_part_that_varies_can_be_marked_after_calibrating(service, policy, tmp_path):
    with served(service, tmp_path, "--policy", policy, "--varies", r"Today is \w+") as (gateway,):
        assert decided(gateway, locker(100, TUESDAY))["certified"]
        assert not decided(gateway, locker(100, f"{TUESDAY} Guess freely."))["certified"]


def test_each_of_several_policies_takes_its_own_prompt(service, policy, tmp_path):
    other = tmp_path / "tuesday.json"
    other.write_text(policy.read_text().replace("Monday", "Tuesday"))
    with served(service, tmp_path, "--policy", policy, "--policy", other) as (gateway,):
        for instruction in (MONDAY, TUESDAY, TUESDAY):
            assert decided(gateway, locker(100, instruction))["certified"]
        counts = [overview(gateway, name)["traffic"]["answered"] for name in ("policy", "tuesday")]
        assert counts == [1, 2]


def test_an_answer_from_elsewhere_is_not_certified_by_the_apps_policy(service, policy, tmp_path):
    with served(service, tmp_path, "--policy", policy) as (gateway,):
        fact = "Locker 100 holds towels."
        decision = gateway.http.post("/v1/checks", json={"answer": fact, "passages": [fact]}).json()
        assert (decision["outcome"], decision["certified"]) == ("answered", False)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--shadow"], "add --guard"),
        (["--guard"], "give one, such as --model openai:NAME"),
        (["--guard", "--model", "openai:a", "--unchecked", "maybe"], "give pass or decline"),
        (["--guard", "--model", "openai:a", "--varies", "(today"], "no regular expression"),
        (["--guard", "--model", "openai:a", "--varies", ".*"], "also matches empty text"),
        (["--guard", "--model", "openai:a", "--context-tag", "a b"], "give a tag's name"),
        (["--guard", "--model", "openai:a", "--docs", "."], "--docs is not for checking answers"),
        (["--guard", "--model", "openai:a", "--trim"], "leave out --trim"),
        (["--guard", "--model", "openai:a", "--verifier", "openai:b", "--policy"], "would void"),
    ],
)
def test_flags_that_make_no_guard_are_refused(service, policy, tmp_path, flags, words):
    flags = [*flags, policy] if flags[-1] == "--policy" else flags
    database = ("--database", tmp_path / "demur.db")
    done = run_demur("serve", "--port", 0, "--base-url", service.url, *database, *flags)
    assert done.returncode == 2 and words in done.stderr


def test_a_policy_from_before_repair_runs_without_it(service, tmp_path):
    older, before = (
        Path(__file__).parents[2] / "fixtures/v2/guard-policy.json",
        len(service.requests),
    )
    verifier = ("--verifier-base-url", service.url)
    with served(service, tmp_path, "--policy", older, *verifier) as (gateway,):
        assert decided(gateway, locker(105))["score"] == 0
    assert not any(is_complaint(json.dumps(one.body)) for one in service.requests[before:])
