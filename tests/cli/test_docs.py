import re
import runpy
from pathlib import Path

from tests.support.quiz import scripted
from tests.support.server import StandIn

ROOT = Path(__file__).parents[2]


def test_the_command_reference_is_current():
    maker = runpy.run_path(str(ROOT / "docs/make_commands.py"))
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["page"](), "run docs/make_commands.py"


def example_in(page):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
    return example


def test_the_guarantees_example_runs():
    names = {}
    exec(example_in("docs/guarantee.md"), names)
    assert names["policy"].threshold == 0.9


def test_the_python_example_runs(monkeypatch, capsys):
    with StandIn(scripted()) as server:
        monkeypatch.setenv("DEMUR_BASE_URL", server.url)
        exec(example_in("docs/python.md"), {})
    assert capsys.readouterr().out == "answered Mars mean confidence 0.95 reaches 0.90\n"


def test_links_lead_somewhere():
    broken = [
        (page.name, target)
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
        if not (page.parent / target).exists()
    ]
    assert broken == []
