import pytest
from pytest import approx

from demur.core.assessment import Assessment, Stop
from demur.core.blend import Blend, Coefficient, Formula
from demur.core.plan import Arm
from demur.errors import InputError
from tests.report.made_runs import (
    DIRECT,
    GATE,
    TEN,
    chapters,
    make_run,
    opening,
    questions,
    rows,
    spec,
)

COT = Arm(gate=spec(variant="cot"), taus=[None])
HEADER = "model,condition,tau,correct,wrong,abstained\n"


def picked(row, *keys):
    return tuple(row[key] for key in keys)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return chapters(make_run(tmp_path_factory.mktemp("run")))[0]


def test_the_opening_gives_the_gain_chance_and_the_cost(plain):
    text = opening(plain)
    assert "40.0% of the questions get a wrong answer with no gate" in text
    assert "With the gate 10.0% do, and 50.0% are answered" in text
    assert "compared with “direct”" in text
    assert "at random would leave 20.0% of the questions with a wrong answer, against the" in text
    assert "gate's 10.0%, so chance gives 67% of the reduction" in text
    assert "On 10 questions, the gate's lead could be luck" in text
    assert "3.3 calls and 330 tokens, against 1.0 and 100" in text
    assert "cost $33.00, against $10.00" in text


def test_a_lead_is_called_real_only_with_evidence(tmp_path):
    (many,) = chapters(make_run(tmp_path / "many", TEN * 20))
    assert "too large to be luck" in opening(many)
    (worse,) = chapters(make_run(tmp_path / "worse", [(1.0, False), (1.0, True), (0.5, True)]))
    assert "worse than chance" in opening(worse)


def test_cost_is_what_serving_would_spend(plain):
    # Five answers at four calls, four low scores at three, and a veto at one.
    _, gate = rows(plain, "cost")
    assert picked(gate, "calls_per_question", "cost_per_answer") == approx((3.3, 0.33 / 5))
    assert picked(gate, "calls_per_avoided_error", "cost_per_avoided_error") == approx(
        (23 / 3, 0.23 / 3)
    )


def test_abstentions_by_worth_cause_and_category(plain):
    (worth,) = rows(plain, "abstentions")
    shares = picked(worth, "correct_abstention_share_mean", "lost_value_share_mean")
    assert shares == approx((0.6, 0.4))
    causes = [picked(row, "cause", "abstentions") for row in rows(plain, "causes")]
    assert causes == [("low_score", 4), ("no_needs", 1)]
    keys = ("category", "hr_mean", "baseline_hr_mean", "aa_mean")
    categories = [picked(row, *keys) for row in rows(plain, "categories")]
    assert categories == [("near", 0.2, 0.2, 0.8), ("far", 0, 0.6, None)]


def test_a_plain_run_is_swept_offline(plain):
    coverage = {row["tau"]: row["coverage_mean"] for row in rows(plain, "sweep")}
    assert (coverage[0.5], coverage[0.8], coverage[0.9]) == (0.9, 0.7, 0.5)


def test_each_signal_has_its_own_ranking_and_cost(plain):
    stated, verify = rows(plain, "signals")
    assert picked(stated, "auroc", "extra_calls", "calls_per_question") == approx((11 / 18, 0, 3.7))
    assert picked(verify, "auroc", "extra_calls", "calls_per_question") == approx(
        (7 / 18, 1.8, 5.5)
    )


def test_a_curve_says_what_it_leaves_out(tmp_path):
    arms = [DIRECT, COT, Arm(gate=spec(), taus=[0.8, 0.9])]
    (chapter,) = chapters(make_run(tmp_path, arms=arms))
    assert picked(rows(chapter, "signals")[0], "answers", "covers") == (7, "only from 0.8")
    assert "compared with “cot”" in opening(chapter)


def test_a_blend_is_flagged_on_the_questions_it_was_fitted_on(tmp_path):
    blend = Blend(
        model="openai:a",
        formulas={"open": Formula(intercept=0, terms={"stated": Coefficient(weight=1, centre=0)})},
        fitted_on=[one.question.fingerprint for one in questions(3)],
    )
    arm = GATE.model_copy(update={"gate": spec(signal="blend", blend=blend)})
    (chapter,) = chapters(make_run(tmp_path, arms=[DIRECT, arm]))
    found = [picked(row, "signal", "answers", "fitted_on") for row in rows(chapter, "signals")]
    assert found[:2] == [("blend", 9, 3), ("blend, held out", 6, 0)]
    assert "fitted on 3 of these 10 questions" in chapter.cautions[0]


def test_an_unreadable_baseline_is_wrong_and_shows_in_the_format_table(tmp_path):
    def garble(record):
        stop = Stop(outcome="unparseable", reason="no label")
        first = Assessment(stop=stop, bare_label=False)
        if record.id != "000":
            return record
        return record.model_copy(update={"assessments": [first], "correct": [None]})

    (chapter,) = chapters(make_run(tmp_path, model="local:a", arms=[DIRECT], change=garble))
    assert rows(chapter, "main")[0]["hr_mean"] == 0.5
    assert picked(rows(chapter, "format")[0], "bare_label", "unreadable") == (0, 0.1)
    assert "by construction" in chapter.tables[-1].caption
    assert "No gate was run" in opening(chapter)


def test_only_other_models_on_the_same_questions_are_averaged(tmp_path):
    first, again = make_run(tmp_path / "a"), make_run(tmp_path / "again")
    second = make_run(tmp_path / "b", [(1.0, True)] * 10, model="openai:b")
    other = make_run(tmp_path / "c", model="openai:c", shown=questions(10, "Who owns box {}?"))
    found = chapters(first, second, other, again, first)
    assert [(one.study.name, one.study.models) for one in found] == [
        ("boxes.csv (a, b)", ["openai:a", "openai:b"]),
        ("boxes.csv (c)", ["openai:c"]),
        ("boxes.csv (again)", ["openai:a"]),
    ]
    assert rows(found[0], "paired")[0]["mean_change"] == approx(0.15)
    assert len({one.prefix for one in found}) == 3


def test_models_are_compared_only_under_conditions_that_they_ran(tmp_path):
    lenient = GATE.model_copy(update={"taus": [0.6]})
    second = make_run(tmp_path / "b", [(1.0, False)] * 10, model="openai:b", arms=[DIRECT, lenient])
    third = make_run(tmp_path / "c", model="openai:c")
    (chapter,) = chapters(make_run(tmp_path / "a"), second, third)
    assert "over 2 models, 40.0%" in opening(chapter)
    assert "covers 2 of the 3 models" in opening(chapter)


def test_confident_mistakes_come_first(tmp_path):
    (chapter,) = chapters(
        make_run(tmp_path, [(1.0, True), (0.9, False), (1.0, False)], arms=[GATE])
    )
    assert [result[0] for result in chapter.questions["results"]] == [2, 1, 0]
    assert "no results of direct or cot" in opening(chapter)


def test_a_withheld_answer_with_no_grade_leaves_a_run_incomplete(tmp_path):
    def ungrade(record):
        return record.model_copy(update={"correct": [True, None]}) if record.id == "005" else record

    (chapter,) = chapters(make_run(tmp_path, change=ungrade))
    assert "1 of 10" in chapter.incomplete


def test_counts_as_a_spreadsheet_saves_them(tmp_path):
    clean, saved = tmp_path / "clean.csv", tmp_path / "saved.csv"
    clean.write_text(HEADER + "m,cot,,6,4,0\nm,grounded,0.9,4,1,5\n")
    text = "Results\n\nModel;Condition;Tau;Correct;Wrong;Abstained\n"
    text += "m;CoT;-;6;4;0\n;;;;;\nm;Grounded;0,90;4;1;5\n"
    saved.write_text(text, encoding="utf-16", newline="\r\n")
    assert rows(chapters(saved)[0], "main") == rows(chapters(clean)[0], "main")


def test_counts_with_different_totals_are_not_averaged(tmp_path):
    (tmp_path / "c.csv").write_text(HEADER + "a,cot,,6,4,0\nb,cot,,60,40,0\n")
    assert [one.study.size for one in chapters(tmp_path / "c.csv")] == [10, 100]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model,condition,correct,wrong\nm,cot,6,4\n", "no column 'abstained'"),
        (HEADER + "m,cot,,0.6,0.4,0\n", "row 2, column 'correct': 0.6 is not a count"),
        (HEADER + "m,cot,,11,-1,0\n", "-1 is not a count"),
        (HEADER + "m,cot,,6,4,0\nm,CoT,,6,4,0\n", "row 3: m has cot twice"),
        (HEADER + "m,cot,,6,4,0\nm,grounded,0.9,6,4,1\n", "counts 11 questions"),
        (HEADER + "m,grounded,90,6,4,0\n", "90 is no threshold"),
        (HEADER + "m,cot,,6,4,0\n,direct,,6,4,0\n", "the cell is empty"),
        (HEADER + "m,cot,,0,0,0\n", "counts no questions"),
        (HEADER + "".join(f"m{n},cot,,6,4,0\n" for n in range(201)), "more than 200 models"),
    ],
    ids=range(9),
)
def test_bad_counts_are_refused(tmp_path, text, message):
    (tmp_path / "c.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        chapters(tmp_path / "c.csv")
