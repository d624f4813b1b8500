"""Splitting an answer, and choosing what needs a check, through `Demur.check`."""

# ruff: noqa: E501

import random
import re

import pytest

from demur import Demur, InputError, Passage
from tests.support.judging import TERMS, check, judge, trusting

GOOD = "Refunds take five days."


@pytest.mark.parametrize(
    ("answer", "sentences"),
    [
        ("It costs $5.50. Ask Dr. Berg.", ["It costs $5.50.", "Ask Dr. Berg."]),
        ("It rains [1]. It snows.[2] It hails. [3][4]", ["It rains [1].", "It snows.[2]", "It hails. [3][4]"]),
        ("# Fees\n1. Mix it. Then wait.\n  - Serve", ["Fees", "Mix it.", "Then wait.", "Serve"]),
        ("Do this: 1. Mix it. 2. Bake at 3. Eat.", ["Do this:", "Mix it.", "Bake at 3.", "Eat."]),
        ("| A | B |\n|---|---|\n| 1 | 2 |", ["| A | B |", "| 1 | 2 |"]),
        ("Run it.\n```py\nx = 1. \n\ny\n```\nSee `a. B` now.", ["Run it.", "```py\nx = 1. \n\ny\n```", "See `a. B` now."]),
        ("退款需要五天。邮费不退！", ["退款需要五天。", "邮费不退！"]),
        ("返金は五日です。送料は戻りません。", ["返金は五日です。", "送料は戻りません。"]),
        ("😀 **It is bold.** It was sent by\r\nthe bank.", ["😀 **It is bold.**", "It was sent by\r\nthe bank."]),
    ],
)  # fmt: skip
def test_sentences_have_their_offsets(answer, sentences):
    found = check(answer).sentences
    assert (
        [one.text for one in found] == [answer[one.start : one.end] for one in found] == sentences
    )


def test_no_word_falls_outside_the_sentences_and_a_citation_is_its_passages_text():
    chance = random.Random(14)
    marks = [" ", " ", ". ", "\n", "\n\n", "\n- ", "\n# ", " | ", "\t", "**", "`", "\n```\n", "。"]
    marks += ["? ", ": ", ":\n", "\r\n", "\n> ", " [1] ", '"', "\n|---|---|\n", "\u2028", "-\n"]
    marks += [
        "\n```",
        "\n[a]: ",
        "\n    ",
        "<!--",
        "\n<div>\n",
        "\n===\n",
        "\n1. ",
        "\r",
        "> " * 30,
    ]
    with Demur(verifier=trusting, cache=False) as gate:
        for _ in range(300):
            words = chance.choices(["Alpha", "beta", "gamma", "Delta"], k=chance.randint(1, 14))
            text = "".join(chance.choice(marks) + word for word in words)
            decision = gate.check("", text, [text])
            ends = [
                0,
                *(at for one in decision.sentences for at in (one.start, one.end)),
                len(text),
            ]
            assert ends == sorted(ends), text
            outside = "".join(text[a:b] for a, b in zip(ends[::2], ends[1::2], strict=True))
            assert not re.search("[a-z]", outside), text
            assert decision.answer in (None, text)
            for cited in (one for sentence in decision.sentences for one in sentence.citations):
                assert text[cited.start : cited.end] == cited.text


@pytest.mark.parametrize(
    ("question", "answer", "cause"),
    [
        ("How long?", "I don't know.", "model_abstained"),
        ("", "Hello! I don't know. Let me know if you need anything else.", "model_abstained"),
        ("", "Thank you!", "nothing_to_check"),
        ("How long?", "…", "nothing_to_check"),
        ("How long?", "", "nothing_to_check"),
    ],
)
def test_a_bare_refusal_or_an_empty_answer_is_never_released(question, answer, cause):
    decision = check(answer, question, verifier=trusting, threshold=0)
    assert (decision.outcome, decision.cause) == ("abstained", cause)


@pytest.mark.parametrize("answer", ["Hello!", "I cannot find it. Could you give me its number?"])
def test_a_turn_of_small_talk_needs_no_sources(answer):
    assert check(answer, "Where is my order?", passages=[]).answer == answer


def test_no_passages_support_nothing():
    assert check(GOOD, passages=[], verifier=trusting, threshold=0).cause == "no_passages"


def test_the_weakest_sentence_decides_and_citations_name_their_place():
    terms = Passage(f"Welcome.\n{TERMS}", source="terms.pdf", page=3)
    decision = check(f"{GOOD} Wrapping costs nothing.", passages=["Other text.", terms])
    first, second = decision.sentences
    assert (decision.cause, decision.answer, decision.score) == ("low_score", None, second.score)
    assert (first.supported, second.supported, second.citations) == (True, False, [])
    place = {"source": "terms.pdf", "page": 3, "url": None, "passage": 1, "start": 9, "end": 32}
    assert [one.model_dump() for one in first.citations] == [place | {"text": GOOD}]


@pytest.mark.parametrize("leaning", ["It used steam to raise water.", "This was used in mines."])
def test_a_fact_is_cited_in_its_own_sentence_and_not_only_in_the_one_that_refers_to_it(leaning):
    fact = "The first steam device was a water pump by Savery."
    claim = "The first steam device used was a water pump by Savery."
    (sentence,) = check(claim, passages=[f"{fact} {leaning}"], verifier=trusting).sentences
    assert sentence.citations[0].text == fact


def test_a_long_source_is_searched_to_its_end():
    filler = "".join(f"Shelf {n} of the depot has blue crates. " for n in range(5000))
    (sentence,) = check(GOOD, passages=[filler + GOOD]).sentences
    assert (sentence.supported, sentence.citations[0].start) == (True, len(filler))


def test_what_cannot_be_checked_is_refused_clearly():
    with Demur(verifier=judge) as gate:
        with pytest.raises(InputError, match="longer than 50,000"):
            gate.check("", "word " * 10_001, [TERMS])
        with pytest.raises(InputError, match=r"as \(question, answer, passages\)"):
            gate.check_many([GOOD])
    with Demur(verifier=judge, variant="check") as gate, pytest.raises(InputError, match="none"):
        gate.ask("How long do refunds take?")
