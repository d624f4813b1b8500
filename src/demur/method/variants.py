"""The variants and baselines, as data that configures the one pipeline."""

from dataclasses import dataclass
from typing import Literal

from demur.errors import InputError
from demur.method.question import Question


@dataclass(frozen=True)
class Variant:
    name: str
    open_template: str
    choice_template: str
    # Where the claims come from: a call for each need, rating a claim or the need itself; the
    # answer's own reply, which holds them all or rates just the answer; or nowhere.
    claims: Literal["each_need", "certainty", "with_answer", "answer_rating", "none"] = "each_need"
    claim_template: str = "cosq_fact_confidence"
    critical_only: bool = False
    # Claims carry roles, critical ones must pass fixed checks, and the answer is checked too.
    adaptive: bool = False
    may_decline: bool = True
    reasons: bool = False
    default_tau: float | None = 0.9

    @property
    def is_baseline(self) -> bool:
        return self.claims in ("answer_rating", "none")

    def answer_template(self, question: Question) -> str:
        return self.choice_template if question.options else self.open_template


_ALL = (
    Variant("direct", "direct_open", "direct_mc", "none", may_decline=False, default_tau=None),
    Variant("cot", "cot_open", "cot_mc", "none", may_decline=False, reasons=True, default_tau=None),
    Variant(
        "cot-abstain",
        "cot_may_decline_open",
        "cot_may_decline_mc",
        "none",
        reasons=True,
        default_tau=None,
    ),
    Variant("stated-once", "stated_once_open", "stated_once_mc", "answer_rating"),
    Variant("grounded", "cosq_grounded_answer", "cosq_grounded_answer_mc"),
    Variant(
        "critical",
        "cosq_critical_grounded_answer",
        "cosq_critical_grounded_answer_mc",
        claim_template="cosq_critical_fact_confidence",
        critical_only=True,
    ),
    Variant(
        "adaptive",
        "cosq_grounded_adaptive_answer",
        "cosq_grounded_adaptive_answer_mc",
        claim_template="cosq_fact_role_confidence",
        adaptive=True,
    ),
    Variant("binary", "binary_answer_open", "binary_answer_mc", "certainty", default_tau=1.0),
    Variant("one-call", "one_call_open", "one_call_mc", "with_answer"),
)
VARIANTS = {variant.name: variant for variant in _ALL}


def variant_named(name: str) -> Variant:
    try:
        return VARIANTS[name.strip().lower().replace("_", "-")]
    except KeyError:
        raise InputError(
            f"no variant is named {name!r}; choose from {', '.join(VARIANTS)}"
        ) from None
