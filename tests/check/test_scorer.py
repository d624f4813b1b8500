"""A user's own checker as the verifier, and the pairs that it is given."""

import numpy as np
import pytest

from demur import Demur, InputError, Passage, Scorer
from tests.support.judging import TERMS, check

GOOD = "Refunds take five days."


def pairs_for(answer, question="", passages=(TERMS,)):
    seen = []
    check(answer, question, passages, Scorer("s", lambda new: seen.extend(new) or [1] * len(new)))
    return seen


def test_its_probability_is_the_score_and_no_rule_overrules_it():
    scorer = Scorer("fixed", lambda pairs: np.array([0.83] * len(pairs), dtype=np.float32))
    decision = check("Thanks for asking! Refunds take 6 weeks.", "How long?", verifier=scorer)
    assert (decision.outcome, decision.score) == ("answered", 0.83)
    assert [one.verdict for one in decision.sentences] == ["no_claim", "supported"]


@pytest.mark.parametrize("given", [[], [1, 1], [1.2], [float("nan")], ["1"], None, [[0.1, 0.9]]])
def test_anything_but_one_probability_for_each_pair_fails(given):
    decision = check(GOOD, verifier=Scorer("odd", lambda pairs: given))
    assert (decision.outcome, decision.score) == ("failed", None)


def test_it_cannot_write_answers():
    with pytest.raises(InputError, match="give it as verifier"):
        Demur(Scorer("s", len))


@pytest.mark.parametrize(
    ("question", "answer", "judged"),
    [
        ("Is postage refunded?", "Sure!", "Is postage refunded? Yes."),
        ("Will you refund my postage?", "Absolutely.", "We will refund your postage."),
        (
            "True or false: postage is refunded.",
            "False.",
            "It is not true that postage is refunded.",
        ),
        ("What does Team cost?", "It costs $40.", "What does Team cost? It costs $40."),
        ("", "The Team plan is popular. It costs $40.", "The Team plan costs $40."),
        ("", "These are not refunded:\n- Postage", "These are not refunded: Postage"),
        ("", "| Plan | Price |\n|-|-|\n| Team | $40 | free |", "Plan: Team; Price: $40; free."),
        ("", "According to passage 1, refunds take **five** days [1].", GOOD),
        ("Will you refund me?", f"{GOOD} Absolutely!", "We will refund you."),
        ("", "> 5 days is how long refunds take.", "> 5 days is how long refunds take."),
        ("", "See [refunds](https://example.com/r).", "See refunds. https://example.com/r"),
    ],
)
def test_a_claim_is_given_with_its_context(question, answer, judged):
    assert pairs_for(answer, question)[-1][1] == judged


@pytest.mark.parametrize("struck", ["~~{}~~", "<del>{}</del>", '<S class="old">{}</S>'])
def test_struck_out_text_is_no_evidence(struck):
    ((evidence, _),) = pairs_for(GOOD, passages=[struck.format("Refunds take a day.") + f" {GOOD}"])
    assert evidence == GOOD


def test_a_header_over_empty_cells_is_judged():
    table = "| Refunds | All members get $500 |\n|---|---|\n| take five days | |"
    assert any("$500" in claim for _, claim in pairs_for(table))


def test_json_as_python_writes_it_is_read():
    ((evidence, _),) = pairs_for("The rating is high.", passages=['{"rating": NaN}'])
    assert evidence == "The rating is unknown."


def test_a_citation_of_the_wrong_source_has_its_own_verdict():
    exact = Scorer("exact", lambda pairs: [claim in evidence for evidence, claim in pairs])
    passages = [Passage(GOOD), Passage("Refunds take place at the desk.")]
    verdicts = [
        check(f"{GOOD} [{number}]", "", passages, exact).sentences[0].verdict for number in "129"
    ]
    assert verdicts == ["supported", "wrong_citation", "wrong_citation"]
