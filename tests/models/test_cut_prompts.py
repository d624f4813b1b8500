"""A server that cuts a long prompt, and replies as if it had read it all, gives no reply."""

import random
from itertools import takewhile
from operator import eq

import pytest

from demur import Demur
from demur.core.calls import Reply, Request
from demur.models.base import CallFailed
from demur.models.whole_prompts import WholePrompts
from demur.models.wrappers.budget import Budget
from tests.models.calling import call, error
from tests.support.server import Completion, StandIn

# Each gives the number of tokens that a server reads, of a prompt that does not fit its context.
CUTS = {
    "to the context": lambda context, cap: context,
    "to half of it": lambda context, cap: context // 2 + 2,
    "to leave room for the reply": lambda context, cap: context - cap,
}
TOKENIZERS = {
    "words": lambda text: len(text.split()),
    "four characters": lambda text: len(text) // 4,
    "bytes": lambda text: len(text.encode()),
    "long tokens": lambda text: len(text) // 7,
}


def words(count, word="fact"):
    return Request(" ".join([word] * count), 50)


def counted(read, written=2):
    return Completion("Mars", usage={"prompt_tokens": read, "completion_tokens": written})


def cutting(context, cut=CUTS["to the context"], written=2):
    def respond(prompt, body):
        tokens, cap = len(prompt.split()), body.get("max_tokens") or 0
        fits = tokens <= context - (cap if cut is CUTS["to leave room for the reply"] else 0)
        return counted(tokens if fits else cut(context, cap), written)

    return respond


@pytest.mark.parametrize("context", [2048, 3000, 4096])
@pytest.mark.parametrize("cut", CUTS)
def test_every_cut_prompt_fails_and_every_other_is_answered(cut, context):
    rng = random.Random(context)
    lengths = [context - 100, context + 1, *(rng.randrange(1, 2 * context) for _ in range(30))]
    lengths = [length for length in lengths if not context - 100 < length <= context]
    rng.shuffle(lengths)
    with StandIn(cutting(context, CUTS[cut])) as server:
        outcomes = call(server.url, *map(words, lengths))
    assert [type(one) for one in outcomes] == [
        CallFailed if length > context else Reply for length in lengths
    ]


@pytest.mark.parametrize(("context", "length"), [(512, 520), (300, 600)])
def test_a_cut_to_a_tiny_context_fails(context, length):
    with StandIn(cutting(context)) as server:
        (failure,) = call(server.url, words(length))
    assert "cut this prompt" in str(failure)
    assert "OLLAMA_CONTEXT_LENGTH" in str(failure)


def test_a_cut_is_found_in_a_prompt_with_fewer_characters_than_one_that_fitted():
    with StandIn(cutting(4096, CUTS["to half of it"])) as server:
        sparse, dense = call(server.url, words(3000, "information"), words(5000, "a"))
    assert (type(sparse), type(dense)) == (Reply, CallFailed)


def test_a_reply_that_pushed_the_prompt_out_of_the_context_fails():
    with StandIn(cutting(2048, written=1500)) as server:
        fitted, pushed_out = call(server.url, words(400), words(700))
    assert (type(fitted), type(pushed_out)) == (Reply, CallFailed)


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
def test_an_honest_server_is_asked_again_only_for_the_longest_prompts_so_far(tokenizer):
    lengths = random.Random(0).sample(range(1500, 3000), 100)
    with StandIn(lambda prompt, body: counted(TOKENIZERS[tokenizer](prompt))) as server:
        outcomes = call(server.url, *map(words, lengths), together=True)
    assert {type(one) for one in outcomes} == {Reply}
    assert 100 < server.count <= 120


def test_a_server_that_leaves_cached_tokens_out_of_its_count_is_honest():
    seen = [[]]

    def respond(prompt, body):
        tokens = prompt.split()
        cached = max(sum(takewhile(bool, map(eq, tokens, earlier))) for earlier in seen)
        seen.append(tokens)
        return counted(max(1, len(tokens) - cached))

    with StandIn(respond) as server:
        outcomes = call(server.url, *map(words, [2048, 2500, 6000, 5000]))
    assert {type(one) for one in outcomes} == {Reply}


@pytest.mark.parametrize("usage", [{}, {"prompt_tokens": 0}, {"prompt_tokens": 1200}])
def test_a_server_that_does_not_count_is_not_failed(usage):
    with StandIn(lambda prompt, body: Completion("Mars", usage=usage)) as server:
        outcomes = call(server.url, words(5000), words(6000))
    assert {type(one) for one in outcomes} == {Reply}


def test_a_server_that_refuses_the_padded_prompt_does_not_cut():
    def respond(prompt, body):
        return "Mars" if len(prompt.split()) <= 2048 else error(400, "exceeds the context size")

    with StandIn(respond) as server:
        assert call(server.url, words(2048))[0].text == "Mars"


def test_a_prompt_that_could_not_be_tested_fails():
    def respond(prompt, body):
        return "Mars" if prompt == words(2048).prompt else error(400, "no")

    with StandIn(respond) as server:
        assert isinstance(call(server.url, words(2048))[0], CallFailed)


def test_the_second_call_is_short_and_is_paid_for():
    budget = Budget(1.0)
    with StandIn(cutting(4096)) as server:
        (reply,) = call(server.url, words(2000), budget=budget, price=(1.0, 0.0))
    assert [body["max_tokens"] for body in server.bodies] == [50, 16]
    assert reply.input_tokens == sum(len(prompt.split()) for prompt in server.prompts)
    assert reply.cost == budget.spent == pytest.approx(reply.input_tokens / 1e6)


@pytest.mark.parametrize(("length", "outcome"), [(3000, CallFailed), (2048, Reply)])
def test_a_reply_cached_with_no_test_for_a_cut_is_tested_once(
    tmp_path, monkeypatch, length, outcome
):
    cache = tmp_path / "cache.sqlite"
    with StandIn(cutting(2048 if outcome is CallFailed else 4096)) as server:
        with monkeypatch.context() as earlier_release:
            earlier_release.setattr(WholePrompts, "_is_in_doubt", lambda *_: False)
            assert call(server.url, words(length), cache=cache)[0].text == "Mars"
        first, second = call(server.url, words(length), words(length), cache=cache)
    assert (type(first), type(second)) == (outcome, outcome)
    assert outcome is CallFailed or (first.cached, second.cached) == (False, True)


def test_a_pydantic_ai_model_is_held_to_the_same():
    pytest.importorskip("pydantic_ai")
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.ollama import OllamaProvider

    def respond(prompt, body):
        usage = {"prompt_tokens": min(len(prompt.split()), 2048), "completion_tokens": 2}
        return Completion("Answer: Mars", usage=usage | {"total_tokens": sum(usage.values())})

    with StandIn(respond) as server:
        model = OpenAIChatModel("m", provider=OllamaProvider(base_url=server.url))
        with Demur(model, variant="direct") as gate:
            whole, cut = (gate.ask(words(length).prompt) for length in (1500, 2100))
    assert (whole.outcome, cut.outcome) == ("answered", "failed")
    assert "cut this prompt" in cut.reason
