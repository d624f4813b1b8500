"""Two answers to check, then a few questions: some that the default model knows, and some not."""

from pathlib import Path

from demur import Demur, Passage, Question

HANDBOOK = (Path(__file__).parent / "handbook.txt").read_text(encoding="utf-8")
ASKED = "What are the rules for borrowing?"
ANSWERS = [
    "You can borrow up to eight books for three weeks. A late book costs 20 cents per day.",
    "You can borrow up to eight books for three weeks. Loans can be renewed online.",
]
QUESTIONS = [
    Question("Who wrote Moby-Dick?"),
    Question("What is the chemical symbol for gold?"),
    Question("Which planet is closest to the Sun?", options=("Venus", "Mercury", "Mars")),
    Question("What did the first lighthouse keeper of Tasmania call his dog?"),
    Question("Who won the men's marathon at the 2036 Olympic Games?"),
    Question("How many books may a member borrow at once?", passages=(HANDBOOK,)),
    Question("Who founded the library?", passages=(HANDBOOK,)),
]

print("The first run downloads 3.8 GB. On two CPU cores this takes a few minutes.")
with Demur() as gate:
    passages = [Passage(HANDBOOK, source="handbook.txt")]
    checks = gate.check_many([(ASKED, answer, passages) for answer in ANSWERS])
    for check in checks:
        print(f"\nChecking an answer to: {ASKED}")
        for sentence in check.sentences:
            verdict = "supported" if sentence.supported else "UNSUPPORTED"
            print(f"  {verdict}, {sentence.score:.0%}: {sentence.text}")
            for citation in sentence.citations:
                print(f'    {citation.source}: "{citation.text}"')
        print(f"  {check.outcome}: {check.reason}", flush=True)
    decisions = gate.ask_many(QUESTIONS)

for question, decision in zip(QUESTIONS, decisions, strict=True):
    print(f"\n{question.text}" + (" (from handbook.txt)" if question.passages else ""))
    print("  " + (decision.answer or "I don't know."))
    for claim in decision.claims:
        print(f"    claim, rated {claim.confidence:.0%}: {claim.claim}")
    print(f"    {decision.outcome}: {decision.reason}")

raise SystemExit(any(decision.outcome == "failed" for decision in checks + decisions))
