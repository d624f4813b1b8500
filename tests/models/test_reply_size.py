"""A reply is read only up to a limit, however it is packed."""

import gzip
import json
from dataclasses import replace
from itertools import repeat

import pytest

from demur.models.base import CallFailed
from demur.models.wrappers.budget import Budget
from tests.models.calling import ASK, call, exchange, in_turn
from tests.models.swollen import LIMIT, gzipped_reply, many_values, packed_twice
from tests.support import upstream
from tests.support.asking import RED
from tests.support.capped import assert_refused, run_capped
from tests.support.server import Raw, StandIn

MARS = json.dumps({"choices": [{"message": {"content": "Mars"}}]}).encode()


def ask_under_a_cap(server, *arguments):
    ended = run_capped("ask", RED, "--model", "openai:m", "--base-url", server.url, *arguments)
    return ended._replace(err=ended.out + ended.err)


@pytest.mark.parametrize(
    ("signal", "limit"), [("stated", LIMIT), ("claim-tokens", "limit of 64 MB")]
)
def test_a_gzipped_reply_that_grows_is_refused_and_not_asked_for_again(signal, limit):
    with StandIn(in_turn(gzipped_reply())) as server:
        assert_refused(ask_under_a_cap(server, "--signal", signal), limit, code=1)
    assert server.count == 1


def test_a_reply_that_would_grow_as_it_is_parsed_is_refused():
    with StandIn(in_turn(many_values(20 * 10**6))) as server:
        ended = ask_under_a_cap(server, "--signal", "claim-tokens")
    assert_refused(ended, "limit of 3,000,000 JSON values", code=1)


@pytest.mark.parametrize("status", [200, 500])
def test_an_endless_reply_is_refused(status):
    with upstream.Upstream(lambda body: upstream.Raw(status, repeat(b" " * 10**6))) as server:
        assert_refused(ask_under_a_cap(server, "--timeout", "20"), LIMIT, code=1)


def test_layers_of_gzip_are_refused_unread():
    failure, server = exchange(packed_twice(MARS))
    assert isinstance(failure, CallFailed)
    assert ("compressed more than once" in str(failure), server.count) == (True, 1)


@pytest.mark.parametrize(("logprobs", "limit"), [(False, 8 * 10**6), (True, 64 * 10**6)])
def test_a_reply_at_the_limit_is_read_and_one_past_it_fails_alone(logprobs, limit):
    past, at = (
        Raw(200, gzip.compress(MARS.ljust(size), 1), {"content-encoding": "gzip"})
        for size in (limit + 1, limit)
    )
    with StandIn(in_turn(past, at)) as server:
        failure, reply = call(server.url, *[replace(ASK, logprobs=logprobs)] * 2)
    assert isinstance(failure, CallFailed)
    assert reply.text == "Mars"


def test_a_refused_reply_may_have_been_billed():
    budget = Budget(1.0)
    exchange(gzipped_reply(9), budget=budget, price=(5, 50))
    assert budget.unbilled > 0
