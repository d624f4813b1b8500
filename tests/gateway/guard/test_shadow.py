import io
import random
import threading
import zipfile
from collections import Counter

import httpx2
import pytest

from demur.evaluation.runs.folder import load_run
from demur.guard import shadow
from tests.gateway.guard.app import (
    MODEL,
    SUPPORTED,
    UNSUPPORTED,
    decision_of,
    guarding,
    messages,
    overview,
    post,
    said,
)
from tests.gateway.serving import eventually, gateway_processes
from tests.support.judging import judge
from tests.support.upstream import Raw, Says


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("stream", [False, True])
def test_the_app_gets_every_byte_before_any_check_ends(guard, upstream, api, stream):
    may_judge = threading.Event()
    upstream.script = lambda body: UNSUPPORTED
    gateway = guard(shadow=True, verifier=lambda prompt: may_judge.wait(60) and judge(prompt))
    response = post(gateway, api, stream=stream)
    assert response.content == upstream.sent[0]
    assert response.headers["x-demur-outcome"] == "pending"
    assert said(gateway, api, stream) == UNSUPPORTED
    assert overview(gateway)["guard"]["withheld"] == 0
    may_judge.set()
    decision = decision_of(gateway, response)
    assert (decision["outcome"], decision["guard"]["shadow"]) == ("abstained", True)
    eventually(lambda: overview(gateway)["guard"]["withheld"] == 2)
    assert overview(gateway)["guard"]["mode"] == "shadow"


def test_the_first_word_arrives_while_the_model_still_writes(guard, upstream):
    has_read = threading.Event()
    waits = []
    upstream.script = lambda body: Says(SUPPORTED, between=lambda: waits.append(has_read.wait(30)))
    gateway = guard(shadow=True)
    for chunk in gateway.openai.chat.completions.create(
        model=MODEL, messages=messages(), stream=True
    ):
        if chunk.choices[0].delta.content:
            has_read.set()
    assert waits and all(waits)
    eventually(lambda: gateway.http.get(f"/v1/decisions/{chunk.id}").status_code == 200)


@pytest.mark.slow
def test_under_load_the_audit_is_a_random_sample_and_every_loss_is_counted(
    guard, upstream, tmp_path, monkeypatch
):
    monkeypatch.setattr(shadow, "_CHECKS_AT_ONCE", 1)
    # Or the checks' draws for the audit would fall between the requests' own, as timing has it.
    monkeypatch.setattr("demur.gateway.service.random", random.Random(0))
    random.seed(0)
    may_judge = threading.Event()
    options = {"shadow": True, "verifier": lambda prompt: may_judge.wait(60) and judge(prompt)}
    gateway = guard(max_requests=40, **options)

    def is_accounted_for(count):
        figures = overview(gateway)
        return figures["traffic"]["answered"] + figures["guard"]["dropped"] == count

    for stage, checks in [
        ("calm", may_judge.set),
        ("early", may_judge.clear),
        ("late", may_judge.clear),
    ]:
        checks()
        for n in range(60):
            assert SUPPORTED in post(gateway, "chat", messages(f"{stage} {n}")).text
        eventually(lambda stage=stage: stage != "calm" or is_accounted_for(60))
    may_judge.set()
    eventually(lambda: is_accounted_for(180))
    restarted = overview(guard(**options))
    assert (restarted["guard"]["dropped"], [one["kind"] for one in restarted["warnings"]]) == (
        79,
        ["dropped"],
    )
    assert "demur_shadow_dropped_total 79.0" in gateway.http.get("/metrics").text
    zipfile.ZipFile(io.BytesIO(gateway.review("gates/demur/export").content)).extractall(tmp_path)
    exported = load_run(tmp_path / "demur-audit").questions.values()
    stages = Counter(one.question.text.split()[0] for one in exported)
    assert stages.total() == restarted["sampled"]
    assert len(stages) == 3 and all(12 <= count <= 28 for count in stages.values())


def test_checks_that_a_kill_cut_off_are_counted(upstream, tmp_path):
    may_judge = threading.Event()
    upstream.script = lambda body: (body["model"] != "judge" or may_judge.wait(60)) and SUPPORTED
    models = (
        "--model",
        f"openai:{MODEL}",
        "--verifier",
        "openai:judge",
        "--base-url",
        upstream.url,
    )
    with gateway_processes(None, tmp_path / "log", "--guard", "--shadow", *models) as (gateway,):
        for _ in range(20):
            post(gateway, "chat")
        assert overview(gateway)["guard"]["dropped"] == 0
    may_judge.set()
    with gateway_processes(None, tmp_path / "log", "--guard", "--shadow", *models) as (gateway,):
        assert overview(gateway)["guard"]["dropped"] == 20


@pytest.mark.parametrize(("patience", "answered", "dropped"), [(30, 2, 0), (0, 0, 2)])
def test_stopping_finishes_the_checks_or_counts_them(
    upstream, tmp_path, monkeypatch, patience, answered, dropped
):
    monkeypatch.setattr(shadow, "SECONDS_FOR_SHADOWED", patience)
    may_judge, closing = threading.Event(), shadow.Shadow.aclose

    async def aclose(self):
        if patience:
            may_judge.set()
        await closing(self)
        may_judge.set()

    monkeypatch.setattr(shadow.Shadow, "aclose", aclose)
    options = {"shadow": True, "verifier": lambda prompt: may_judge.wait(60) and judge(prompt)}
    with guarding(upstream.url, tmp_path / "demur.db", **options) as gateway:
        post(gateway, "chat"), post(gateway, "responses")
    with guarding(upstream.url, tmp_path / "demur.db", **options) as gateway:
        figures = overview(gateway)
    assert (figures["traffic"]["answered"], figures["guard"]["dropped"]) == (answered, dropped)


def test_failures_behind_the_reply_do_not_reach_the_app(guard, upstream):
    def broken(prompt):
        raise RuntimeError("out of memory")

    gateway = guard(shadow=True, verifier=broken)
    for reply in (SUPPORTED, Raw(200, b"not JSON")):
        upstream.script = lambda body, reply=reply: reply
        response = post(gateway, "chat")
        assert (response.status_code, response.content) == (200, upstream.sent[-1])
        assert decision_of(gateway, response)["outcome"] == "failed"
    assert overview(gateway)["guard"]["withheld"] == 0


def test_a_stream_that_breaks_off_breaks_off_for_the_app_too(guard, upstream):
    upstream.script = lambda body: Raw(200, [b'data: {"choices": []}\n\n'], cut=True)
    gateway = guard(shadow=True)
    with pytest.raises(httpx2.RemoteProtocolError):
        post(gateway, "chat", stream=True)
    eventually(lambda: overview(gateway)["traffic"]["failed"] == 1)


def test_half_a_reply_is_not_judged_when_the_app_hangs_up(guard, upstream):
    may_go_on = threading.Event()
    upstream.script = lambda body: Says(SUPPORTED, between=lambda: may_go_on.wait(60))
    gateway = guard(shadow=True)
    asked = {"model": MODEL, "messages": messages(), "stream": True}
    with gateway.openai.chat.completions.create(**asked) as stream:
        next(stream)
    assert decision_of(gateway, stream.response)["reason"].startswith("the app hung up")
    may_go_on.set()
