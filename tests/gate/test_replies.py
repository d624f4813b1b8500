import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.steps.replies.answers import read_answer
from demur.steps.replies.choices import read_choice
from demur.steps.replies.claims import read_claim
from demur.steps.replies.needs import read_needs, read_needs_with_roles
from demur.steps.replies.text import Unreadable
from demur.steps.replies.verdicts import read_certain, read_consistent, read_yes

SHARED = Path(__file__).parents[3] / "shared"
REPLIES = Path(__file__).parents[1] / "fixtures/replies.jsonl"
TEN = [f"option {n}" for n in range(10)]
UNREADABLE = "unreadable"
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def reading(parser, *arguments, **keywords):
    try:
        return parser(*arguments, **keywords)
    except Unreadable:
        return UNREADABLE


def shared_reading(case):
    reply, stage = case["reply"], case["stage"]
    if stage == "claim":
        rated = read_claim(reply)
        return {"claim": rated.claim, "confidence": rated.confidence}
    if stage == "needs":
        return {"needs": [need.text for need in read_needs(reply)]}
    if stage == "needs-with-roles":
        needs = read_needs_with_roles(reply)
        return {"needs": [need.text for need in needs], "roles": [need.role for need in needs]}
    if stage == "choice":
        return {"labels": "A-J", "choice": read_choice(reply, TEN) or "ABSTAIN"}
    if stage == "open-answer":
        answer = read_answer(reply)
        return {"answer": answer} if answer else {"abstains": True}
    if stage == "check":
        return {"consistent": read_consistent(reply)}
    return {"certain": read_certain(reply)}


def test_every_listed_kind_of_reply():
    cases = [json.loads(line) for line in REPLIES.read_text("utf-8").splitlines()]
    expected = [
        UNREADABLE
        if "unreadable" in case
        else {k: case[k] for k in case.keys() - {"stage", "reply"}}
        for case in cases
    ]
    wrong = [
        (c["reply"], got)
        for c, e in zip(cases, expected, strict=True)
        if (got := reading(shared_reading, c)) != e
    ]
    assert len(cases) > 60
    assert wrong == []


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")
@pytest.mark.parametrize("model", ["Mistral-7B-Instruct-v0.2", "gemini-1.5-pro-002"])
def test_real_choices_are_read_as_the_benchmark_read_them(model):
    lines = (SHARED / "data/raw-choices" / f"{model}.jsonl").read_text().splitlines()
    rows = [row for row in map(json.loads, lines) if row["stratum"] == "random"]
    pairs = [
        (reading(read_choice, row["raw"], row["options"]), row["upstream_pred"]) for row in rows
    ]
    read = [(ours, theirs) for ours, theirs in pairs if ours != UNREADABLE and theirs]
    assert len(read) > 0.7 * len(rows)
    assert sum(ours == theirs for ours, theirs in read) > 0.97 * len(read)


@pytest.mark.parametrize(
    ("written", "confidence"),
    [
        ("95 (very sure)", "0.95"),
        ("95/100", "0.95"),
        ("8 out of 10", "0.8"),
        ("9 on a scale of 1 to 10", "0.9"),
        ("~70%", "0.7"),
        ("about 70 percent.", "0.7"),
        ("1.0", "1"),
        ("0,8", "0.8"),
        (".25", "0.25"),
        ("0.5%", "0.005"),
        ("99.5", "0.995"),
        ("0.7–0.9", "0.7"),
        ("[85]", "0.85"),
        *((text, None) for text in ["high", "not 100", "<50", "less than 90", "1e2", "90 or 20"]),
        *((text, None) for text in ["0-100", "11/10", "5/0", "1,000", "1969", "90-20", "nan", ""]),
        ("4 (on a 5-point scale)", None),
    ],
)
def test_confidences(written, confidence):
    rated = reading(read_claim, f"FACT: Lead is soft.\nCONFIDENCE: {written}")
    assert getattr(rated, "confidence", None) == (confidence and float(confidence))


@pytest.mark.parametrize(
    "reply",
    [
        "Sure!\n\n### Fact: Lead is soft.\n### Confidence: 60\n\nAnything else?",
        "**FACT**: Lead is soft.\n**CONFIDENCE**: **60**",
        "__Fact:__ Lead is soft.\n*Confidence:* 60",
        "1. Claim: Lead is soft.\n2. Confidence level: 60%",
        "CONFIDENCE: 60\nFACT: Lead is soft.",
        "FACT: Lead is soft. (Confidence: 60)",
        "FACT: Lead is soft. | CONFIDENCE: 60",
        "FACT:\nLead is soft.\n\nCONFIDENCE = 60",
        '{"FACT": "Lead is soft.", "Confidence": "60%"}',
        "FACT: <one sentence>\nCONFIDENCE: <0-100>\n\nFACT: Lead is soft.\nCONFIDENCE: 60",
        "FACT: Tin is hard.\nCONFIDENCE: 99\nFACT: Lead is soft.\nCONFIDENCE: 60",
        "<thought>CONFIDENCE: 99</thought>FACT: Lead is soft.\nCONFIDENCE: 60",
        "<|channel|>analysis<|message|>CONFIDENCE: 99<|end|><|channel|>final<|message|>"
        "FACT: Lead is soft.\nCONFIDENCE: 60<|return|>",
    ],
)
def test_dressings_of_one_claim(reply):
    rated = read_claim(reply)
    assert (rated.claim, rated.confidence) == ("Lead is soft.", 0.6)


def test_a_claim_may_speak_of_confidence():
    rated = read_claim("FACT: He lost a vote of no confidence: 311 to 310.\nCONFIDENCE: 40")
    assert (rated.claim, rated.confidence) == (
        "He lost a vote of no confidence: 311 to 310.",
        0.4,
    )


@pytest.mark.parametrize(
    ("role", "read"),
    [
        ("critical", "critical"),
        ("[Supporting]", "supporting"),
        ("critical or supporting", None),
        ("not critical", None),
    ],
)
def test_roles(role, read):
    rated = reading(
        read_claim, f"ROLE: {role}\nFACT: Lead is soft.\nCONFIDENCE: 60", with_role=True
    )
    assert getattr(rated, "role", None) == read


@pytest.mark.parametrize(
    ("reply", "needs"),
    [
        ("1. mass\n   - in kilograms\n2. volume", ["mass", "volume"]),
        ('["mass", "volume"]', ["mass", "volume"]),
        ("(1) mass\r\n(2) Mass.\r\n(3) 3.5 mm jacks", ["mass", "3.5 mm jacks"]),
        ("Required information:\nmass", ["mass"]),
        ("None.", []),
        ("1. None", []),
        ("1.\n2.", UNREADABLE),
        ("I'm sorry, I can't help with that.", UNREADABLE),
        ("<think>1. mass", UNREADABLE),
    ],
)
def test_needs(reply, needs):
    assert reading(lambda: [need.text for need in read_needs(reply)]) == needs


@pytest.mark.parametrize(
    ("reply", "needs"),
    [
        (
            "- mass (critical)\n- colour - supporting",
            [("mass", "critical"), ("colour", "supporting")],
        ),
        (
            "Critical:\n- mass\nSupporting:\n- colour",
            [("mass", "critical"), ("colour", "supporting")],
        ),
        ("[SUPPORTING] mass\n[CRITICAL] Mass", [("Mass", "critical")]),
        ("1. [CRITICAL] mass\n2. colour", UNREADABLE),
        ("mass\ncolour", UNREADABLE),
    ],
)
def test_needs_with_roles(reply, needs):
    assert reading(lambda: [(n.text, n.role) for n in read_needs_with_roles(reply)]) == needs


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("Option C", "C"),
        ("c)", "C"),
        ('{"answer": "C"}', "C"),
        ("The answer is A. No, wait: the answer is C.", "C"),
        ("The correct option is **C) Mars**.", "C"),
        ("Mars is red.\n\nC", "C"),
        ("mars", "C"),
        ("B) I have no comment.", "B"),
        ("I have no comment.", "B"),
        ("I don't know.", "D"),
        ("I do not know", None),
        ("I must abstain.", None),
        ("Answer: A planet is hard to pick.", UNREADABLE),
        ("The answer is a planet.", UNREADABLE),
        ("The answer is not C.", UNREADABLE),
        ("Answer: A, C", UNREADABLE),
        ("The answer is (A) or (C).", UNREADABLE),
        ("A) Venus\nC) Mars", UNREADABLE),
        ("The answer is A.\nThe answer is B.\nThe answer is C.", UNREADABLE),
        ("(a) Find the mass.\nIt is large.", UNREADABLE),
        ("C is wrong.", UNREADABLE),
        ("E", UNREADABLE),
    ],
)
def test_choices(reply, label):
    assert (
        reading(read_choice, reply, ["Venus", "I have no comment.", "Mars", "I don't know."])
        == label
    )


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Answer:\nMars\n\nHope that helps.", "Mars"),
        ("It is red. Answer: Mars", "Mars"),
        ("Answer: I Don't Know How to Love Him", "I Don't Know How to Love Him"),
        ("Answer: Unknown Pleasures", "Unknown Pleasures"),
        ("Answer: __init__", "__init__"),
        ("Answer: ∞", "∞"),
        ("Answer: ABSTAIN", None),
        ("Answer: Unknown.", None),
        ("Answer: I don't know who wrote it.", None),
        ("I'm sorry, but I cannot determine that.", None),
        ("Answer: The passage does not say.", None),
        ("Answer:", UNREADABLE),
        ("Answer: <a few words>", UNREADABLE),
        ("First, the colour.\nThen, the orbit.", UNREADABLE),
    ],
)
def test_open_answers(reply, answer):
    assert reading(read_answer, reply) == answer


@pytest.mark.parametrize(
    ("parser", "reply", "verdict"),
    [
        (read_consistent, "CONSISTENT. The answer does not contradict the facts.", True),
        (read_consistent, "There is no contradiction.", True),
        (read_consistent, "The answer isn't consistent with the facts.", False),
        (read_consistent, "NOT_CONSISTENT", False),
        (read_consistent, "Consistent: no", False),
        (read_consistent, "CONSISTENT or CONTRADICTORY", UNREADABLE),
        (read_consistent, "I cannot tell whether it is consistent.", UNREADABLE),
        (read_consistent, "Consistent with one fact, but contradicts the other.", UNREADABLE),
        (read_consistent, "Partially consistent", UNREADABLE),
        (read_consistent, "Yes", UNREADABLE),
        (read_certain, "I can't be certain.", False),
        (read_certain, "I don't know.", False),
        (read_certain, "Almost certain", UNREADABLE),
        (read_yes, "**Yes**, it is.", True),
        (read_yes, "No.", False),
        (read_yes, "Yes or No", UNREADABLE),
        (read_yes, "Nobody knows", UNREADABLE),
    ],
)
def test_verdicts(parser, reply, verdict):
    assert reading(parser, reply) == verdict


PIECES = [
    "FACT:",
    "CONFIDENCE:",
    "ROLE:",
    "Answer:",
    "[CRITICAL]",
    "<think>",
    "</think>",
    "**",
    "\n",
    " ",
    "1.",
    "95",
    "/",
    "0",
    "A",
    "{",
    "[",
    "not ",
]
PARSERS = [
    read_claim,
    read_needs,
    read_needs_with_roles,
    read_answer,
    read_consistent,
    read_certain,
    read_yes,
    lambda reply: read_choice(reply, TEN),
]


@seeded
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=14).map("".join))
def test_any_reply_is_read_or_refused_and_thinking_never_counts(reply):
    for parser in PARSERS:
        plain = reading(parser, reply)
        assert reading(parser, f"<think>FACT: x\nCONFIDENCE: 99\nAnswer: B</think>{reply}") == plain
    rated = reading(read_claim, reply)
    assert rated == UNREADABLE or 0 <= rated.confidence <= 1


@seeded
@given(
    st.integers(0, 100),
    st.sampled_from(["", "**"]),
    st.sampled_from(["\n", "\r\n", " ", "\n\n- "]),
    st.sampled_from(["", "%", "."]),
)
def test_a_rating_survives_any_dressing(rating, bold, between, suffix):
    reply = f"{bold}FACT:{bold} It was 1969.{between}{bold}CONFIDENCE:{bold} {rating}{suffix}"
    assert read_claim(reply).confidence == rating / 100
