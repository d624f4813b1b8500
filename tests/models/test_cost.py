import asyncio

import pytest
from genai_prices import Usage, calc_price

from demur.core.calls import Reply
from demur.errors import ModelError
from demur.models.base import Connection
from demur.models.providers import DEFAULT_MODEL
from demur.models.served.apis.adapter import Bill
from demur.models.served.endpoint import find_endpoint
from demur.models.served.prices import Prices, estimate
from demur.models.wrappers.budget import Budget
from tests.models.calling import ASK, call, error, exchange, in_turn, numbered, opened
from tests.support.server import Completion, StandIn

USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}
# A call with USAGE costs one cent.
PRICE = (5.0, 50.0)
PAID = Completion("Mars", usage=USAGE)


def published(model, **tokens):
    return pytest.approx(float(calc_price(Usage(**tokens), model).total_price))


def test_the_services_own_figure_comes_before_a_given_price():
    assert exchange(PAID, price=PRICE)[0].cost == pytest.approx(0.01)
    assert exchange(Completion("Mars", usage=USAGE | {"cost": 0.5}), price=PRICE)[0].cost == 0.5


def routed(is_byok, fee, upstream):
    costs = {"is_byok": is_byok, "cost": fee, "cost_details": {"upstream_inference_cost": upstream}}
    return Completion("Mars", usage=USAGE | costs)


@pytest.mark.parametrize(
    ("reply", "price", "cost"),
    [
        (routed(True, 0.005, 0.1), PRICE, 0.105),
        (routed(True, 0, 0.1), None, 0.1),
        (routed(False, 0.1, 0.1), None, 0.1),
        (routed(None, 0.1, 0.1), None, 0.1),
        (routed(True, 0.005, None), PRICE, 0.015),
        (routed(True, 0.005, None), None, None),
        (routed(True, 0, "0.1"), None, None),
    ],
)
def test_openrouters_fee_for_the_users_own_key_is_not_the_cost(reply, price, cost, key):
    assert exchange(reply, model="openrouter:m", price=price)[0].cost == pytest.approx(cost)


@pytest.mark.parametrize(("upstream", "most_calls"), [(0.01, 20), (None, 1)])
def test_a_limit_holds_with_the_users_own_key_at_openrouter(upstream, most_calls, key):
    with StandIn(in_turn(routed(True, 0, upstream))) as server:
        outcomes = call(server.url, *numbered(50), model="openrouter:m", budget=Budget(0.2))
    assert 1 <= server.count <= most_calls
    assert "--budget" in str(outcomes[-1])


def test_a_vendors_price_holds_only_at_the_vendor():
    assert exchange(PAID, model="openai:gpt-4o")[0].cost is None


def test_published_prices_count_cached_input_and_the_model_that_served():
    prices = Prices(find_endpoint(Connection("openai:alias")), None)
    expected = published("gpt-4o", input_tokens=2000, output_tokens=9, cache_read_tokens=1024)
    assert prices.cost(Bill(2000, 9, 1024), "gpt-4o") == expected
    assert prices.cost(Bill(2000, 9, 1024), "gpt-4o") < prices.cost(Bill(2000, 9), "gpt-4o")
    assert prices.cost(Bill(2000, 9)) is None


def test_estimates():
    one_call = estimate(Connection("openai:gpt-5.5"), 1000, 100)
    assert one_call == published("gpt-5.5", input_tokens=1000, output_tokens=100)
    assert estimate(Connection("openai:gpt-5.5"), 10**8, 10**7) == pytest.approx(one_call * 1e5)
    assert estimate(Connection("ollama:m", price=PRICE), 1000, 100) == pytest.approx(0.01)
    assert estimate(Connection("ollama:m"), 1000, 100) is None
    assert estimate(Connection(DEFAULT_MODEL), 1000, 100) == 0


def test_the_meter_counts_billed_failures_and_no_cached_call(tmp_path):
    budget = Budget(None)
    cut = Completion("Ma", finish_reason="length", usage=USAGE)
    with StandIn(in_turn(cut, cut, cut, PAID)) as server:
        _, reply, hit = call(
            server.url, ASK, ASK, ASK, budget=budget, price=PRICE, cache=tmp_path / "cache"
        )
    assert (server.count, budget.input_tokens, budget.output_tokens) == (4, 4000, 400)
    assert (budget.spent, budget.known) == (pytest.approx(0.04), True)
    assert (reply.cost, hit.cost, hit.cached) == (pytest.approx(0.02), reply.cost, True)


def test_an_unknown_price_is_not_zero():
    budget = Budget(None)
    exchange(PAID, budget=budget)
    assert (budget.known, budget.input_tokens) == (False, 1000)


def test_a_limit_is_not_passed_and_the_run_resumes(tmp_path):
    requests = numbered(50)
    options = {"together": True, "concurrency": 32, "price": PRICE, "cache": tmp_path / "cache"}
    with StandIn(in_turn(PAID), delay=0.05) as server:
        budget = Budget(0.205)
        outcomes = call(server.url, *requests, budget=budget, **options)
        assert (server.count, budget.spent) == (20, pytest.approx(0.2))
        assert server.peak_in_flight > 1
        assert sum(isinstance(one, ModelError) and "--budget" in str(one) for one in outcomes) == 30
        replies = call(server.url, *requests, budget=Budget(1.0), **options)
    assert all(isinstance(reply, Reply) for reply in replies)
    assert server.count == 50


def test_what_was_paid_for_is_cached_before_a_caller_can_give_up(tmp_path):
    options = {"price": PRICE, "cache": tmp_path / "cache"}

    async def run():
        async with (
            opened(server.url, budget=Budget(0.045), **options) as model,
            asyncio.TaskGroup() as group,
        ):
            for request in numbered(20):
                group.create_task(model.complete(request))

    with StandIn(in_turn(PAID), delay=0.05) as server:
        with pytest.raises(ExceptionGroup):
            asyncio.run(run())
        call(server.url, *numbered(20), together=True, **options)
    assert server.count == 20


def test_a_limit_cannot_be_kept_without_token_counts():
    with StandIn(in_turn(Completion("Mars", usage={}))) as server:
        reply, failure = call(server.url, *numbered(2), budget=Budget(1.0), price=PRICE)
    assert reply.cost is None
    assert isinstance(failure, ModelError)


def test_a_bad_key_also_stops_the_calls_that_wait_on_the_budget():
    with StandIn(in_turn(error(401))) as server:
        call(server.url, *numbered(20), together=True, budget=Budget(1.0), price=PRICE)
    assert server.count == 1
