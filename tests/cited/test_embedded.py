"""The default search, verifier, ranker and reader, with real weights and a scripted writer."""

from pathlib import Path

import pytest

from demur import Demur, Question
from tests.support.citing import librarian

pytestmark = pytest.mark.slow

pytest.importorskip("torch")

LIBRARY = Path(__file__).parents[2] / "examples/library"
CARD = "How much does a lost card cost?"
MEMORIAL = "Who designed the memorial to World War I?"
SONGS = "Who wrote the songs of My Fair Lady?"
GAMES = "Which games are available for the IBM i machine?"
script = {}


def writer(prompt):
    script["prompts"].append(prompt)
    return librarian(prompt, says=script["says"])


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEMUR_CACHE", str(tmp_path_factory.mktemp("cache") / "replies.sqlite"))
        usual = {"verifier": "embedded", "cache": False}
        with Demur(writer, docs=LIBRARY, **usual) as full, Demur(writer, **usual) as short:

            def ask(question, says, passages=None):
                script.update(says=says, prompts=[])
                return (short if passages else full).ask(question, passages=passages)

            yield ask


@pytest.fixture(scope="module")
def quoting():
    """Asks for a full answer, which the writer copies from the only passage."""
    with Demur(writer, verifier="embedded", style="full", cache=False) as gate:

        def ask(question, says):
            script.update(says=says, prompts=[])
            return gate.ask(question, passages=[says])

        yield ask


def test_a_passage_is_found_by_its_meaning_alone(ask):
    assert ask("Penalty when overdue?", "x").passages[0].source == "members/borrowing.md"


@pytest.mark.parametrize(
    ("question", "says", "cause"),
    [
        (CARD, "A lost card is replaced for 3 euros.", None),
        ("How many seats has the Birch room?", "The Birch room has 14 seats.", None),
        (CARD, "A lost card is replaced for 5 euros.", "low_score"),
        (CARD, "Bring a photo ID and proof of your address to the front desk.", "not_an_answer"),
        ("How do I renew a loan?", "The library is closed on Sundays.", "not_an_answer"),
    ],
)
def test_a_full_answer_that_stays_unsupported_or_beside_the_point_is_withheld(
    ask, question, says, cause
):
    decision = ask(question, says)
    assert (decision.answer, decision.cause) == (None if cause else says, cause)
    assert len(script["prompts"]) == 1 + (cause == "low_score")


def test_a_fact_that_the_passages_lack_is_not_answered_with_a_quotation(ask):
    assert ask("Who founded the library's reading club?", "Ada Lind did.").answer is None


def test_a_question_on_another_topic_costs_no_call_to_the_model(ask):
    decision = ask("What is the boiling point of mercury?", "357 degrees.")
    assert (decision.cause, decision.sentences, script["prompts"]) == ("nothing_relevant", [], [])
    assert decision.reason.startswith("nothing relevant was found")
    assert decision.passages


def test_a_follow_up_is_judged_with_its_turn(ask):
    asked = Question("How often can I do that?", history=[("user", "How do I renew a loan?")])
    assert ask(asked, "A loan can be renewed twice.").outcome == "answered"


def test_a_short_answer_must_be_the_one_that_the_reader_finds(ask):
    passages = ["The museum was founded by Ada Lind. Its roof was designed by Tom Berg."]
    assert ask("Who founded the museum?", "Ada Lind", passages).answer == "Ada Lind"
    assert ask("Who founded the museum?", "Tom Berg", passages).outcome == "abstained"
    assert ask("Who closed the museum?", "Ada Lind", passages).outcome == "abstained"


@pytest.mark.parametrize(
    ("question", "explanation"),
    [
        (
            "What is the difference between a branch card and a city card?",
            "A branch card works at one desk and allows five books. A city card works everywhere, "
            "allows twenty books, and includes films, games, and online newspapers.",
        ),
        (
            "What are the rules for using the study rooms?",
            "Study rooms are booked at the desk, for two hours at most. Food, music, and phone "
            "calls are forbidden, and groups must leave the whiteboard clean.",
        ),
        (
            "Why does the catalogue sometimes show a returned book as missing?",
            "The catalogue is updated once each night. A book that came back today still counts "
            "as missing until then.",
        ),
    ],
)
def test_an_explanation_needs_no_short_fact_in_it(quoting, question, explanation):
    assert quoting(question, explanation).answer == explanation


@pytest.mark.parametrize(
    ("question", "says", "cause"),
    [
        (MEMORIAL, "The memorial to World War I stands in the town square.", "not_an_answer"),
        (SONGS, "The songs of My Fair Lady were recorded in 1956.", "not_an_answer"),
        (SONGS, "Frederick Loewe wrote the songs of My Fair Lady.", None),
        (GAMES, "The IBM i machine is available in three sizes.", "not_an_answer"),
    ],
)
def test_a_pronoun_in_a_name_makes_no_question_one_for_advice(quoting, question, says, cause):
    decision = quoting(question, says)
    assert (decision.answer, decision.cause) == (None if cause else says, cause)


def test_a_passage_is_not_cited_for_a_stray_word(ask):
    passages = ["The trial gives sitagliptin at 100 mg a day.", "Another dose is used in cooking."]
    decision = ask(
        "What does the trial give?",
        "The trial gives sitagliptin at a dose of 100 mg a day.",
        passages,
    )
    assert [one.passage for one in decision.sentences[0].citations] == [0]


def test_another_language_is_declined_with_that_cause(ask):
    passages = ["Die Erstattung dauert fünf Tage und ist für die Kunden kostenlos."]
    decision = ask("Wie lange dauert die Erstattung?", None, passages)
    assert (decision.cause, script["prompts"]) == ("other_language", [])
