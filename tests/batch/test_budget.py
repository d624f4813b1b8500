"""A budget holds by the server's own bill, through failures, kills and reruns."""

import json
import random
import shutil
from pathlib import Path

import pytest

from demur import Demur, ModelError
from demur.core.calls import Reply, Request
from demur.models.wrappers.budget import Budget
from tests.models.calling import call, in_turn
from tests.support.billing import PRICE, PRICED, Till
from tests.support.forking import popen
from tests.support.quiz import command, quiz_model, quiz_rows, run_demur, wait_until, write_quiz
from tests.support.server import Completion, Raw, StandIn


def write_sized(path, sizes):
    rows = (
        row | {"question": "é word " * (size // 8) + row["question"]}
        for row, size in zip(quiz_rows(len(sizes)), sizes, strict=True)
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_long_prompts_after_a_short_one_end_within_a_tenth_of_the_budget(tmp_path):
    quiz, till = write_sized(tmp_path / "quiz.jsonl", [0] + [16_000] * 80), Till()
    options = ("--variant", "direct", "--concurrency", 32, "--budget", 0.5, *PRICED)
    with StandIn(till) as server:
        done = run_demur("answer", quiz, "-o", tmp_path / "out.csv", *options, server=server)
    assert done.returncode == 1
    assert "the budget of $0.5 is spent" in done.stderr
    assert 0.45 <= till.bill <= 0.5
    assert f"${till.bill:.4f} was billed" in done.stderr
    assert server.peak_in_flight > 4
    assert server.disconnects == 0


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_no_mix_of_sizes_failures_kills_and_reruns_passes_the_budget(tmp_path, seed):
    dice = random.Random(seed)
    sizes = [int(10 ** dice.uniform(1, 4.2)) for _ in range(300)]
    quiz, budget = write_sized(tmp_path / "quiz.jsonl", sizes), dice.uniform(0.4, 0.8)
    fates = ["reply"] * 24 + ["cut off"] * 6
    fates += ["refused", "error", "garbled", "timed out", "hung up"]
    till = Till(lambda: dice.choice(fates))
    name, output = [("answer", "out.csv"), ("eval", "run")][seed % 2]
    arguments = (name, quiz, "-o", tmp_path / output, "--budget", budget, *PRICED)
    with StandIn(till) as server:
        for calls in [random.Random(seed + kill).randint(2, 12) for kill in range(3)]:
            until = server.count + calls
            process = popen(command(*arguments, "--concurrency", calls, server=server))
            wait_until(lambda: server.count >= until or process.poll() is not None)  # noqa: B023
            process.kill()
            process.wait()
        for _ in range(2):
            done = run_demur(*arguments, "--concurrency", 32, server=server)
            assert "is spent" in done.stderr
    assert budget / 2 < till.bill <= budget


@pytest.mark.parametrize("name", ["answer", "eval", "grade", "regrade", "label"])
@pytest.mark.slow
def test_billed_failures_count_across_reruns(tmp_path, name):
    quiz, till = write_quiz(tmp_path / "quiz.jsonl", 30), Till(lambda: "cut off")
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("question,answer,gold\n" + "".join(f"Q{n}?,x,y\n" for n in range(30)))
    run = tmp_path / "run"
    if name in ("regrade", "label"):
        with StandIn(quiz_model) as server:
            run_demur("eval", write_quiz(quiz, 60), "-o", run, "--no-cache", server=server)
    model, judge = ("--model", "openai:quiz"), ("--judge", "openai:judge")
    arguments = {
        "answer": ("answer", quiz, "-o", tmp_path / "out.csv", *model),
        "eval": ("eval", quiz, "-o", run, *model),
        "grade": ("grade", sheet, "-o", tmp_path / "out.csv", *judge),
        "regrade": ("eval", run, "-o", run, *judge),
        "label": ("label", run, "-o", tmp_path / "policy.json", "--max-risk", 0.4, *judge),
    }[name]
    budget = 0.008 if name == "label" else 0.03
    with StandIn(till) as server:
        for _ in range(3):
            done = run_demur(*arguments, "--base-url", server.url, "--budget", budget, *PRICED)
    assert "is spent" in done.stderr
    assert 0 < till.bill <= budget


def test_a_runs_total_holds_its_billed_failures_without_a_budget_too(tmp_path):
    quiz, run = write_quiz(tmp_path / "quiz.jsonl", 5), tmp_path / "run"
    till = Till(lambda: "cut off")
    with StandIn(till) as server:
        run_demur("eval", quiz, "-o", run, *PRICED, server=server)
        till.fate = lambda: "reply"
        assert run_demur("eval", quiz, "-o", run, *PRICED, server=server).returncode == 0
    assert json.loads((run / "summary.json").read_text())["usage"]["cost"] == pytest.approx(
        till.bill
    )


def test_a_stored_total_of_version_1_counts_against_the_budget(tmp_path):
    (tmp_path / "out.csv.progress").mkdir()
    shutil.copy(Path(__file__).parents[1] / "fixtures/v1/spent.json", tmp_path / "out.csv.progress")
    quiz, options = write_quiz(tmp_path / "quiz.jsonl", 2), ("--budget", 0.04, *PRICED)
    with StandIn(Till()) as server:
        done = run_demur("answer", quiz, "-o", tmp_path / "out.csv", *options, server=server)
    assert "$0.0347 was billed, calls that got no bill may have cost $0.0090" in done.stderr
    assert server.count == 0


def test_a_small_budget_shortens_the_room_to_think_and_is_kept():
    till = Till(lambda: "reply" if server.count < 3 else "cut off")
    options = {"price": PRICE, "budget": 0.02, "cache": False}
    with StandIn(till) as server:
        gate = Demur("openai:thinker", base_url=server.url, variant="direct", **options)
        with pytest.raises(ModelError, match="is spent"):
            gate.ask_many([row["question"] for row in quiz_rows(5)])
    assert server.count == 3
    assert 0.018 < till.bill <= 0.02


@pytest.mark.parametrize(
    "settings",
    [{"model": "openrouter:some/model"}, {"price": (0.02, 0.08)}],
    ids=["no price", "a price far too low"],
)
def test_a_price_is_learned_from_the_services_first_bill(monkeypatch, settings):
    monkeypatch.setenv("OPENROUTER_API_KEY", "made-up")
    till = Till(bytes_per_token=4, says_cost=True)
    requests = [Request(f"{n} " + "word " * (4000 if n else 20), 20) for n in range(100)]
    with StandIn(till) as server:
        call(server.url, *requests, together=True, concurrency=32, budget=Budget(0.5), **settings)
    assert 0.4 < till.bill <= 0.5


def test_a_gateways_budget_refuses_one_dear_call_and_serves_the_next():
    with StandIn(Till()) as server:
        dear, cheap = call(
            server.url,
            Request("word " * 10_000, 20),
            Request("word", 20),
            budget=Budget(0.01, many_jobs=True),
            price=PRICE,
        )
    assert "could cost $0.10" in str(dear)
    assert isinstance(cheap, Reply)
    assert server.count == 1


def test_errors_that_are_not_billed_use_none_of_the_budget():
    budget = Budget(1.0)
    with StandIn(lambda *_: Raw(400, {"error": {"message": "no"}})) as server:
        call(server.url, Request("word", 20), budget=budget, price=PRICE)
    call(server.url, Request("word", 20), budget=budget, price=PRICE, timeout=1)
    assert (server.count, budget.left) == (1, 1.0)


def test_calls_that_had_no_price_count_at_the_price_given_later(tmp_path):
    till = Till(lambda: "cut off")
    arguments = ("answer", write_quiz(tmp_path / "quiz.jsonl", 5), "-o", tmp_path / "out.csv")
    with StandIn(till) as server:
        run_demur(*arguments, "--no-cache", server=server)
        unpriced = till.bill
        done = run_demur(*arguments, "--budget", unpriced, *PRICED, server=server)
    assert f"earlier calls with no known price count as ${unpriced:.4f}" in done.stderr
    assert till.bill == unpriced


def test_a_budget_is_refused_after_calls_that_were_not_counted(tmp_path):
    arguments = ("answer", write_quiz(tmp_path / "quiz.jsonl", 5), "-o", tmp_path / "out.csv")
    replies = in_turn(Completion("1. A need", usage={}), Raw(400))
    with StandIn(replies) as server:
        run_demur(*arguments, "--no-cache", server=server)
        sent = server.count
        done = run_demur(*arguments, "--budget", 1, *PRICED, server=server)
    assert "earlier calls is unknown, so a budget cannot be kept" in done.stderr
    assert server.count == sent
