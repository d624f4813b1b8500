import pytest

from tests.support.judging import check

QUESTION, GOOD = "How long do refunds take?", "Refunds take five days."
INVENTED = "Our staff enjoy opera."


@pytest.mark.parametrize(
    ("answer", "released"),
    [
        (f"{GOOD} {INVENTED}", GOOD),
        (f"{INVENTED} {GOOD}", GOOD),
        (f"{GOOD} {INVENTED}\n\nPostage is not refunded.", f"{GOOD}\n\nPostage is not refunded."),
        (f" {GOOD}\n", f" {GOOD}\n"),
    ],
)
def test_the_supported_sentences_are_released(answer, released):
    decision = check(answer, QUESTION, trim=True)
    assert (decision.answer, decision.score) == (released, 1)
    assert [one.supported for one in decision.sentences] == [
        one.text != INVENTED for one in decision.sentences
    ]
    assert all(answer[one.start : one.end] == one.text for one in decision.sentences)


@pytest.mark.parametrize(
    ("question", "answer", "why"),
    [
        (QUESTION, f"{GOOD} Sale goods are excluded.", "a warning"),
        (QUESTION, f"{GOOD} Never send glass.", "a warning"),
        (QUESTION, f"{GOOD} Keep your receipt.", "a warning"),
        (QUESTION, f"1. {GOOD}\n2. {INVENTED}", "a list"),
        ("How do I get refunds?", f"{GOOD} {INVENTED}", "a step"),
        (QUESTION, f"{INVENTED} Refunds take five days too.", "refers to"),
        (QUESTION, "Refunds take nine days. Postage is not refunded.", "may not answer"),
        ("", f"{INVENTED} {GOOD}", "may not answer"),
        (QUESTION, INVENTED, "no sentence"),
        (QUESTION, f"{GOOD} Das gilt nicht für die Ware, die im Angebot ist.", "English"),
    ],
)
def test_in_doubt_nothing_is_released(question, answer, why):
    decision = check(answer, question, trim=True)
    assert (decision.cause, why in decision.notes[0]) == ("low_score", True), decision.notes
