"""One rule: the input picks the job, and a default is only a value."""

import random

import pytest

from demur import Demur, InputError, Named, Question, calibrate
from demur.gate.gate import Gate
from demur.gate.resolve import job_for, refuse_unused, resolve
from demur.gate.settings import Settings
from tests.gateway.serving import gateway_processes
from tests.support.asking import RED
from tests.support.judging import TERMS, judge
from tests.support.quiz import quiz_model, run_demur, scripted, write_quiz
from tests.support.server import StandIn

QUESTIONS = {
    "recall": Question(RED),
    "cite": Question(RED, passages=(TERMS,)),
    "check": Question(RED, passages=(TERMS,), answer="Mars"),
}
TUNING = {
    "model": ["openai:a", "ollama:b", "local:org/small"],
    "verifier": ["embedded", "openai:a", "openai:judge", "org/entailment"],
    "threshold": [0, 0.5, 0.9],
    "signal": ["stated", "agreement"],
    "keep": [0.4, "tau"],
    "max_needs": [2, 4],
    "top_k": [2, 5, 9],
    "style": ["short", "full"],
    "trim": [True],
}
CHOOSING = {"variant": ["grounded", "adaptive", "one-call", "cited", "check"], "docs": ["handbook"]}


def some(rng, choices):
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.35}


def values_of(resolved):
    spec, models = resolved.spec, resolved.models
    return {
        "model": models.get("answerer"),
        "verifier": models.get("verifier") or models["answerer"],
        "variant": spec.variant,
        "threshold": resolved.threshold,
        "signal": spec.signal,
        "keep": spec.keep,
        "max_needs": spec.max_needs,
        "top_k": spec.parameter("top_k") or 5,
        "style": spec.parameter("style"),
    }


def is_refused(settings, job):
    try:
        refuse_unused(settings, job)
    except InputError:
        return True
    return False


@pytest.mark.parametrize("seed", range(4))
def test_naming_any_resolved_value_changes_nothing(seed):
    rng = random.Random(seed)
    for _ in range(100):
        given, question = some(rng, TUNING | CHOOSING), rng.choice(list(QUESTIONS.values()))
        job = job_for(settings := Settings(**given), question)
        resolved = resolve(settings, job)
        values = {name: value for name, value in values_of(resolved).items() if name not in given}
        for named in (*({name: value} for name, value in values.items()), values):
            again = Settings(**given | named)
            assert (job_for(again, question), resolve(again, job)) == (job, resolved), (
                given,
                named,
            )
            assert is_refused(again, job) == is_refused(settings, job), (given, named)


@pytest.mark.parametrize("job", QUESTIONS)
def test_no_tuning_setting_changes_the_job(job):
    rng = random.Random(0)
    for _ in range(50):
        settings = Settings(**some(rng, TUNING))
        assert resolve(settings, job_for(settings, QUESTIONS[job])).spec.job == job


@pytest.mark.parametrize(
    ("given", "repairs"),
    [
        ({}, False),
        ({"repair": True}, True),
        ({"model": "local:other"}, True),
        ({"model": judge}, True),
    ],
)
def test_only_the_default_model_is_not_asked_for_redrafts_by_default(given, repairs):
    assert resolve(Settings(docs="help", **given), "cite").spec.has_step("repair") is repairs


def test_a_variant_overrides_the_input():
    assert job_for(Settings(variant="grounded"), QUESTIONS["cite"]) == "recall"
    assert job_for(Settings(docs="handbook"), QUESTIONS["recall"]) == "cite"


@pytest.mark.parametrize("job", QUESTIONS)
def test_naming_the_model_as_its_own_verifier_opens_the_same_gate(job):
    gates = [
        Gate(Settings("openai:a", one, "http://127.0.0.1:9"), job=job) for one in (None, "openai:a")
    ]
    assert len({(str(gate.spec), gate.described) for gate in gates}) == 1


def test_python_and_the_gateway_cite_passages_whatever_the_threshold(tmp_path):
    with StandIn(scripted(direct="Answer: five days")) as server:
        with Demur("openai:quiz", base_url=server.url, threshold=0.5, keep=0.4) as gate:
            in_python = gate.ask("How long do refunds take?", passages=[TERMS])
        with gateway_processes(server, tmp_path / "log", "--threshold", 0.5) as (gateway,):
            served = gateway.decide("How long do refunds take?", passages=[TERMS]).json()
            started = gateway.process.stdout.readline()
    assert (in_python.claims, len(in_python.sentences)) == ([], 1)
    assert served["sentences"] == in_python.model_dump()["sentences"]
    assert started == (
        "Gate:   demur: answering from memory (variant grounded), model openai:quiz, "
        "signal stated, threshold 0.5\n"
    )


def test_a_dry_run_shows_what_was_resolved_and_a_command_refuses_what_it_would_ignore(tmp_path):
    quiz, flags = write_quiz(tmp_path / "quiz.jsonl", 2), ("-o", tmp_path / "out.csv", "--dry-run")
    with StandIn(scripted()) as server:
        shown = run_demur("answer", quiz, *flags, "--top-k", 5, server=server).stdout
        refused = run_demur("answer", quiz, *flags, "--style", "full", server=server)
    assert (
        "from memory (variant grounded), model openai:quiz, signal stated, threshold 0.9" in shown
    )
    assert (refused.returncode, "--style is not for answering from memory" in refused.stderr) == (
        2,
        True,
    )


@pytest.mark.parametrize(
    ("job", "name", "value"),
    [
        ("cite", "signal", "stated"),
        ("cite", "signal", "support"),
        ("check", "docs", "support"),
        ("recall", "verifier", "org/entailment"),
        ("recall", "verifier", "embedded"),
    ],
)
def test_a_command_ignores_no_setting_in_silence(job, name, value):
    with pytest.raises(InputError, match=f"{name} is not for"):
        refuse_unused(Settings("openai:a", **{name: value}), job)


@pytest.mark.parametrize("verifier", [None, "embedded"])
def test_an_address_that_no_model_can_use_is_refused(verifier):
    with pytest.raises(InputError, match="base_url"):
        Demur(quiz_model, verifier=verifier, base_url="http://127.0.0.1:9")


def test_the_verifiers_address_counts_where_the_model_verifies_by_default():
    settings = Settings("openai:a", verifier_base_url="http://127.0.0.1:9")
    assert resolve(settings, "recall").models == {"answerer": "openai:a", "verifier": "openai:a"}


def test_the_address_of_a_model_from_the_environment_is_not_another_providers(monkeypatch):
    monkeypatch.setenv("DEMUR_MODEL", "openai:quiz")
    with StandIn(scripted()) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        gate = Demur(verifier="ollama:j", base_url=server.url)
        with gate, pytest.raises(InputError, match="verifier_base_url"):
            gate.check(None, "Refunds take five days.", [TERMS])
        assert server.count == 0
    monkeypatch.setenv("DEMUR_BASE_URL", server.url)
    checking = Gate(Settings(verifier="ollama:j"), job="check")
    assert checking.connections["verifier"].base_url is None


def test_a_policy_takes_the_settings_that_it_was_measured_with(tmp_path):
    given = {
        "model": Named("quiz", lambda prompt: quiz_model(prompt, {"model": "quiz"}).text),
        "verifier": "embedded",
        "top_k": 5,
    }
    run = Demur(**given).evaluate(write_quiz(tmp_path / "quiz.jsonl", 100), tmp_path / "run").run
    policy = calibrate(run, max_risk=0.6)
    assert Demur.from_policy(policy, **given).ask("What is the code of box 1?").certified
    with pytest.raises(InputError, match="verifier_base_url would void"):
        Demur.from_policy(policy, **given, verifier_base_url="http://127.0.0.1:9")


@pytest.mark.parametrize(
    ("name", "value"), [("dtype", "float32"), ("base_url", "http://127.0.0.1:9"), ("effort", "low")]
)
def test_a_check_refuses_what_its_verifier_cannot_use(name, value):
    with pytest.raises(InputError, match=f"{name} is not for"):
        Gate.for_a_command(Settings(verifier=judge, **{name: value}), QUESTIONS["check"])
