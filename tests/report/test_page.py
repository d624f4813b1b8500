from contextlib import contextmanager
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from demur.core.assessment import Assessment, Stop
from demur.core.plan import Arm
from demur.core.question import Question
from demur.report.write import write_report
from tests.report.made_runs import DIRECT, GATE, TEN, chapters, make_run, questions, spec
from tests.support.browser import tab
from tests.support.quiz import quiz_model, run_demur, write_quiz
from tests.support.server import StandIn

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


@pytest.mark.slow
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


def test_on_a_phone_figures_can_be_read_and_rows_keep_their_names(page):
    for image in page.locator("img").all():
        # Its text is 9 pt or more, which is 12 px at its natural width.
        assert image.evaluate("one => 12 * one.width / one.naturalWidth") >= 9
    for table in page.locator(".scroll").all():
        assert table.evaluate("one => one.scrollHeight - one.clientHeight") == 0
    last = page.locator("#sweep-table tr").last
    last.locator("td").last.scroll_into_view_if_needed()
    assert page.locator(".scroll:has(#sweep-table)").evaluate("one => one.scrollLeft") > 0
    expect(last.locator("td").first).to_be_in_viewport(ratio=0.99)


def test_the_list_shows_a_results_setting_and_finds_it_however_it_is_typed(browser, tmp_path):
    shown = questions(10, "Is box 007 in box {}?")
    asked = Question("Who’s in Zürich?\nAnd why?", passages=("The lake.",), id="Q-1")
    shown[0] = shown[0].model_copy(update={"question": asked})
    write_report(
        [make_run(tmp_path / "run", [(0.897, True), *TEN[1:]], shown=shown)], tmp_path / "out"
    )
    with tab(browser, tmp_path.as_uri()) as page:
        page.goto((tmp_path / "out/report.html").as_uri())
        search, found = page.get_by_label("Search"), page.locator("summary")
        search.fill("007")
        expect(found.first).to_contain_text("007 · far · openai:a · grounded at 0.90")
        for words in ("zurich", "WHO'S", "q-1"):
            search.fill(words)
            expect(found).to_have_count(1)
        assert page.locator(".asked").inner_text() == asked.text
        expect(found).to_contain_text("score 0.897")
        found.click()
        expect(page.get_by_text("The lake.")).to_be_visible()

        page.get_by_label("Condition", exact=True).select_option("direct")
        page.goto((tmp_path / "out/main.svg").as_uri())
        page.go_back()
        expect(search).to_have_value("q-1")
        expect(found).to_have_count(1)
        expect(found).to_contain_text(page.get_by_label("Condition", exact=True).input_value())


@contextmanager
def page_of(browser, folder, runs, **settings):
    write_report(runs, folder / "out")
    with tab(browser, folder.as_uri(), **settings) as page:
        page.goto((folder / "out/report.html").as_uri())
        yield page


def test_long_model_names_leave_room_for_the_figures_on_a_tablet(browser, tmp_path):
    name = (
        "openai:accounts/fireworks/models/Meta_Llama_3_1_405B_Instruct_Turbo_long_context_2026_{}"
    )
    runs = [make_run(tmp_path / str(n), model=name.format(n)) for n in range(2)]
    with page_of(browser, tmp_path, runs, viewport={"width": 768, "height": 1024}) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 768
        for table in page.locator("table").all():
            first = table.locator("td").first.bounding_box()
            assert first["width"] < 768 / 3, table.get_attribute("id")
        for chart in page.locator(".scroll:has(img)").all():
            assert chart.evaluate("one => one.scrollWidth - one.clientWidth") == 0
        figure = page.locator("#models-table td.number").first
        figure.evaluate("one => scrollBy(0, one.getBoundingClientRect().top - 200)")
        expect(figure).to_be_in_viewport(ratio=0.99)


def test_the_papers_grounded_abstains_by_the_threshold_and_not_by_a_veto(browser, tmp_path):
    with StandIn(quiz_model) as server:
        quiz = write_quiz(tmp_path / "quiz.jsonl", 8)
        run_demur("eval", quiz, "--conditions", "paper", "-o", tmp_path / "run", server=server)
    with page_of(browser, tmp_path, [tmp_path / "run"]) as page:
        causes = page.locator("#causes-table tr", has_text="grounded").locator(".meaning")
        expect(causes).to_have_text(["The score was below the threshold"])
        page.select_option("[name=outcome]", "abstained")
        page.locator("summary").first.click()
        expect(page.locator(".more").first).to_contain_text("is below 0.90")


@pytest.mark.parametrize(
    ("arm", "name", "lead"),
    [
        (0, "direct", "10.0% of the questions get a wrong answer under “grounded at 0.90”"),
        (1, "grounded", "40.0% of the questions get a wrong answer with no gate. With the gate"),
        (2, "critical", "40.0% of the questions get a wrong answer with no gate. With the gate"),
    ],
)
def test_the_banners_name_a_condition_that_failed_throughout(browser, tmp_path, arm, name, lead):
    def fail(record):
        record.assessments[arm] = Assessment(stop=Stop(outcome="failed", reason="timed out"))
        record.correct[arm] = None
        return record

    arms = (DIRECT, GATE, Arm(gate=spec("critical"), taus=[0.9]))
    run = make_run(tmp_path / "a", arms=arms, change=fail)
    with page_of(browser, tmp_path, [run]) as page:
        alarm, caution = page.locator("article > .notice").all_inner_texts()
        assert alarm.startswith(f"Incomplete: every question failed under “{name}”. ")
        assert caution.startswith(f"For openai:a, there is no result under “{name}")
        expect(page.locator(".lead")).to_contain_text(lead)
    (both,) = chapters(run, make_run(tmp_path / "b", model="openai:b", arms=arms))
    assert both.cautions == [caution]
