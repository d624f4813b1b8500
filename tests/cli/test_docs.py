import re
import runpy
from pathlib import Path

from tests.support.quiz import scripted
from tests.support.server import StandIn

ROOT = Path(__file__).parents[2]


def test_the_command_reference_is_current():
    maker = runpy.run_path(str(ROOT / "docs/make_commands.py"))
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["page"](), "run docs/make_commands.py"


def test_the_python_example_runs(monkeypatch, capsys):
    (example,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.S
    )
    with StandIn(scripted()) as server:
        monkeypatch.setenv("DEMUR_BASE_URL", server.url)
        exec(example, {})
    assert capsys.readouterr().out == "answered Mars mean confidence 0.95 reaches 0.90\n"


def test_links_lead_somewhere():
    broken = [
        (page.name, target)
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
        if not (page.parent / target).exists()
    ]
    assert broken == []
