"""Small runs whose every figure can be worked out on paper."""

from demur.core.assessment import Assessment, Stop
from demur.core.decision import Claim, SignalValue, Usage
from demur.core.plan import Arm, Plan
from demur.core.question import Question
from demur.evaluation.runs.folder import Example, Manifest, Record, hashes, write_run
from demur.files.layout import Layout
from demur.gate.variants import VARIANTS
from demur.report.chapter import chapters_of
from demur.report.studies.sources import read_studies
from demur.steps.templates import own_templates


def spec(variant="grounded", **settings):
    return VARIANTS[variant].model_copy(update=settings)


def with_model(arms, shared):
    return Plan(
        arms=[arm.model_copy(update={"gate": arm.gate.model_copy(update=shared)}) for arm in arms]
    )


DIRECT = Arm(gate=spec(variant="direct"), taus=[None])
GATE = Arm(gate=spec(), taus=[0.9], always_answer=True)
# For each question: its score, or None for a veto, and whether the model knows the answer.
# Direct gets 4 of 10 wrong. At 0.9 the gate answers 5, and gets 1 wrong.
TEN = [(1.0, True), (0.95, False), (0.9, True), (0.9, True), (0.9, True)]
TEN += [(0.8, True), (0.8, False), (0.5, False), (0.5, True), (None, False)]


def questions(count, wording="What is in box {}?"):
    return [
        Example(
            question=Question(wording.format(n), id=f"{n:03}"),
            gold=(f"thing {n}",),
            category="near" if n < 5 else "far",
        )
        for n in range(count)
    ]


def _assessed(arm, answer, score, price):
    def usage(calls):
        return Usage(
            calls=calls,
            input_tokens=90 * calls,
            output_tokens=10 * calls,
            cost=price and price * calls,
        )

    if arm.taus == [None]:
        return Assessment(answer=answer, spent={"answer": usage(1)})
    if score is None:
        veto = Stop(outcome="abstained", reason="no needs", cause="no_needs")
        return Assessment(stop=veto, spent={"claims": usage(1)})
    answers = arm.always_answer or score >= arm.taus[0]
    return Assessment(
        claims=[
            Claim(need="contents", claim=f"It holds {answer}", confidence=score, accepted=True)
        ],
        early_score=score,
        score=score,
        answer=answer if answers else None,
        signals=[SignalValue(name="stated", value=score)],
        recorded={"stated": score, "verify": 1 - score} if answers else {"stated": score},
        spent={"claims": usage(3)} | ({"answer": usage(1), "verify": usage(2)} if answers else {}),
    )


def make_run(
    folder,
    script=TEN,
    *,
    model="openai:a",
    arms=(DIRECT, GATE),
    shown=None,
    price=0.01,
    guess="nothing",
    policy=None,
    templates=None,
    change=lambda record: record,
):
    """With more questions `shown` than the script has, the rest were not reached."""
    shown = shown or questions(len(script))
    plan = with_model(
        arms,
        {
            "identities": {"answerer": {"model": model}},
            "templates": own_templates() | (templates or {}),
        },
    )
    records = []
    for one, (score, knows) in zip(shown, script, strict=False):
        found = [_assessed(arm, one.gold[0] if knows else guess, score, price) for arm in arms]
        correct = [None if each.answer is None else knows for each in found]
        records.append(change(Record(model=model, id=one.id, assessments=found, correct=correct)))
    manifest = Manifest(
        data="boxes.csv",
        hashes=hashes(shown, [plan]),
        graded_by="the grader",
        plans=[plan],
        policy=policy,
    )
    write_run(folder, manifest, shown, records)
    return folder


def chapters(*sources, labels=None, policy=None):
    """A report's contents, without the time that drawing takes."""
    return chapters_of(read_studies(sources, Layout(), labels), policy)


def rows(chapter, name):
    return next((table.records() for table in chapter.tables if table.name == name), [])


def opening(chapter):
    return " ".join([chapter.opening.lead, *chapter.opening.sentences])
