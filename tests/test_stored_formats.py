"""What a release stored must open in every later one. Add fixtures; never change one."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from demur import Demur, Policy, calibrate
from demur.batch.journal import Absent
from demur.models.base import Request
from demur.models.cache import CachedModel
from demur.models.shape import Fixed, Free, MayEnd, OneOf
from tests.support.quiz import quiz_model, run_demur
from tests.support.server import StandIn

VERSION_1 = Path(__file__).parent / "fixtures/v1"


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(VERSION_1 / "run", tmp_path / "run")


def conditions(folder):
    return json.loads((folder / "summary.json").read_text())["conditions"]


def test_a_run_is_reported_and_calibrated(run, tmp_path):
    assert run_demur("report", run, "-o", tmp_path / "report").returncode == 0
    rows = zip(conditions(VERSION_1 / "run"), conditions(tmp_path / "report"), strict=True)
    assert all(stored.items() <= reported.items() for stored, reported in rows)
    assert calibrate(run, max_risk=0.5).evidence == Policy.load(VERSION_1 / "policy.json").evidence


def test_a_run_is_parsed_again_from_its_replies(run):
    (run / "records.jsonl").unlink()
    assert run_demur("eval", run, "-o", run).returncode == 0
    rows = zip(conditions(VERSION_1 / "run"), conditions(run), strict=True)
    assert all(stored.items() <= replayed.items() for stored, replayed in rows)


def test_a_policy_and_a_blend_still_gate():
    question = "What is the code of box 1?"
    with StandIn(quiz_model) as server:
        with Demur.from_policy(VERSION_1 / "policy.json", base_url=server.url) as gate:
            certified = gate.ask(question)
        with Demur("openai:quiz", base_url=server.url, signal=VERSION_1 / "blend.json") as gate:
            blended = gate.ask(question)
    assert (certified.certified, certified.answer) == (True, "1001")
    assert blended.score == pytest.approx(0.82195599)


def test_a_cache_still_serves(tmp_path):
    with closing(sqlite3.connect(tmp_path / "cache.sqlite")) as database:
        database.executescript((VERSION_1 / "cache.sql").read_text())
    model = CachedModel(Absent({"model": "openai:quiz"}), tmp_path / "cache.sqlite")
    shape = (Fixed("Answer:"), Free(9), MayEnd(), Fixed("\n"), OneOf(("a", "b")))
    reply = asyncio.run(model.complete(Request("Red?", 99, shape, logprobs=True)))
    asyncio.run(model.aclose())
    assert (reply.text, reply.cost, reply.tokens[0].top) == ("Answer: Mars", 0.001, {"No": -2.0})
