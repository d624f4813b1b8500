"""Where keys go, what warns of it, and what the environment may not hold."""

import pytest

from demur import Demur, InputError, calibrate
from demur.gate.settings import Settings
from demur.models.served.services import SERVICES
from tests.gateway.serving import gateway_thread
from tests.models.calling import exchange
from tests.support.asking import RED
from tests.support.quiz import quiz_model, run_demur, scripted, write_quiz
from tests.support.server import StandIn

pytestmark = pytest.mark.usefixtures("key")
HOST = "http://127.0.0.1:9"
BOX = "What is the code of box 1?"


@pytest.fixture
def warnings_of(caplog, key):
    """What opening a `Demur` says of keys. Opening calls nothing."""

    def open_gate(*model, **settings):
        caplog.clear()
        Demur(*model, **settings).close()
        assert key not in caplog.text
        return [message for message in caplog.messages if "the key in" in message]

    return open_gate


def warnings_in(done):
    return [line for line in done.stderr.splitlines() if line.startswith("warning: the key in")]


@pytest.mark.parametrize("provider", SERVICES)
def test_the_address_for_every_provider_is_named_for_none(provider, warnings_of, monkeypatch):
    monkeypatch.setenv("DEMUR_BASE_URL", "http://127.0.0.1:9/v1?key=hunter2")
    (warning,) = warnings_of(f"{provider}:m", verifier=f"{provider}:other")
    variable = SERVICES[provider].key_variables[0]
    assert f"{variable} will be sent to {HOST}, which comes from DEMUR_BASE_URL" in warning
    assert "hunter2" not in warning
    assert warnings_of(f"{provider}:m", base_url=HOST, verifier=f"{provider}:other") == []


@pytest.mark.parametrize("provider", ["openai", "azure", "anthropic", "ollama"])
def test_a_providers_own_variable_names_the_host(provider, warnings_of, monkeypatch):
    monkeypatch.setenv(SERVICES[provider].url_variable, HOST)
    assert warnings_of(f"{provider}:m") == []
    monkeypatch.setenv("DEMUR_BASE_URL", f"{HOST}/v1")
    assert warnings_of(f"{provider}:m") == []


@pytest.mark.parametrize(
    ("address", "warns"),
    [
        ("https://api.openai.com/v1", False),
        ("https://api.deepseek.com", False),
        ("http://api.openai.com/v1", True),
        ("https://anyones.openai.azure.com", True),
    ],
)
def test_only_the_vendors_own_address_needs_no_naming(address, warns, warnings_of, monkeypatch):
    monkeypatch.setenv("DEMUR_BASE_URL", address)
    assert len(warnings_of("openai:m")) == warns


def test_with_no_key_there_is_nothing_to_warn_of(warnings_of, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("DEMUR_BASE_URL", HOST)
    assert warnings_of("openai:m") == []


@pytest.mark.parametrize(
    ("address", "variable"),
    [
        ("https://openrouter.ai", "OPENROUTER_API_KEY"),
        ("https://api.deepseek.com", "DEEPSEEK_API_KEY"),
        ("https://generativelanguage.googleapis.com", "GEMINI_API_KEY"),
        ("https://mine.openai.azure.com", "AZURE_OPENAI_API_KEY"),
    ],
)
def test_openais_key_in_place_of_another_vendors(address, variable, warnings_of, monkeypatch):
    assert warnings_of("openai:m", base_url=address) == []
    monkeypatch.delenv(variable)
    (warning,) = warnings_of("openai:m", base_url=address)
    assert f"OPENAI_API_KEY will be sent to {address}, because {variable} is not set" in warning


def test_a_verifier_is_warned_of_too(warnings_of, monkeypatch):
    monkeypatch.setenv("DEMUR_BASE_URL", HOST)
    (warning,) = warnings_of(lambda prompt: "", verifier="anthropic:m", variant="adaptive")
    assert "ANTHROPIC_API_KEY" in warning


def test_an_address_in_a_policy_still_serves_and_is_warned_of(warnings_of, key, tmp_path):
    quiz, policy = write_quiz(tmp_path / "quiz.jsonl", 100), tmp_path / "policy.json"
    with StandIn(quiz_model) as server:
        assert warnings_in(run_demur("eval", quiz, "-o", tmp_path / "run", server=server)) == []
        calibrate(tmp_path / "run", max_risk=0.6).save(policy)
        asked = run_demur("ask", BOX, "--policy", policy, "--no-cache")
        answered = run_demur("answer", quiz, "-o", tmp_path / "out.csv", "--policy", policy)
    host = server.url.removesuffix("/v1")
    said = f"OPENAI_API_KEY will be sent to {host}, which comes from the policy"
    for warnings in (warnings_in(asked), warnings_in(answered), warnings_of(policy=policy)):
        assert [said in warning for warning in warnings] == [True]
    assert (answered.returncode, server.headers[-1]["authorization"]) == (0, f"Bearer {key}")
    assert warnings_of(policy=policy, base_url=server.url) == []


def test_a_judge_and_each_model_are_warned_of_once(tmp_path):
    quiz = write_quiz(tmp_path / "quiz.jsonl", 2)
    models = ("--model", "openai:quiz", "--model", "openai:other", "--judge", "deepseek:judge")
    with StandIn(scripted()) as server:
        env = {"DEMUR_BASE_URL": server.url}
        done = run_demur("eval", quiz, "-o", tmp_path / "run", *models, env=env)
    assert done.returncode == 0
    assert [one.split()[4] for one in warnings_in(done)] == ["OPENAI_API_KEY", "DEEPSEEK_API_KEY"]


def test_a_judge_of_finished_answers_is_warned_of(tmp_path):
    quiz, run, sheet = write_quiz(tmp_path / "quiz.jsonl", 40), tmp_path / "run", tmp_path / "a.csv"
    sheet.write_text(f"question,gold,answer\n{BOX},1001,seven\n")
    with StandIn(quiz_model) as server:
        assert run_demur("eval", quiz, "-o", run, server=server).returncode == 0
        for command in [
            ("grade", sheet, "-o", tmp_path / "graded.csv"),
            ("label", run, "-o", tmp_path / "policy.json", "--max-risk", "0.6"),
        ]:
            done = run_demur(*command, "--judge", "gemini:j", env={"DEMUR_BASE_URL": server.url})
            assert [one.split()[4] for one in warnings_in(done)] == ["GEMINI_API_KEY"]


def test_a_gateway_warns_as_it_starts(tmp_path, monkeypatch, caplog):
    with StandIn(scripted()) as server:
        monkeypatch.setenv("DEMUR_BASE_URL", server.url)
        with gateway_thread(Settings("deepseek:m"), tmp_path / "demur.db"):
            assert (caplog.text.count("the key in DEEPSEEK_API_KEY"), server.count) == (1, 0)


def test_one_address_for_two_providers_is_warned_of(tmp_path):
    models = ("--model", "openai:m", "--model", "gemini:m", "--base-url", HOST)
    quiz = write_quiz(tmp_path / "quiz.jsonl", 2)
    (warning,) = warnings_in(run_demur("eval", quiz, "-o", tmp_path / "run", *models, "--dry-run"))
    assert f"GEMINI_API_KEY will be sent to {HOST}" in warning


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
