"""`ask` and `answer` with sources."""

import csv
import json

import pytest

from tests.support.citing import flags_for, librarian, write_folder
from tests.support.judging import TERMS, write_rows
from tests.support.quiz import run_demur
from tests.support.server import Raw, StandIn

REFUNDS = "How long do refunds take?"


@pytest.fixture(scope="module")
def server():
    with StandIn(librarian) as server:
        yield server


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "docs")


def test_ask_shows_citations_or_the_nearest_passages(server, folder):
    answered = run_demur("ask", REFUNDS, *flags_for(server, folder)).stdout
    assert answered.startswith("Refunds take five days.\n")
    assert 'refunds.md, under “Refunds”: "Refunds take five days."' in answered
    declined = run_demur("ask", "Who cleans the pool?", *flags_for(server, folder)).stdout
    assert declined.startswith("I don't know.\n")
    assert 'Nearest passages:\n  pool.txt: "The pool opens at seven.' in declined
    both = run_demur("ask", REFUNDS, "--context", folder / "pool.txt", *flags_for(server, folder))
    assert (both.returncode, "both give the sources" in both.stderr) == (2, True)


def test_a_spreadsheet_shows_citations_and_a_dry_run_calls_nothing(server, folder, tmp_path):
    rows = [{"question": one, "context": "Stale."} for one in (REFUNDS, "Who cleans the pool?")]
    asked = ("answer", write_rows(tmp_path / "q.jsonl", rows), "-o", tmp_path / "out.csv")
    before = server.count
    assert "6 calls" in run_demur(*asked, *flags_for(server, folder), "--dry-run").stdout
    assert server.count == before
    assert "'context' is not used" in run_demur(*asked, *flags_for(server, folder)).stderr
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        answered, declined = csv.DictReader(file)
    assert (
        answered["citations"] == 'refunds.md, under “Refunds”, at 11-34: "Refunds take five days."'
    )
    assert answered["sentences"].startswith("Refunds take five days. (")
    assert (declined["answer"], declined["citations"]) == ("", "")
    assert declined["nearest_passages"].startswith("pool.txt: ")


def test_a_file_with_passages_is_cited_by_default(server, tmp_path):
    passage = {"text": TERMS, "source": "terms.pdf", "page": 3}
    rows = [{"question": REFUNDS, "passages": found} for found in ([], [passage])]
    out = tmp_path / "out.jsonl"
    run_demur("answer", write_rows(tmp_path / "q.jsonl", rows), "-o", out, *flags_for(server))
    empty, cited = map(json.loads, out.read_text().splitlines())
    assert (empty["cause"], cited["passages"]) == ("no_passages", [passage])
    assert cited["sentences"][0]["citations"][0]["source"] == "terms.pdf"


def test_a_resumed_batch_never_cites_a_file_that_has_been_deleted(folder, tmp_path):
    def respond(prompt, body):
        return (
            Raw(400, {}) if "Question: When does the pool" in prompt and down else librarian(prompt)
        )

    rows = [{"question": one} for one in (REFUNDS, "When does the pool open?")]
    asked = ("answer", write_rows(tmp_path / "q.jsonl", rows), "-o", tmp_path / "out.jsonl")
    with StandIn(respond) as server:
        down = True
        assert run_demur(*asked, *flags_for(server, folder)).returncode == 1
        down = False
        (folder / "refunds.md").unlink()
        assert run_demur(*asked, *flags_for(server, folder)).returncode == 0
    assert "refunds.md" not in (tmp_path / "out.jsonl").read_text()
