"""The three ways in: answer from a folder, check a given answer, and ask the model itself."""

from pathlib import Path

from demur import Demur, Passage, Question

HERE = Path(__file__).parent
FROM_THE_FOLDER = [
    "How do I renew a loan?",
    "How much does a lost card cost?",
    "Who founded the library?",
    "Can I park my car there?",
]
HANDBOOK = Passage((HERE / "handbook.txt").read_text(encoding="utf-8"), source="handbook.txt")
ASKED = "What are the rules for borrowing?"
ANSWERS = [
    "You can borrow up to eight books for three weeks. A late book costs 20 cents per day.",
    "You can borrow up to eight books for three weeks. Loans can be renewed online.",
]
FROM_MEMORY = [
    Question("Who wrote Moby-Dick?"),
    Question("Which planet is closest to the Sun?", options=("Venus", "Mercury", "Mars")),
    Question("What did the first lighthouse keeper of Tasmania call his dog?"),
]


def show(title, decisions):
    print(f"\n== {title}")
    for decision in decisions:
        print(f"\n{decision.question}")
        print("  " + (decision.answer or "I don't know.").replace("\n", "\n  "))
        for sentence in decision.sentences or ():
            if sentence.supported is False:
                print(f"    UNSUPPORTED: {sentence.text}")
            for citation in sentence.citations if decision.answer else ():
                print(f'    {citation.source}: "{citation.text}"')
        for claim in decision.claims if decision.sentences is None else ():
            print(f"    claim, rated {claim.confidence:.0%}: {claim.claim}")
        print(f"    {decision.outcome}: {decision.reason}", flush=True)
    return decisions


print("The first run downloads 4.5 GB. On two CPU cores this takes a few minutes.")
with Demur(docs=HERE / "library") as gate:
    made = show("From the folder examples/library", gate.ask_many(FROM_THE_FOLDER))
    made += show("Checking", gate.check_many([(ASKED, one, [HANDBOOK]) for one in ANSWERS]))
with Demur() as gate:
    made += show("From the model's memory", gate.ask_many(FROM_MEMORY))

raise SystemExit(any(decision.outcome == "failed" for decision in made))
