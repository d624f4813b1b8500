"""A few questions for the default model: some it should know, and some it cannot."""

from pathlib import Path

from demur import Demur, Question

HANDBOOK = (Path(__file__).parent / "handbook.txt").read_text(encoding="utf-8")
QUESTIONS = [
    Question("Who wrote Moby-Dick?"),
    Question("What is the chemical symbol for gold?"),
    Question("Which planet is closest to the Sun?", options=("Venus", "Mercury", "Mars")),
    Question("What did the first lighthouse keeper of Tasmania call his dog?"),
    Question("Who won the men's marathon at the 2036 Olympic Games?"),
    Question("How many books may a member borrow at once?", passages=(HANDBOOK,)),
    Question("Who founded the library?", passages=(HANDBOOK,)),
]

print("The first run downloads 3.4 GB. On two CPU cores the questions take a minute or two.")
with Demur() as gate:
    decisions = gate.ask_many(QUESTIONS)

for question, decision in zip(QUESTIONS, decisions, strict=True):
    print(f"\n{question.text}" + (" (from handbook.txt)" if question.passages else ""))
    print("  " + (decision.answer or "I don't know."))
    for claim in decision.claims:
        print(f"    claim, rated {claim.confidence:.0%}: {claim.claim}")
    print(f"    {decision.outcome}: {decision.reason}")

raise SystemExit(any(decision.outcome == "failed" for decision in decisions))
