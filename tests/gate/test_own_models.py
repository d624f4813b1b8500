"""A user's own function or pydantic-ai model, as the answerer or the verifier."""

import asyncio
import functools
import sys
import threading

import pytest
from pydantic_ai import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from demur import Demur, InputError, ModelError, Named, Policy, calibrate
from tests.support.asking import RED, stages
from tests.support.quiz import quiz_model, run_demur, scripted, write_quiz
from tests.support.server import Completion, Raw, StandIn

BOX = "What is the code of box 1?"


def mars(prompt):
    return scripted()(prompt, None)


async def mars_async(prompt):
    await asyncio.sleep(0)
    return mars(prompt)


class Client:
    async def __call__(self, prompt):
        return mars(prompt)


def answering(planet):
    def reply(prompt):
        return scripted(answer=f"Answer: {planet}")(prompt, None)

    return reply


def with_planet(planet, prompt):
    return answering(planet)(prompt)


def quiz(prompt):
    return quiz_model(prompt, {"model": "quiz"}).text


def raising(error):
    def reply(prompt):
        raise error

    return reply


def raising_async(error):
    async def reply(prompt):
        raise error

    return reply


@pytest.mark.parametrize("model", [mars, mars_async, Client(), lambda prompt: mars_async(prompt)])
def test_any_function_is_a_model(model):
    decision = Demur(model).ask(RED)
    assert (decision.answer, decision.usage.calls, decision.usage.cost) == ("Mars", 4, None)


def test_a_plain_function_blocks_no_other_question():
    all_started = threading.Barrier(40, timeout=60)

    def reply(prompt):
        all_started.wait()
        return "Answer: Mars"

    decisions = Demur(reply, variant="direct", concurrency=40).ask_many(f"{n}?" for n in range(40))
    assert {decision.answer for decision in decisions} == {"Mars"}


def test_a_function_is_held_to_the_concurrency():
    running, peaks = set(), []

    async def reply(prompt):
        running.add(prompt)
        peaks.append(len(running))
        await asyncio.sleep(0.01)
        running.remove(prompt)
        return "Answer: Mars"

    Demur(reply, variant="direct", concurrency=3).ask_many(f"{n}?" for n in range(20))
    assert max(peaks) == 3


def test_an_async_function_runs_on_the_loop_that_awaits_it():
    loops = set()

    async def reply(prompt):
        loops.add(asyncio.get_running_loop())
        return mars(prompt)

    async def main():
        return (await Demur(reply).ask_async(RED)).answer, {asyncio.get_running_loop()}

    assert asyncio.run(main()) == ("Mars", loops)


@pytest.mark.parametrize(
    ("model", "says"),
    [
        (raising(ValueError("no route")), "raised ValueError: no route"),
        (raising(StopIteration()), "raised StopIteration"),
        (raising(SystemExit(3)), "raised SystemExit"),
        (raising(ModelError("spent")), "raised ModelError"),
        (raising_async(TimeoutError("slow")), "raised TimeoutError: slow"),
        (raising_async(SystemExit(3)), "raised SystemExit"),
        (raising_async(asyncio.CancelledError()), "raised CancelledError"),
        (lambda prompt: None, "returned NoneType"),
        (lambda prompt: {"text": "Answer: Mars"}, "returned dict"),
        (lambda prompt: " ", "an empty reply"),
        (lambda: "Answer: Mars", "raised TypeError"),
    ],
)
def test_what_a_function_raises_or_botches_is_a_failed_decision(model, says):
    gate = Demur(model)
    for decision in (gate.ask(RED), *gate.ask_many([RED]), asyncio.run(gate.ask_async(RED))):
        assert (decision.outcome, decision.answer, decision.score) == ("failed", None, None)
        assert says in decision.reason


def test_a_function_that_hangs_fails_and_frees_its_place():
    freed = threading.Event()
    gate = Demur(
        lambda prompt: freed.wait() if "hang" in prompt else "Answer: Mars",
        variant="direct",
        concurrency=1,
        timeout=1,
    )
    hung, other = gate.ask_many(["Will it hang?", RED])
    freed.set()
    assert (hung.reason.partition(" gave ")[2], other.answer) == (
        "no reply within 1 s; raise timeout",
        "Mars",
    )


def test_asking_from_inside_an_async_function_fails_and_does_not_hang():
    async def reply(prompt):
        return Demur(mars).ask(RED).answer

    assert "await ask_async" in Demur(reply).ask(RED).reason


def test_a_key_in_an_error_is_hidden(monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", "0123456789")
    error = OSError("0123456789 sk-abcdefghijk Bearer zzz at https://me:hunter2@acme/?api_key=yyy")
    assert Demur(raising(error)).ask(RED).reason.partition("OSError: ")[2] == (
        "[hidden] [hidden] Bearer [hidden] at https://[hidden]@acme/?api_key=[hidden]"
    )


def as_pydantic_ai(planet):
    reply = answering(planet)
    return FunctionModel(
        lambda messages, _: ModelResponse([TextPart(reply(messages[0].parts[0].content))])
    )


PAIRS = [
    (answering("Mars"), answering("Venus")),
    (lambda prompt: with_planet("Mars", prompt), lambda prompt: with_planet("Venus", prompt)),
    (functools.partial(with_planet, "Mars"), functools.partial(with_planet, "Venus")),
    (as_pydantic_ai("Mars"), as_pydantic_ai("Venus")),
]


@pytest.mark.parametrize("name", [lambda model: model, lambda model: Named("same", model)])
@pytest.mark.parametrize("pair", PAIRS)
def test_two_functions_share_no_replies_even_under_one_name(pair, name):
    assert [Demur(name(model)).ask(RED).answer for model in pair] == ["Mars", "Venus"]


def test_only_a_named_function_is_cached_and_its_counters_do_not_rename_it():
    calls = 0

    def reply(prompt):
        nonlocal calls
        calls += 1
        return mars(prompt)

    made = []
    for model in (reply, reply, Named("a", reply), Named("a", reply), Named("b", reply)):
        Demur(model).ask(RED)
        made.append(calls)
    assert made == [4, 8, 12, 12, 16]


def test_a_certificate_is_for_one_function(tmp_path):
    data, file = write_quiz(tmp_path / "quiz.jsonl", 80), tmp_path / "policy.json"
    with pytest.raises(InputError, match=r"Named\("):
        Demur(quiz).evaluate(data, tmp_path / "run")
    run = Demur(Named("quiz", quiz)).evaluate(data, tmp_path / "run").run
    calibrate(run, max_risk=0.4).save(file)
    assert Demur.from_policy(file, model=Named("quiz", quiz)).ask(BOX).certified
    for model, says in [
        (None, "pass the same object as model"),
        (quiz, "model would void"),
        (Named("other", quiz), "model would void"),
        (Named("quiz", mars), "measured on revision"),
        ("ollama:quiz", "model would void"),
    ]:
        with pytest.raises(InputError, match=says):
            Demur.from_policy(file, model=model)
    with pytest.raises(InputError, match="another .*model revision"):  # noqa: RUF043
        Demur(Named("quiz", mars)).evaluate(data, run)
    assert run_demur("report", run, "-o", tmp_path / "report").returncode == 0


def on(server, name="quiz", **settings):
    provider = OpenAIProvider(base_url=server.url, api_key="sk-made-up-0123456789")
    return OpenAIChatModel(name, provider=provider, settings=settings or None)


def test_a_pydantic_ai_model_is_called_priced_cached_and_certified(tmp_path):
    with StandIn(quiz_model) as server:
        first = Demur(on(server), price=(1, 2), threshold=0).ask(BOX)
        assert (first.answer, server.bodies[0]["temperature"]) == ("1001", 0)
        assert first.usage.cost == pytest.approx(
            (first.usage.input_tokens + 2 * first.usage.output_tokens) / 1e6
        )
        others = [on(server), on(server, "other"), on(server, top_p=0.5)]
        cached = [Demur(model, threshold=0).ask(BOX).usage.cached_calls for model in others]
        assert cached == [4, 0, 0]
        run = Demur(on(server)).evaluate(write_quiz(tmp_path / "q.jsonl", 60), tmp_path / "run").run
        policy = calibrate(run, max_risk=0.4)
        assert asyncio.run(Demur.from_policy(policy, model=on(server)).ask_async(BOX)).certified
        with pytest.raises(InputError, match="measured on revision"):
            Demur.from_policy(policy, model=on(server, top_p=0.5))
    assert not any("sk-made-up" in file.read_text() for file in run.iterdir())


def test_a_pydantic_ai_model_fails_closed_and_keeps_a_budget():
    with StandIn(lambda *_: Completion("Answer: Take 5", finish_reason="length")) as server:
        assert Demur(on(server), variant="direct").ask(RED).outcome == "failed"
        server.respond = lambda *_: Raw(401, {"error": {"message": "bad sk-made-up-0123456789"}})
        with pytest.raises(ModelError, match=r"401.*bad \[hidden\]"):
            Demur(on(server)).ask_many([RED])
        server.respond = scripted()
        with pytest.raises(ModelError, match="is too small; raise budget"):
            Demur(on(server), price=(1e6, 1e6), budget=1).ask_many([RED])


@pytest.mark.parametrize(
    ("settings", "verified"),
    [({"variant": "adaptive"}, ["check"]), ({"signal": "verify"}, ["verify"]), ({}, [])],
)
def test_the_verifier_makes_only_the_calls_that_judge(settings, verified):
    with StandIn(scripted(check="CONTRADICTORY", verify="No")) as server:
        decision = Demur(mars, verifier="openai:judge", base_url=server.url, **settings).ask(RED)
    assert (stages(server.prompts), decision.answer) == (verified, None if verified else "Mars")


def test_a_policy_binds_its_verifier(tmp_path):
    data, run, file = write_quiz(tmp_path / "q.jsonl", 60), tmp_path / "run", tmp_path / "p.json"
    flags = ("--signal", "verify", "--verifier", "openai:judge", "--threshold", 0.5)
    with StandIn(quiz_model) as server:
        assert (
            "60 questions"
            in run_demur("eval", data, "-o", run, *flags, "--dry-run", server=server).stdout
        )
        assert run_demur("eval", data, "-o", run, *flags, server=server).returncode == 0
        assert run_demur("eval", run, "-o", run).returncode == 0
        calibrate(run, max_risk=0.4).save(file)
        server.bodies.clear()
        assert Demur.from_policy(Policy.load(file), cache=False).ask(BOX).certified
        assert [body["model"] for body in server.bodies] == [*["quiz"] * 4, "judge"]
        assert (
            "another --verifier"
            in run_demur("eval", data, "-o", run, *flags[:2], server=server).stderr
        )
    with pytest.raises(InputError, match="verifier would void"):
        Demur.from_policy(file, verifier="openai:quiz")


def test_threshold_is_tau():
    decisions = [Demur(mars, **{name: 0.96}, keep=name).ask(RED) for name in ("tau", "threshold")]
    assert decisions[0] == decisions[1]
    assert (decisions[0].threshold, decisions[0].cause) == (0.96, "no_accepted_claim")


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"threshold": 2}, "threshold is 2"),
        ({"tau": 2}, "threshold is 2"),
        ({"tau": 0.1, "threshold": 0.2}, "threshold and tau are one setting"),
        ({"threshold": 0.5, "variant": "direct"}, "with threshold; add a signal"),
        ({"max_needs": 99}, "max_needs is 99"),
        ({"keep": 7}, "keep is 7"),
        ({"concurrency": 0}, "concurrency must"),
        ({"timeout": 0}, "timeout must"),
        ({"price": (-1, 0)}, "price must"),
        ({"prompts": "nowhere"}, "give prompts a folder"),
        ({"base_url": "http://127.0.0.1:9"}, "base_url is not for"),
        ({"budget": 1}, "a budget cannot be kept"),
        ({"model": 7}, "type int is not a model"),
        ({"model": "ollama:m", "dtype": "int8"}, "dtype is not for"),
        ({"model": "ollama:m", "budget": 1}, "give price"),
        ({"model": "ollama:m", "base_url": "nonsense"}, "give a base_url"),
        ({"model": "ollama:m", "cache": sys.prefix}, "use cache=False"),
    ],
)
def test_errors_name_arguments_and_not_flags(settings, says):
    with pytest.raises(InputError, match=says) as refusal:
        Demur(**{"model": mars} | settings)
    assert "--" not in str(refusal.value)
