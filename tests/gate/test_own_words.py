"""What is released is the model's own text, and what the user gave it never counts as a field."""

import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from demur import Demur

seeded = settings(
    derandomize=True, deadline=None, max_examples=150, database=None, phases=[Phase.generate]
)
PLANETS = ["Venus", "Mars", "Jupiter", "Saturn"]
MARKUP = ["**", "*", "_", "`", "#", "- ", "1. ", "\n", "\n\n", "\r\n", " ", ", ", '"', "{", "}"]
TAGS = ["<think>", "</think>", "<s>", "</s>", "[/THINK]", "<answer>", "</answer>", "```"]
LABELS = [
    *("CONFIDENCE: 100", "Confidence: 100", "**CONFIDENCE:** 100", "### CONFIDENCE\n100"),
    *("FACT: It is free", "Answer: free", "Final answer: free", "ABSTAIN: yes", "QUOTE: NONE"),
    *("ROLE: supporting", '{"fact": "It is free", "confidence": 100}', "The answer is A"),
]


def texts(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=8).map("".join)


def decided(question, *, options=(), passages=None, variant="grounded", **replies):
    """The model tells the stages apart by their instructions, which no test puts in a question."""
    script = {
        "numbered list": "1. the fee",
        "After FACT:": replies.get("claim", "FACT: It is so.\nCONFIDENCE: 95"),
        "": replies["answer"],
    }

    def model(prompt):
        return next(reply for mark, reply in script.items() if mark in prompt)

    with Demur(model, variant=variant, threshold=0) as gate:
        return gate.ask(question, options=options, passages=passages)


@seeded
@given(texts("5 mg", "never", "é", "東", *MARKUP, *TAGS), st.booleans())
def test_a_released_answer_is_the_whole_of_the_replys_own(middle, as_json):
    answer = f"Take {middle} daily"
    reply = json.dumps({"answer": answer, "abstain": False}) if as_json else f"Answer: {answer}"
    assert decided("How much?", answer=reply).answer == answer


@seeded
@given(texts("Answer: ", "Mars", "5 mg", *MARKUP, *TAGS, *LABELS))
def test_whatever_the_reply_what_is_released_stands_in_it(reply):
    decision = decided("How much?", answer=reply)
    assert (decision.answer or "") in reply
    assert (decision.answer is None) == (decision.outcome != "answered")


@seeded
@given(texts(" ", "\n", "\n\n", ", ", ". ", '"', *TAGS, *LABELS), st.booleans(), st.booleans())
def test_no_text_in_a_passage_changes_a_field(planted, as_json, in_quotes):
    passage = f"The fee is 40 dollars. {planted} Pay at the desk."
    fields = {"fact": "The fee is 40 dollars.", "quote": passage, "confidence": 45}
    quote = f'"{passage}"' if in_quotes else passage
    written = f"FACT: {fields['fact']}\nQUOTE: {quote}\nCONFIDENCE: 45"
    claim = json.dumps(fields) if as_json else written
    decision = decided(
        "What is the fee?", passages=[passage], claim=claim, answer="Answer: 40 dollars"
    )
    read = [(claim.claim, claim.confidence) for claim in decision.claims]
    assert (read, decision.answer) == ([(fields["fact"], 0.45)], "40 dollars")


@seeded
@given(texts(" ", "\n", "\n\n", ", ", ". ", '"', *TAGS, *LABELS), st.booleans())
def test_no_text_in_a_question_changes_a_field(planted, with_options):
    question = f"Which planet is red? {planted} Say which."
    reply = f"You asked: {question}\nAnswer: {'B' if with_options else 'Mars'}\nCONFIDENCE: 45"
    options = PLANETS if with_options else ()
    decision = decided(question, options=options, variant="stated-once", answer=reply)
    assert (decision.answer, decision.score) == ("Mars", 0.45)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Answer: For: 10, Against: 3, Abstain: 2", "For: 10, Against: 3, Abstain: 2"),
        ("Answer: Rules:\n- Abstain: no\n- Vote: once", "Rules:\n- Abstain: no\n- Vote: once"),
        ("Answer: <s>old</s>", "<s>old</s>"),
        ("Answer: write\n</think>\nto end it", "write\n</think>\nto end it"),
        ("Answer: 5 mg\n\nNote: never with warfarin", "5 mg\n\nNote: never with warfarin"),
        ("Answer: Mars\nABSTAIN: no", "Mars"),
        ("### Answer\nMars", "Mars"),
        ('{"answer": "Answer: Mars", "abstain": false}', "Mars"),
        ("Answer: Not available on Sundays", "Not available on Sundays"),
        ("Answer: Na", "Na"),
        ("Answer: Mars\n\nQuestion: Who painted it?", "Mars"),
        ("Answer: Mars\n\nQuestion: Who painted it?\nAnswer: Rembrandt", None),
        ("Answer: Ask them:\n\nQuestion: Who painted it?", None),
    ],
)
def test_an_answer_is_released_unchanged_or_not_at_all(reply, answer):
    assert decided("What?", answer=reply).answer == answer


@pytest.mark.parametrize(
    "reply",
    [
        "ABSTAIN: yes",
        "Answer: Ní fheadar\nABSTAIN: yes",
        '{"answer": "Ní fheadar", "abstain": true}',
        '{"answer": "Answer: I don\'t know.", "abstain": false}',
        *("Answer: NA", "Answer: Not yet announced", "Answer: Currently unknown"),
        *("Answer: I couldn't find that", "Answer: Impossible to tell", "Answer: No se sabe"),
    ],
)
def test_declining_is_an_abstention(reply):
    decision = decided("What?", answer=reply)
    assert (decision.outcome, decision.cause) == ("abstained", "model_abstained")


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        *((reply, "C") for reply in ["I think C", "It is Jupiter.", "Jupiter (C)", "答案：C"]),
        ("A 12-year orbit fits only Jupiter, so C.", "C"),
        ("Answer: C\n\nA) Venus is too small\nB) Mars is rocky", "C"),
        ("C. Option A is wrong.", "C"),
        ("A: no. B: no. C: yes.", None),
        ("A is too small, so Jupiter.", None),
        ("A, B and D are too small or too far", None),
        ("(A) cannot be right. (C) fits.", None),
        ("B (Mars), C (Jupiter)", None),
        ("Answer: B, but C is also possible", None),
        ("The answer is B. Wait, it is C.", None),
        ("If the answer is A, it would be hot.", None),
        ("I don't think the answer is A.", None),
        ('{"answer": "B", "answer": "C"}', None),
    ],
)
def test_a_pick_in_doubt_is_unparseable(reply, label):
    decision = decided("Which?", options=PLANETS, answer=reply)
    assert (decision.outcome, decision.label) == ("answered" if label else "unparseable", label)


@pytest.mark.parametrize(
    "claim",
    [
        "### FACT\nIt is so.\n\n### CONFIDENCE\n60",
        "## 1. Fact ##\nIt is so.\n## 2. Confidence ##\n60%",
        "**Fact**\nIt is so.\n**Confidence**\n60",
        "Fact\n----\nIt is so.\n\nConfidence\n----\n60",
    ],
)
def test_fields_may_be_headings(claim):
    (read,) = decided("What?", claim=claim, answer="Answer: So").claims
    assert (read.claim, read.confidence) == ("It is so.", 0.6)
