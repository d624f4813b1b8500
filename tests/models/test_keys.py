"""Where keys go, and what the environment may not hold."""

from dataclasses import replace

import pytest

from demur import Demur, InputError, calibrate
from demur.gate.gate import Gate
from demur.gate.policy import Binding
from demur.gate.settings import Settings
from demur.models.served.services import SERVICES
from tests.gateway.guard.app import SUPPORTED, guarding, post
from tests.gateway.serving import gateway_thread
from tests.models.calling import exchange
from tests.support.asking import RED
from tests.support.judging import TERMS, judge
from tests.support.quiz import quiz_model, run_demur, scripted, write_quiz
from tests.support.server import StandIn
from tests.support.upstream import Upstream

pytestmark = pytest.mark.usefixtures("key")
HOST = "http://127.0.0.1:9"
BOX = "What is the code of box 1?"


def keys_at(server):
    return {headers.get("authorization") for headers in server.headers}


@pytest.mark.parametrize("provider", sorted(SERVICES.keys() - {"openai", "ollama"}))
def test_a_vendors_model_is_not_called_at_the_address_for_every_provider(provider, monkeypatch):
    monkeypatch.setenv("DEMUR_BASE_URL", f"{HOST}/v1?key=hunter2")
    with pytest.raises(InputError, match="comes from DEMUR_BASE_URL") as refusal:
        Demur(f"{provider}:m")
    assert "hunter2" not in str(refusal.value)
    Demur(f"{provider}:m", base_url=HOST).close()


@pytest.mark.parametrize(
    ("variables", "is_sent"),
    [
        ({}, False),
        ({"DEMUR_MODEL": "anthropic:m"}, False),
        ({"DEMUR_MODEL": "openai:quiz"}, True),
        ({"OPENAI_BASE_URL": "{}"}, True),
    ],
)
def test_that_address_gets_a_key_only_if_it_was_given_for_the_model(
    variables, is_sent, key, monkeypatch
):
    with StandIn(scripted()) as server:
        for name, value in (variables | {"DEMUR_BASE_URL": "{}", "OPENAI_ORG_ID": "org-1"}).items():
            monkeypatch.setenv(name, value.format(server.url))
        with Demur("openai:quiz") as gate:
            assert gate.ask(RED).answer == "Mars"
    assert keys_at(server) == {f"Bearer {key}" if is_sent else None}
    assert ("org-1" in str(server.headers)) == is_sent


@pytest.mark.parametrize(
    "address", ["http://api.openai.com/v1", "https://anyones.openai.azure.com"]
)
def test_an_address_that_only_looks_like_the_vendors_gets_no_key(address, monkeypatch):
    monkeypatch.setenv("DEMUR_BASE_URL", address)
    with pytest.raises(InputError, match="no key is sent"):
        Demur("openai:m")


@pytest.mark.parametrize(
    ("address", "variable"),
    [
        ("https://openrouter.ai", "OPENROUTER_API_KEY"),
        ("https://api.deepseek.com", "DEEPSEEK_API_KEY"),
        ("https://generativelanguage.googleapis.com", "GEMINI_API_KEY"),
        ("https://mine.openai.azure.com", "AZURE_OPENAI_API_KEY"),
    ],
)
def test_openais_key_does_not_stand_in_for_another_vendors(address, variable, monkeypatch):
    """Opening calls nothing."""
    Demur("openai:m", base_url=address).close()
    monkeypatch.delenv(variable)
    with pytest.raises(InputError, match=f"set {variable}"):
        Demur("openai:m", base_url=address)
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    Demur("openai:m").close()


def test_an_address_in_a_policy_gets_no_key_until_the_user_gives_it(key, tmp_path):
    quiz, policy = write_quiz(tmp_path / "quiz.jsonl", 100), tmp_path / "policy.json"
    with StandIn(quiz_model) as server:
        assert run_demur("eval", quiz, "-o", tmp_path / "run", server=server).returncode == 0
        calibrate(tmp_path / "run", max_risk=0.6).save(policy)
        server.headers.clear()
        asked = run_demur("ask", BOX, "--policy", policy, "--no-cache")
        assert (asked.returncode, keys_at(server)) == (0, {None})
        assert "comes from the policy; to send the key there, give it as --base-url" in asked.stderr
        server.headers.clear()
        run_demur("ask", BOX, "--policy", policy, "--no-cache", "--base-url", server.url)
        assert keys_at(server) == {f"Bearer {key}"}


def test_a_verifier_has_an_address_of_its_own(key):
    with StandIn(scripted()) as model, StandIn(judge) as verifier:
        addresses = {"base_url": model.url, "verifier_base_url": verifier.url}
        with Demur("openai:quiz", verifier="openai:judge", **addresses) as gate:
            assert gate.check(None, SUPPORTED, [TERMS]).answer == SUPPORTED
    assert (model.count, keys_at(verifier)) == (0, {f"Bearer {key}"})


def test_a_gateways_check_does_not_send_its_verifier_to_the_policys_model(tmp_path, monkeypatch):
    with StandIn(scripted()) as model, StandIn(judge) as verifier:
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", verifier.url)
        both = Settings("openai:quiz", "azure:judge", model.url)
        bound = Binding(plan=Gate(both).plan, kinds=[])
        policy = calibrate([0.9] * 50, [True] * 50, max_risk=0.1)
        policy.model_copy(update={"bound_to": bound}).save(file := tmp_path / "policy.json")
        flags = replace(both, model=None)
        with gateway_thread(flags, tmp_path / "demur.db", policies=(str(file),)) as gateway:
            gateway.http.post("/v1/checks", json={"answer": SUPPORTED, "passages": [TERMS]})
    assert (model.count, verifier.count) == (0, 1)


def test_an_address_for_no_served_verifier_is_refused():
    with pytest.raises(InputError, match="is for a served verifier"):
        Demur(verifier=judge, verifier_base_url=HOST, variant="check")


def test_a_grader_gets_no_key_at_the_address_for_every_provider(tmp_path):
    (sheet := tmp_path / "a.csv").write_text(f"question,gold,answer\n{BOX},1001,seven\n")
    with StandIn(quiz_model) as server:
        flags = ("-o", tmp_path / "graded.csv", "--judge", "gemini:j")
        done = run_demur("grade", sheet, *flags, env={"DEMUR_BASE_URL": server.url})
    assert (done.returncode, "no key is sent" in done.stderr, server.count) == (2, True, 0)


@pytest.mark.parametrize("has_own_key", [True, False])
def test_a_guard_sends_neither_its_key_nor_the_apps_to_that_address(
    has_own_key, tmp_path, monkeypatch
):
    if not has_own_key:
        monkeypatch.delenv("OPENAI_API_KEY")
    with Upstream(lambda body: SUPPORTED) as upstream:
        monkeypatch.setenv("DEMUR_BASE_URL", upstream.url)
        with guarding(None, tmp_path / "demur.db") as gateway:
            gateway.http.headers["authorization"] = "Bearer the-apps-own"
            assert SUPPORTED in post(gateway, "chat").text
    assert "authorization" not in upstream.requests[0].headers


def test_one_address_for_two_providers_is_refused(tmp_path):
    models = ("--model", "openai:m", "--model", "gemini:m", "--base-url", HOST)
    quiz = write_quiz(tmp_path / "quiz.jsonl", 2)
    done = run_demur("eval", quiz, "-o", tmp_path / "run", *models)
    assert (done.returncode, "keys of two providers" in done.stderr) == (2, True)


@pytest.mark.parametrize("provider", ["azure", "deepseek", "gemini", "openrouter"])
def test_openais_account_is_not_named_to_another_vendor(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-mine")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project-mine")
    reply, server = exchange("Mars", model=f"{provider}:m")
    assert (reply.text, "-mine" in str(server.headers)) == ("Mars", False)


@pytest.mark.parametrize(
    ("model", "variable", "value"),
    [
        ("openai:m", "OPENAI_ORG_ID", "org-\udcff"),
        ("openai:m", "OPENAI_ORG_ID", "org\nX-Other: 1"),
        ("openai:m", "OPENAI_PROJECT_ID", "projé"),
        ("openai:m", "OPENAI_API_KEY", "sk-\udcff"),
        ("gemini:m", "GOOGLE_API_KEY", "sk-\udcff"),
        ("openai:m", "DEMUR_BASE_URL", f"{HOST}/\udcff"),
        ("anthropic:m", "ANTHROPIC_BASE_URL", f"{HOST}/\udcff"),
        ("ollama:m", "OLLAMA_HOST", "\udcff"),
    ],
)
def test_a_variable_that_cannot_be_sent_is_named(model, variable, value, monkeypatch):
    monkeypatch.delenv("GEMINI_API_KEY")
    monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match=variable):
        Demur(model)


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "openai:m\ud800"},
        {"model": "local:m\udcff"},
        {"model": "openai:m", "verifier": "openai:\udcff"},
    ],
)
def test_a_models_name_must_be_text(settings):
    with pytest.raises(InputError, match="name holds bytes that are not text"):
        Demur(**settings)


def test_a_model_from_the_environment_that_is_not_text_is_refused():
    done = run_demur("ask", RED, "--base-url", HOST, env={"DEMUR_MODEL": "openai:\udcff"})
    assert (done.returncode, "UTF-8" in done.stderr) == (2, True)


@pytest.mark.parametrize("provider", ["openai", "local"])
def test_a_judge_whose_name_is_not_text_is_refused(provider, tmp_path):
    quiz = write_quiz(tmp_path / "quiz.jsonl", 2)
    with StandIn(scripted()) as server:
        judge = ("--judge", f"{provider}:\udcff")
        done = run_demur("eval", quiz, "-o", tmp_path / "run", *judge, server=server)
    assert (done.returncode, "UTF-8" in done.stderr, server.count) == (2, True, 0)
