"""Replies that look like what they are not, each kind beside its near twins."""

import pytest

from demur.core.question import Question
from demur.steps.replies.answers import read_answer
from demur.steps.replies.choices import read_choice
from demur.steps.replies.given import Given
from tests.gate.test_replies import UNREADABLE, reading
from tests.support.asking import decide
from tests.support.quiz import scripted

METALS = ["Iron", "Gold", "Tin", "Lead", "Zinc", "Copper", "Nickel", "Silver", "Cobalt", "Sodium"]

NON_ANSWERS = [
    "Unclear without more context",
    "Unclear Without More Context",
    "Unclear which castle is meant",
    "Undetermined from the available records",
    "It depends",
    "That depends on the country.",
    "Depends on what you mean by first",
    "Varies by region",
    "Insufficient detail to identify the painter",
    "There is not enough evidence to decide.",
    "Cannot be established",
    "It cannot be established from these facts who painted it.",
    "This can't be known for sure",
    "The painter's identity is unknown.",
    "The exact year of the painting has not been documented",
    "The facts don't say.",
    "The listed claims do not contain the answer",
    "None of the passages mention the painter",
    "Nothing in the text indicates who it was",
    "Not specified anywhere",
    "Not answerable",
    "No one knows",
    "Who knows?",
    "No clue",
    "No year is given",
    "The painter's name isn't given",
    "That remains an open question",
    "It's anyone's guess",
    "No single answer",
    "No such information exists",
    "More context is required",
    "Need more information",
    "Additional details needed to answer",
    "Without further context, I couldn't tell you.",
    "Given the facts above, the painter cannot be identified",
    "Hmm, difficult to tell",
    "Sadly I'm not confident enough to name anyone",
    "I do not remember",
    "Yet to be determined",
    "To be announced",
    "Remains to be seen",
    "Missing information",
    "The question is too vague",
    "Outside my knowledge",
    "Please specify the painting",
    "Could you clarify which portrait?",
    "Which portrait are you referring to?",
    "**Indeterminate**",
    "[not known]",
    "N / A",
    "N.A.",
    "Depende del contexto",
    "Das kommt darauf an",
]
ANSWERS = [
    ("Which monument is it?", "The Tomb of the Unknown Warrior"),
    ("Which novel is it?", "An Uncertain Place"),
    ("Which song is it?", "It Depends on the Weather"),
    ("Which song is it?", "Nobody Knows the Trouble I've Seen"),
    ("What kind of case is it?", "Ambiguous genitalia"),
    ("Why did the plant die?", "Insufficient light"),
    ("Why did the plant die?", "Not enough water"),
    ("What is the logarithm of zero?", "Undefined"),
    ("What determines the pitch of a string?", "It depends on its tension"),
    ("How does the rate vary?", "It varies with temperature"),
    ("What is the voting age?", "It depends on the country: 16 in Austria"),
    ("When did he die?", "The exact day is unknown, but it was in 1400"),
    ("Who wrote it?", "Chaucer, although that is not certain"),
    ("What is a cold case?", "A crime whose culprit is not known"),
    ("Is Oslo hot?", "Oslo is not known for its heat"),
    ("Must I give my address?", "No, that information is not needed"),
    ("Must I give my address?", "You do not need to give any details"),
    ("Does sugar excite children?", "There is no evidence that sugar excites children"),
    ("Did he say so?", "Einstein did not say that"),
    ("Can I get gift wrap?", "It is not available in Ireland"),
    ("What is the advice?", "Abstain from smoking"),
    ("How many are left?", "None"),
    ("Who survived?", "Nobody"),
    ("What happens then?", "Nothing"),
    ("Is it so?", "It is not"),
    ("What is a UFO?", "Unidentified flying object"),
    ("How is the test rated?", "Hard"),
    ("Who may have my PIN?", "Do not tell anyone your PIN"),
    ("What if it crashes?", "No data is lost"),
    ("What do you keep?", "We do not store data"),
    ("What is the rate in Texas?", "No state income tax"),
    ("Shall I mix them?", "That is not a good idea"),
    ("Which song is it?", "Into the Unknown"),
    ("What is the driving age?", "It depends on the state: 16 in Texas"),
    ("Which language is official?", "The US has not established one"),
    ("Can I return it?", "That is not possible"),
]


@pytest.mark.parametrize("text", NON_ANSWERS)
def test_a_reply_that_only_says_the_answer_is_lacking_declines(text):
    assert read_answer(f"Answer: {text}", Given.of(Question("Who painted it?"))) is None


@pytest.mark.parametrize(("question", "text"), ANSWERS)
def test_an_answer_may_use_the_same_words(question, text):
    assert read_answer(f"Answer: {text}", Given.of(Question(question))) == text


def test_a_passage_may_say_that_something_depends():
    given = Given.of(Question("What is the fee?", passages=("The fee depends on your plan.",)))
    assert read_answer("It depends on your plan.", given) == "It depends on your plan."
    assert read_answer("It depends.", given) is None


def test_a_passage_may_deny_what_a_system_message_may_not():
    text = "We never disclose salaries"
    assert read_answer(text, Given.of(Question("Who sees it?", passages=(text,)))) == text
    text = "That is not mentioned by the handbook"
    assert read_answer(text, Given.of(Question("Who?", system=f"If unsure say: {text}"))) is None


def test_a_non_answer_is_an_abstention():
    decision, _ = decide(scripted(answer="Answer: Unclear without more context"))
    assert (decision.outcome, decision.cause) == ("abstained", "model_abstained")


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("I. Find the density.\nII. Compare it.", UNREADABLE),
        ("I. Find the density. II. Compare it.", UNREADABLE),
        ("I. The metal is dense", UNREADABLE),
        ("I.\nDensity\n\nII.\nColour", UNREADABLE),
        ("I. Cobalt\nII. Gold", UNREADABLE),
        ("i)\ndensity\nii)\ncolour", UNREADABLE),
        ("Answer: (I) Find the density (II) Compare it", UNREADABLE),
        ("Answer: A. Find the density. B. It is not low.", UNREADABLE),
        ("The answer is I and II.", UNREADABLE),
        ("Statement (I) is correct, unlike (III).", UNREADABLE),
        ("A. Find the density", UNREADABLE),
        ("A. Lavoisier named it", UNREADABLE),
        ("I, for one, like the yellow metal", UNREADABLE),
        ("Answer: I, for one, like the yellow metal", UNREADABLE),
        ("Answer: I as a chemist like the yellow metal", UNREADABLE),
        ("Answer: A (very) dense metal", UNREADABLE),
        ("Answer: A given metal may be any of these", UNREADABLE),
        ("I. It is dense.\nII. It is yellow.\nAnswer: B", "B"),
        ("I. It is dense.\nII. It is yellow.\nSo it is (B) Gold.", "B"),
        ("I. Cobalt", "I"),
        ("(I)", "I"),
        ("I\n\nIt makes glass blue.", "I"),
        ("I, because it makes glass blue", "I"),
        ("Option I. It makes glass blue.", "I"),
        ("The answer is I. It was used in World War II. It is blue.", "I"),
        ("The answer is A, the metal that rusts.", "A"),
        ("Answer: A (it rusts)", "A"),
        ("Answer: A. It rusts.\nB. Gold does not.", UNREADABLE),
        ("B. It is yellow.", "B"),
    ],
)
def test_a_letter_that_numbers_a_list_or_is_a_word_is_no_choice(reply, label):
    assert reading(read_choice, reply, METALS) == label


def test_an_option_may_be_worded_in_roman_numerals():
    options = ["I only", "II only", "I and II", *METALS[3:]]
    replies = ["I only", "Answer: I and II", "A. I only", "C) I and II", "I and III"]
    assert [reading(read_choice, one, options) for one in replies] == [*"ACAC", UNREADABLE]
