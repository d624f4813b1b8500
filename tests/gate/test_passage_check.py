"""The rules that compare a claim and an answer with the passages, through `Demur.ask`."""

import random

import pytest

from demur import Demur
from tests.support.quiz import stage_of

PLANS = "| Plan | Monthly price | Seats |\n|---|---|---|\n| Basic | $12 | 3 |\n| Team | $40 | 10 |"


def ask(passage, fact, answer, question="What does it say?", quote=None):
    replies = {
        "needs": "1. What the passage says",
        "claim": f'FACT: {fact}\nQUOTE: "{" ".join((quote or passage).split())}"\nCONFIDENCE: 98',
        "answer": f"Answer: {answer}",
    }
    with Demur(lambda prompt: replies[stage_of(prompt)], variant="grounded", cache=False) as gate:
        return gate.ask(question, passages=[passage])


def outcomes(sentence, source, said):
    """With `said` in the claim and the answer, and then in the answer alone."""
    passage = sentence.format(source)
    decisions = ask(passage, sentence.format(said), said), ask(passage, passage, said)
    return {decision.outcome for decision in decisions}


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("$6.3 million", "$6.3 billion"),
        ("$6.3 million", "$6.3"),
        ("$6.3m", "$6.3bn"),
        ("6,3 Millionen Euro", "6,3 Milliarden Euro"),
        ("630万元", "630亿元"),
        ("-18 °C", "18 °C"),
        ("−18 °C", "18 °C"),
        ("minus 18 degrees", "18 degrees"),
        ("18 degrees below zero", "18 degrees"),
        ("-$40", "$40"),
        ("18 °C", "18 °F"),
        ("2,5 Prozent", "25 Prozent"),
        ("2.500 Euro", "2.5 Euro"),
        ("14 days", "14 weeks"),
        ("14 business days", "14 business weeks"),
        ("14 Tage", "14 Wochen"),
        ("14天", "14周"),
        ("五天", "三天"),
        ("six books", "nine books"),
        ("six books", "one book"),
        ("€40", "$40"),
        ("40 euros", "40 dollars"),
        ("CHF 40", "USD 40"),
        ("A$40", "C$40"),
        ("₹40", "$40"),
        ("500 mg", "500 g"),
        ("500 mg", "500 mcg"),
        ("5 mg/kg", "5 mg"),
        ("16 GB", "16 MB"),
        ("2 tsp", "2 tbsp"),
        ("$40 a month", "$40 a year"),
        ("3 times a day", "3 times a week"),
        ("5%", "$5"),
        ("9 am", "9 pm"),
        ("9:30", "9:45"),
        ("version 2.1.4", "version 2.1.5"),
        ("25 March 2024", "25 May 2024"),
        ("6 to 9 minutes", "6 hours"),
    ],
)
def test_a_changed_quantity_is_withheld(source, said):
    assert outcomes("The stated limit is {} in all cases.", source, said) == {"abstained"}


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("$1,450.00", "$1450"),
        ("1.450,00 €", "€1450"),
        ("1\u202f450 euros", "EUR 1450"),
        ("$6.3 million", "$6,300,000"),
        ("$6.3m", "6.3 million dollars"),
        ("£40", "40 pounds"),
        ("six books", "6 books"),
        ("14 days", "two weeks"),
        ("14 days", "14"),
        ("14 business days", "14 days"),
        ("0.5 g", "500 mg"),
        ("2,5 Prozent", "2.5%"),
        ("-18 °C", "minus 18 degrees Celsius"),
        ("16 GB", "16 gigabytes"),
        ("25/03/2024", "March 25, 2024"),
        ("25 March 2024", "2024"),
        ("6-9 minutes", "6 to 9 minutes"),
        ("$40 a month", "$40"),
        ("三十天", "30天"),
    ],
)
def test_the_same_quantity_in_another_form_is_released(source, said):
    assert outcomes("The stated limit is {} in all cases.", source, said) == {"answered"}


def test_any_other_value_or_unit_is_withheld():
    chance = random.Random(13)
    units = ["mg", "kg", "days", "weeks", "euros", "dollars", "%", "°C", "GB", "km"]
    for _ in range(40):
        value, other = chance.sample([2, 2.5, 25, 250, -25, 0.25, 1250], 2)
        unit, its = chance.sample(units, 2)
        said = chance.choice([f"{other} {unit}", f"{value} {its}"])
        assert outcomes("The limit is {}.", f"{value} {unit}", said) == {"abstained"}, said


@pytest.mark.parametrize(
    ("sentence", "source", "said"),
    [
        ("The night shift is led by {}.", "Tomas Berg", "Henrik Berg"),
        ("The night shift is led by {}.", "Tomas Berg", "Tomas Lind"),
        ("The night shift is led by {}.", "Tomas Berg", "henrik berg"),
        ("{} leads the night shift.", "Tomas Berg", "Henrik Berg"),
        ("{} leads the night shift.", "Tomas", "Henrik"),
        ("本馆由{}于1987年创办。", "李文华", "王文华"),
        ("夜勤の責任者は{}です。", "山田太郎", "山田次郎"),
        ("Ночную смену ведёт {}.", "Иван Петров", "Олег Петров"),
        ("रात की पाली के प्रमुख {} हैं।", "राम शर्मा", "श्याम शर्मा"),
    ],
)
def test_a_changed_name_is_withheld(sentence, source, said):
    assert outcomes(sentence, source, said) == {"abstained"}
    assert outcomes(sentence, source, source) == {"answered"}


@pytest.mark.parametrize("name", ["Henrik Berg", "Henrik Lind"])
def test_a_name_from_another_sentence_is_withheld(name):
    quote = "The night shift is led by Tomas Berg."
    passage = f"{quote} The day shift is led by Henrik Lind."
    decision = ask(passage, f"{name} leads the night shift.", name, quote=quote)
    assert (decision.outcome, decision.claims[0].supported) == ("abstained", False)


@pytest.mark.parametrize("said", ["Berg", "T. Berg", "Mr Berg"])
def test_a_shortened_name_is_released(said):
    assert outcomes("The night shift is led by {}.", "Tomas Berg", said) == {"answered"}


def test_a_quote_may_say_she_for_a_name():
    quote = "She met Charles Babbage in 1833."
    decision = ask(
        f"The author was Ada Lovelace. {quote}", "In 1833 Lovelace met him.", "1833", quote=quote
    )
    assert decision.answer == "1833"


@pytest.mark.parametrize(
    ("passage", "fact"),
    [
        ("Postage is not refunded.", "Postage is refunded."),
        ("Postage is refunded.", "Postage isn't refunded."),
    ],
)
def test_a_changed_negation_is_withheld(passage, fact):
    assert ask(passage, fact, "Yes", "Is postage refunded?").outcome == "abstained"


def test_the_questions_number_does_not_excuse_a_claim_that_the_quote_denies():
    passage, question = "Claims are filed within 14 days.", "Are claims filed within 30 days?"
    assert ask(passage, "Claims are filed within 30 days.", "Yes", question).outcome == "abstained"


@pytest.mark.parametrize("broken", ["inspec-\ntion", "inspec-\r\n  tion", "inspec\u00adtion"])
@pytest.mark.parametrize("quoted", ["inspection", "inspec- tion"])
def test_a_word_broken_across_lines_is_whole(broken, quoted):
    sentence = "Refunds follow an {} of the goods."
    fact = sentence.format("inspection")
    decision = ask(sentence.format(broken), fact, "An inspection", quote=sentence.format(quoted))
    assert decision.answer == "An inspection"


@pytest.mark.parametrize(
    ("fact", "quote", "answer", "outcome"),
    [
        ("The Team plan costs $40 a month.", "| Team | $40 | 10 |", "$40", "answered"),
        ("The Team plan has a monthly price of $40.", "Team $40", "40 dollars", "answered"),
        ("The Team plan has a monthly price of $40.", PLANS, "$40", "answered"),
        ("The Team plan has a monthly price of $40.", PLANS, "$12", "abstained"),
        ("The Team plan has a monthly price of $12.", "| Basic | $12 | 3 |", "$12", "abstained"),
        ("The Team plan has a monthly price of 10.", "| Team | $40 | 10 |", "10", "abstained"),
    ],
)
@pytest.mark.parametrize("table", [PLANS, PLANS.replace("|---|---|---|\n", "").replace("|", "\t")])
def test_a_cell_belongs_to_its_row_and_column(table, fact, quote, answer, outcome):
    question = "What is the monthly price of the Team plan?"
    assert ask(table, fact, answer, question, quote).outcome == outcome


@pytest.mark.parametrize(("said", "outcome"), [("con bò", "answered"), ("con bọ", "abstained")])
def test_an_accent_can_make_another_word(said, outcome):
    passage = "Nhà ông Ba nuôi một con bò."
    assert ask(passage, passage, said, "Ông Ba nuôi gì?").outcome == outcome
