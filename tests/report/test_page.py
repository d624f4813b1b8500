from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from demur.report.write import write_report
from tests.report.made_runs import TEN, make_run, questions
from tests.support.browser import tab

MARKUP = '</script><!--<script><img src="x" onerror="document.title=1">{{ 7*7 }}'
MODEL = "=$\\frac{$ <b>&\x07日本"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    shown = questions(30, "What is in box {}? " + MARKUP.replace("{", "{{").replace("}", "}}"))
    runs = [
        make_run(folder / str(n), TEN * 3, model=model, shown=shown, guess="<b>a ferret</b>")
        for n, model in enumerate(["openai:a", MODEL])
    ]
    write_report(runs, folder / "out")
    return folder / "out"


@pytest.fixture
def page(browser, report):
    """It fails on any request but that for the page itself."""
    address = (report / "report.html").as_uri()
    with tab(browser, address, viewport={"width": 360, "height": 800}) as page:
        page.goto(address)
        yield page


def test_names_stay_text_in_figures_and_sheets(report):
    for name in ("models.svg", "signals.svg"):
        assert MODEL.replace("\x07", " ") in ElementTree.parse(report / name).getroot().itertext()
    assert f"\n'{MODEL}," in (report / "models.csv").read_text(encoding="utf-8-sig")


def test_the_page_stands_alone_fits_a_phone_and_keeps_text_as_text(page, report):
    expect(page.locator(".asked").first).to_have_text(f"What is in box 1? {MARKUP}")
    expect(page.locator("summary").first).to_contain_text("Answered: <b>a ferret</b>")
    assert page.locator("b, img[src=x]").count() == 0
    drawn = page.locator("img").evaluate_all("images => images.map(one => one.naturalWidth > 0)")
    assert drawn == [True] * 5
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    links = page.locator("a:not([href^='#'])").evaluate_all(
        "all => all.map(a => a.getAttribute('href'))"
    )
    written = {path.name for path in report.glob("[!.]*")}
    assert set(links) == written - {"report.html", "summary.json"}


def test_questions_can_be_searched_and_filtered(page):
    found = page.get_by_role("status")
    expect(found).to_have_text("60 results")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("details")).to_have_count(50)
    # Only the claims say "holds".
    page.get_by_label("Search").fill("HOLDS ferret")
    expect(found).to_have_text("18 results")
    page.select_option("[name=outcome]", "wrong")
    page.select_option("[name=model]", "openai:a")
    expect(found).to_have_text("3 results")
    page.locator("summary").first.click()
    expect(page.locator(".more li").first).to_contain_text("It holds <b>a ferret</b>")
    page.get_by_label("Search").fill("no such words")
    expect(page.locator("details")).to_have_count(0)
