"""What is tried again, what fails one call, and what stops them all."""

import asyncio
import random
import time
from collections import Counter
from email.utils import formatdate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.core.calls import Reply, Request
from demur.errors import ModelError
from demur.models.base import CallFailed
from demur.models.served.faults import read_fault
from tests.models.calling import ASK, call, error, exchange, in_turn, numbered, opened, outcome
from tests.support.programs import free_port
from tests.support.server import Completion, HangUp, Raw, StandIn

pytestmark = pytest.mark.usefixtures("no_backoff")
QUOTA = "You exceeded your current quota, please check your plan and billing details."
IN_FLIGHT = {"code": 402, "metadata": {"reason": "in_flight_budget_exhausted"}}

PASSING = [
    error(500, "oops"),
    error(500, "Context size has been exceeded."),
    error(408),
    error(429, code="rate_limit_exceeded"),
    Raw(429, [{"error": {"message": QUOTA, "details": [{"quotaId": "RequestsPerMinute"}]}}]),
    error(402, "This request would exceed your available credits", **IN_FLIGHT),
    error(200, **IN_FLIGHT),
    Raw(502, "<html>Bad gateway</html>"),
    Raw(200, "<html>Sign in</html>"),
    Raw(200, "null"),
    Raw(200, b'{"choices": [{"mess'),
    Raw(200, {"choices": []}),
    Raw(200, {"choices": [{"message": {"content": 7}}]}),
    error(200, "Upstream failed", code=502),
    Completion(None),
    Completion(" \n"),
    Completion("<think>Rust is red"),
    Completion("Ma", finish_reason="error"),
    Completion("Ma", finish_reason="insufficient_system_resource"),
    Completion("Ma", finish_reason="length"),
    HangUp(),
]


@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_fault_is_tried_again(fault):
    reply, server = exchange(fault, "Mars")
    assert (reply.text, server.count) == ("Mars", 2)


@pytest.mark.parametrize(
    ("fault", "cause", "attempts"),
    [
        (error(500, "line one\nline two"), "HTTP 500", 9),
        (Raw(200, "<html>Sign in</html>"), "HTML page", 9),
        (Completion(None), "empty", 5),
        (Completion("Ma", finish_reason="length"), "token limit", 2),
        (error(400, "Please try again with higher max_tokens."), "token limit", 2),
        (Completion(None, message={"refusal": "I can't help."}), "refused", 1),
        (Completion("Ma", finish_reason="content_filter: PROHIBITED_CONTENT"), "filtered", 1),
        (error(400, code="content_filter"), "filtered", 1),
        (error(403, "Your input was flagged"), "filtered", 1),
        (error(400, code="context_length_exceeded"), "shorten", 1),
        (error(429, "Request too large for gpt on tokens per min"), "shorten", 1),
        (error(400, "Something else"), "Something else", 1),
    ],
)
def test_a_lasting_fault_fails_its_own_call_only(fault, cause, attempts):
    with StandIn(lambda prompt, body: fault if prompt == "question 0" else "Mars") as server:
        failure, reply = call(server.url, *numbered(2))
    assert isinstance(failure, CallFailed)
    assert cause in str(failure)
    assert "\n" not in str(failure)
    assert (reply.text, server.count) == ("Mars", attempts + 1)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (error(401), "OPENAI_API_KEY"),
        (Raw(400, [{"error": {"message": "API key not valid."}}]), "OPENAI_API_KEY"),
        (error(402), "credit"),
        (error(200, code=402), "credit"),
        (
            error(402, "", {"Retry-After": "1"}, metadata={"reason": "weight_exceeds_budget"}),
            "credit",
        ),
        (error(429, QUOTA, type="insufficient_quota"), "credit"),
        (error(429, code="project_spend_limit_exceeded"), "credit"),
        (error(429, details={"error_code": "enforced_spend_limit_reached"}), "credit"),
        (error(429, QUOTA, details=[{"quotaId": "RequestsPerDayPerProject"}]), "quota"),
        (error(400, "Your credit balance is too low"), "credit"),
        (error(403, "Resource suspended"), "denied"),
        (error(404, code="model_not_found"), "--model"),
        (error(400, "Model Not Exist"), "--model"),
        (error(400, "x/y is not a valid model ID"), "--model"),
        (Raw(404, "<html>Not here</html>"), "/v1"),
        (error(429, headers={"Retry-After": "3600"}), "3600 s"),
    ],
)
def test_a_fatal_fault_stops_the_queue_unsent(fault, cause):
    with StandIn(in_turn(fault)) as server:
        failures = call(server.url, *numbered(200), together=True, concurrency=4)
    assert all(isinstance(one, ModelError) and cause in str(one) for one in failures)
    assert server.count <= 4


def test_a_fatal_fault_also_stops_the_calls_that_wait_for_their_turn():
    with StandIn(in_turn(error(401))) as server:
        failures = call(server.url, *numbered(20), together=True, requests_per_minute=1)
    assert ({type(one) for one in failures}, server.count) == ({ModelError}, 1)


def test_the_words_of_a_quoted_question_decide_nothing():
    request = Request('Why does "insufficient_quota" mean an invalid API key?', 20)
    failure, _ = exchange(error(400, f"Cannot read: {request.prompt}"), request=request)
    assert isinstance(failure, CallFailed)


def test_the_model_recovers_when_the_service_does():
    with StandIn(in_turn(error(402), "Mars")) as server:
        failure, reply = call(server.url, ASK, ASK)
    assert isinstance(failure, ModelError)
    assert reply.text == "Mars"


def test_a_proxys_bare_404_is_passing_once_the_address_has_worked():
    with StandIn(in_turn("Mars", Raw(404, "page not found"), "Mars")) as server:
        assert [reply.text for reply in call(server.url, ASK, ASK)] == ["Mars", "Mars"]


def test_a_server_that_never_answered_stops_every_call():
    failures = call(f"http://127.0.0.1:{free_port()}/v1", *numbered(50), together=True)
    assert all(isinstance(one, ModelError) and "cannot be reached" in str(one) for one in failures)


def test_an_outage_is_ridden_out_and_a_death_is_not():
    port = free_port()

    async def run():
        async with opened(f"http://127.0.0.1:{port}/v1", timeout=1.0) as model:
            with StandIn(in_turn("before"), port=port):
                await model.complete(ASK)
            waiting = asyncio.create_task(model.complete(ASK))
            await asyncio.sleep(0.2)
            with StandIn(in_turn(*[error(503)] * 2, "after"), port=port):
                assert (await waiting).text == "after"
            failures = await asyncio.gather(*(outcome(model, one) for one in numbered(100)))
            assert all(isinstance(one, ModelError) for one in failures)
            with StandIn(in_turn("back"), port=port):
                assert (await model.complete(ASK)).text == "back"

    asyncio.run(run())


def test_an_overloaded_service_is_waited_for_once_it_has_answered():
    with StandIn(in_turn("before", *[error(503)] * 12, "after")) as server:
        assert [reply.text for reply in call(server.url, ASK, ASK)] == ["before", "after"]


def test_a_service_that_fails_every_call_stops_the_rest():
    with StandIn(in_turn(error(500))) as server:
        failures = call(server.url, *numbered(30), together=True)
    kinds = Counter(map(type, failures))
    # Nine go before the stop, and seven others may be on their last attempt as it comes.
    assert 9 <= kinds[CallFailed] <= 16
    assert kinds[ModelError] == 30 - kinds[CallFailed]


def test_the_deadline_ends_a_call():
    with StandIn(in_turn("Mars"), delay=60) as server:
        (failure,) = call(server.url, ASK, timeout=0.2)
    assert isinstance(failure, CallFailed)
    assert "--timeout" in str(failure)


def test_time_in_our_own_queue_is_not_part_of_the_deadline():
    with StandIn(in_turn("Mars"), delay=0.05) as server:
        replies = call(server.url, *numbered(25), together=True, concurrency=1, timeout=1.0)
    assert all(isinstance(reply, Reply) for reply in replies)
    assert server.peak_in_flight == 1


def arrival_times(*replies, requests=(ASK,), **options):
    times, script = [], in_turn(*replies)

    def respond(prompt, body):
        times.append(time.monotonic())
        return script(prompt, body)

    with StandIn(respond) as server:
        call(server.url, *requests, together=True, **options)
    return times


@pytest.mark.parametrize(
    "throttle",
    [
        error(429, headers={"Retry-After": "0.2"}),
        error(429, headers={"Retry-After": "200", "retry-after-ms": "200"}),
        error(503, headers={"Retry-After": "0.2"}),
        error(402, headers={"Retry-After": "0.2"}, **IN_FLIGHT),
        error(429, details=[{"retryDelay": "0.2s"}]),
    ],
)
def test_retry_after_is_waited_out(throttle):
    first, second = arrival_times(throttle, "Mars", timeout=5.0)
    assert second - first >= 0.2


def test_retry_after_may_be_a_date():
    headers = {"retry-after": formatdate(time.time() + 100, usegmt=True)}
    assert read_fault(429, headers, {}, "").wait == pytest.approx(100, abs=10)


def test_requests_per_minute_spaces_the_calls():
    start = time.monotonic()
    times = arrival_times("Mars", requests=numbered(6), requests_per_minute=1200)
    assert times[-1] - start >= 5 * 0.05


def test_concurrency_backs_off_under_429s_and_recovers():
    in_flight_at_reply = []

    async def respond(prompt, body):
        if len(in_flight_at_reply) < 100 and server.in_flight > 3:
            return error(429)
        await asyncio.sleep(0.02 if len(in_flight_at_reply) < 100 else 0.1)
        in_flight_at_reply.append(server.in_flight)
        return "Mars"

    with StandIn(respond) as server:
        replies = call(server.url, *numbered(220), together=True, concurrency=16)
    assert all(isinstance(reply, Reply) for reply in replies)
    assert server.count < 220 + 70
    assert max(in_flight_at_reply[-60:]) > 8


def test_mixed_faults_leave_every_reply_right():
    def respond(prompt, body):
        draw = random.Random(f"{prompt} {server.prompts.count(prompt)}")
        return draw.choice(PASSING[:-2]) if draw.random() < 0.2 else f"reply to {prompt}"

    requests = numbered(300)
    with StandIn(respond) as server:
        replies = call(server.url, *requests, together=True, concurrency=32)
    assert [reply.text for reply in replies] == [f"reply to {one.prompt}" for one in requests]


FIELDS = st.sampled_from(["error", "message", "code", "detail", "metadata", "raw", "param"])
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.sampled_from([200, 301, 400, 429, 500]), JSON, st.text(max_size=8))
def test_any_error_body_is_classified(status, document, retry_after):
    fault = read_fault(status, {"retry-after": retry_after}, document, ASK.prompt)
    assert isinstance(fault.said, str)
    assert fault.wait is None or fault.wait >= 0
