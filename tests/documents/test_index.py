"""Indexing a folder, and following it as it changes."""

import os
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from demur import DemurError, InputError, Question
from demur.documents import building
from tests.support.citing import HANDBOOK, scripted, write_folder
from tests.support.documents import PAGE_BREAK, SCAN, docx_bytes, pdf_bytes
from tests.support.quiz import command, run_demur, wait_until

REFUNDS = "How long do refunds take?"


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "docs")


def index(folder):
    return run_demur("index", folder, "--search", "words")


def cited(decision):
    return [(c.source, c.page, c.text) for one in decision.sentences for c in one.citations]


def sources(gate, question):
    return [passage.source for passage in gate.ask(question).passages]


def test_each_format_is_cited_at_its_place(tmp_path):
    files = {
        "a/b/Terms.PDF": pdf_bytes(["Welcome to our shop.", "# Refunds\nRefunds take five days."]),
        "pool.docx": docx_bytes("Hello.", PAGE_BREAK, "The pool opens at seven.", stated_pages=2),
        "rooms.html": "<table><tr><th>Room<th>Seats<tr><td>Aspen<td>14<tr><td>Birch<td>30</table>",
        "straße.txt": "Parking costs £3 a night.".encode("utf-16"),
    }
    with scripted(docs=write_folder(tmp_path / "docs", files)) as gate:
        refunds = gate.ask(REFUNDS)
        assert cited(refunds) == [("a/b/Terms.PDF", 2, "Refunds take five days.")]
        citation = refunds.sentences[0].citations[0]
        assert citation.section == "Refunds"
        assert (
            refunds.passages[citation.passage].text[citation.start : citation.end] == citation.text
        )
        assert cited(gate.ask("When does the pool open?"))[0][:2] == ("pool.docx", 2)
        assert cited(gate.ask("What does parking cost a night?"))[0][0] == "straße.txt"
        assert "| Birch | 30 |" in gate.ask("Seats in Birch?").passages[0].text


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_releases_index_is_built_again_and_deleted(version, folder):
    path = Path(index(folder).stdout.split("The index is ")[1].strip())
    earlier = path.rename(path.with_name(f"{path.name.split('.')[0]}.v{version}.sqlite"))
    assert "3 read, 0 unchanged" in index(folder).stdout
    assert not earlier.exists()


def test_files_that_cannot_be_read_are_named_and_the_rest_are_indexed(folder, tmp_path):
    (tmp_path / "secret.txt").write_text("The password is swordfish.")
    (folder / "link.txt").symlink_to(tmp_path / "secret.txt")
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.txt")
    bad = {
        "scan.pdf": pdf_bytes([SCAN]),
        "locked.pdf": pdf_bytes(["Hello."], locked=True),
        "broken.docx": b"PK\x03\x04",
        "old.doc": b"",
        "part.pdf": pdf_bytes(["The gym is upstairs.", SCAN]),
    }
    write_folder(folder, bad | {".git/notes.txt": "Hidden.", "~$draft.docx": "x", "logo.png": "x"})
    with (folder / "huge.txt").open("wb") as huge:
        huge.truncate(10**9)
    for done in (index(folder), index(folder)):
        assert done.returncode == 0
        named = [line.split(" is left out: ")[0].split()[-1] for line in done.stderr.splitlines()]
        assert named == sorted([*bad, "huge.txt", "link.txt"])
        assert "4 passages from 4 files" in done.stdout
        assert "6 left out" in done.stdout


def test_only_changed_files_are_read_and_the_folder_is_not_written_to(folder):
    before = sorted(folder.rglob("*"))
    assert "3 read, 0 unchanged, 0 removed" in index(folder).stdout
    assert sorted(folder.rglob("*")) == before
    (folder / "refunds.md").write_text("Refunds take nine days.")
    (folder / "plans/team.txt").touch()
    (folder / "pool.txt").unlink()
    assert "1 read, 1 unchanged, 1 removed" in index(folder).stdout


def test_an_open_gate_follows_the_folder(folder, monkeypatch):
    with scripted(docs=folder) as gate:
        # As in a large folder, which is listed only now and then.
        monkeypatch.setattr("demur.documents.index._PAUSE_PER_LISTING", 10**9)
        (folder / "gym.txt").write_text("The gym closes at ten.")
        wait_until(lambda: sources(gate, "When does the gym close?") == ["gym.txt"], 10)
        was = (folder / "refunds.md").stat()
        (folder / "refunds.md").write_text(HANDBOOK["refunds.md"].replace("five", "nine"))
        os.utime(folder / "refunds.md", ns=(was.st_atime_ns, was.st_mtime_ns))
        assert gate.ask(REFUNDS).answer == "Refunds take nine days."
        (folder / "refunds.md").unlink()
        assert gate.ask(REFUNDS).cause == "no_passages"


def test_a_link_that_is_pointed_at_a_new_release_is_followed(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("demur.documents.index._PAUSE_PER_LISTING", 10**9)
    (current := tmp_path / "current").symlink_to(folder)
    files = {"refunds.md": "Refunds take nine days.", "gym.txt": "The gym closes at ten."}
    with scripted(docs=folder / ".." / "current") as gate:
        assert gate.ask(REFUNDS).answer == "Refunds take five days."
        current.unlink()
        current.symlink_to(write_folder(tmp_path / "v2", files))
        assert sources(gate, "When does the gym close?") == ["gym.txt"]
        shutil.rmtree(folder)
        assert gate.ask(REFUNDS).answer == "Refunds take nine days."


def test_a_linked_subfolder_is_read_once_as_kubernetes_mounts_it(tmp_path):
    mount = tmp_path / "mount"
    write_folder(mount / "..2026_01")
    links = {"..data": "..2026_01", "plans": "..data/plans", "pool.txt": "..data/pool.txt"}
    for name, target in (links | {"..2026_01/plans/loop": ".", "gone": "..data/gone"}).items():
        (mount / name).symlink_to(target)
    done = index(mount)
    assert "from 2 files" in done.stdout and "gone is left out" in done.stderr
    with scripted(docs=mount) as gate:
        assert sources(gate, "What does the Team plan cost?") == ["plans/team.txt"]


def test_a_stylesheet_in_the_folder_applies_and_is_followed(folder, tmp_path):
    (tmp_path / "outside.css").write_text("p { display: none }")
    page = '<link rel=stylesheet href="../../outside.css"><link href="../a.css?v=1" rel=stylesheet>'
    write_folder(folder, {"en/gym.html": f"{page}<p>Gym: <i>$9</i> <b>$5</b>", "a.css": ""})
    for tag, text in [("i", "Gym: $5"), ("b", "Gym: $9")]:
        (folder / "a.css").write_text(f"{tag} {{ text-decoration: line-through }}")
        with scripted(docs=folder) as gate:
            assert gate.ask("Gym?").passages[0].text == text


def test_a_folder_that_has_gone_fails_the_search(folder):
    with scripted(docs=folder) as gate:
        folder.rename(folder.with_name("elsewhere"))
        decision = gate.ask(REFUNDS)
    assert (decision.outcome, decision.answer) == ("failed", None)
    assert "cannot read the folder" in decision.reason


@pytest.mark.parametrize("earlier", [0, 3])
@pytest.mark.slow
def test_a_build_that_was_killed_resumes_and_keeps_the_earlier_index(earlier, tmp_path):
    folder = tmp_path / "docs"
    if earlier:
        assert "3 read" in index(write_folder(folder)).stdout
    write_folder(folder, {f"{n}.txt": f"Locker {n} holds towels. " * 40 for n in range(300)})

    def files_done():
        try:
            (path,) = Path(os.environ["DEMUR_CACHE"]).parent.glob("indexes/*.sqlite")
            return sqlite3.connect(path).execute("SELECT count(*) FROM files").fetchone()[0]
        except (ValueError, sqlite3.Error):
            return 0

    with subprocess.Popen(command("index", folder, "--search", "words")) as build:
        wait_until(lambda: files_done() > earlier)
        build.kill()
    kept = files_done()
    assert kept > earlier
    assert f"{300 + earlier - kept} read, {kept} unchanged" in index(folder).stdout


@pytest.mark.parametrize("in_its_place", [{}, {"refunds.md": b"\0", "a.docx": b"PK"}])
def test_a_folder_with_no_text_does_not_empty_the_index(in_its_place, folder, tmp_path):
    index(folder)
    away = folder.rename(tmp_path / "away")
    folder.mkdir()
    assert "holds no text" in index(write_folder(folder, in_its_place)).stderr
    folder.rename(tmp_path / "hollow")
    away.rename(folder)
    assert "0 read, 3 unchanged, 0 removed" in index(folder).stdout


def test_an_update_that_fails_keeps_the_earlier_passages(folder, monkeypatch):
    index(folder)
    (folder / "refunds.md").write_text("Refunds take nine days. " * 500)
    with monkeypatch.context() as patched, pytest.raises(InputError, match="more than 3 passages"):
        patched.setattr(building, "MAX_PASSAGES", 3)
        scripted(docs=folder)
    write_folder(folder)
    assert "0 read, 3 unchanged, 0 removed" in index(folder).stdout
    with scripted(docs=folder) as gate:
        assert gate.ask(REFUNDS).answer == "Refunds take five days."


def test_an_open_gate_cites_nothing_from_a_folder_that_was_emptied(folder):
    with scripted(docs=folder) as gate:
        for name in HANDBOOK:
            (folder / name).unlink()
        assert gate.ask(REFUNDS).cause == "no_passages"
        write_folder(folder, {"gym.txt": "The gym closes at ten."})
        wait_until(lambda: sources(gate, "Refunds at the gym?") == ["gym.txt"], 10)


def test_gates_share_an_index_while_it_changes(folder):
    def work(n):
        with scripted(docs=folder) as gate:
            (folder / f"{n}.txt").write_text(f"Locker {n} holds towels.")
            return gate.ask(REFUNDS).answer

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(8))) == {"Refunds take five days."}


@pytest.mark.parametrize(
    "question", ['refunds" OR x:y NEAR(a b) *', "refunds AND NOT (", "-refunds^ \0", "RÉFUND"]
)
def test_a_question_is_never_a_query(folder, question):
    with scripted(docs=folder) as gate:
        assert sources(gate, question) == ["refunds.md"]


def test_words_are_found_in_other_scripts_and_in_a_files_name(tmp_path):
    files = {
        "a.txt": "退款需要五天。",
        "b.txt": "游泳池七点开门。",
        "dog-policy.txt": "Not allowed.",
    }
    with scripted(
        docs=write_folder(tmp_path / "docs", files | {"c.txt": "Возврат денег."})
    ) as gate:
        assert sources(gate, "游泳池几点开？")[0] == "b.txt"
        assert sources(gate, "возврат?") == ["c.txt"]
        assert sources(gate, "Are dogs welcome?") == ["dog-policy.txt"]


def test_a_follow_up_is_searched_with_its_turns_and_the_topic_can_change(folder):
    turns = [("user", "Tell me about the Team plan."), ("assistant", "It is for small firms.")]
    with scripted(docs=folder) as gate:
        assert sources(gate, Question("How much is it?", history=turns)) == ["plans/team.txt"]
        assert sources(gate, Question(REFUNDS, history=turns))[0] == "refunds.md"


def test_copies_of_a_text_take_one_place(folder):
    write_folder(folder, {f"copy{n}.md": HANDBOOK["refunds.md"] for n in range(9)})
    with scripted(docs=folder) as gate:
        assert len(sources(gate, "refunds at the pool")) == 2


def test_wrong_folders_and_limits_are_named(folder, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    wrong = {"missing": "not a folder", "docs/pool.txt": "not a folder", "empty": "holds no text"}
    for name, message in wrong.items():
        with pytest.raises(InputError, match=message):
            scripted(docs=tmp_path / name)
    monkeypatch.setattr(building, "MAX_PASSAGES", 2)
    with pytest.raises(InputError, match="more than 2 passages"):
        scripted(docs=folder)
    monkeypatch.setattr("demur.documents.folder.MAX_ENTRIES", 2)
    with pytest.raises(InputError, match="more than 2 files"):
        scripted(docs=folder)
    monkeypatch.setenv("DEMUR_CACHE", str(folder / "cache.sqlite"))
    with pytest.raises(InputError, match="would be written inside"):
        scripted(docs=folder)


def test_a_damaged_index_is_named(folder):
    path = Path(index(folder).stdout.split("The index is ")[1].strip())
    path.write_bytes(b"x" * 5000)
    with pytest.raises(DemurError, match="delete the index"):
        scripted(docs=folder)
