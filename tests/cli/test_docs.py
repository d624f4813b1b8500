import re
import runpy
from pathlib import Path

import pytest

from demur import Named
from tests.support.citing import is_on_relevance, librarian, write_folder
from tests.support.quiz import quiz_model, quiz_rows, scripted
from tests.support.server import StandIn

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]


def test_the_command_reference_is_current():
    maker = runpy.run_path(str(ROOT / "docs/make_commands.py"))
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["page"](), "run docs/make_commands.py"


def example_in(page, holding=""):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
    return next(example for example in examples if holding in example)


def test_the_guarantees_example_runs():
    names = {}
    exec(example_in("docs/reference/guarantee.md"), names)
    assert names["policy"].threshold == 0.9


def test_the_python_example_runs(monkeypatch, capsys):
    with StandIn(scripted()) as server:
        monkeypatch.setenv("DEMUR_BASE_URL", server.url)
        exec(example_in("docs/reference/python.md"), {})
    assert capsys.readouterr().out == "answered Mars mean confidence 0.95 reaches 0.90\n"


def test_the_checks_example_runs(capsys):
    exec(example_in("docs/guides/check.md"), {})
    assert capsys.readouterr().out == "answered terms.pdf\n"


def test_the_folders_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(write_folder(tmp_path, {"handbook/a.md": "To get a refund, write to us."}))
    relevant = '{"relevance": 90}'
    with StandIn(lambda text, _: relevant if is_on_relevance(text) else librarian(text)) as server:
        monkeypatch.setenv("DEMUR_MODEL", "openai:m")
        monkeypatch.setenv("DEMUR_BASE_URL", server.url)
        exec(example_in("docs/guides/documents.md"), {})
    assert capsys.readouterr().out == "To get a refund, write to us.\n"


@pytest.mark.slow
def test_the_own_signal_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{row['question']},{row['gold']}\n" for row in quiz_rows(300))
    (tmp_path / "labelled.csv").write_text(f"question,gold\n{rows}")
    model = Named("quiz", lambda prompt: quiz_model(prompt, {"model": "quiz"}).text)
    names = {"model": model, "PRODUCT_NAMES": {str(1000 + n) for n in range(300)}}
    exec(example_in("docs/guides/extending.md", "in_catalogue"), names)
    assert names["evaluation"].auroc["in_catalogue"] == 1


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.S | re.M)


def anchors_in(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_in(page):
    """The file and the anchor of each link within the project."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        yield ((page.parent / path).resolve() if path else page), anchor


def test_links_lead_somewhere():
    broken = [
        f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links_in(page)
        if not target.exists() or (anchor and anchor not in anchors_in(target))
    ]
    assert broken == []


def test_every_page_is_in_an_index_and_every_picture_is_shown():
    indexed = {to for page in PAGES if page.name == "README.md" for to, _ in links_in(page)}
    linked = {to for page in PAGES for to, _ in links_in(page)}
    assert set(PAGES) - indexed == {ROOT / "README.md"}
    assert set(ROOT.glob("docs/images/*")) <= linked
