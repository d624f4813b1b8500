"""How often a supported sentence still passes once a detail is changed: changes.py DATA_FOLDER

The changes are made by rule, so some are ungrammatical, and a few leave the sentence true.
"""

import random
import re
import sys

from parts import examples

from demur import Demur
from demur.core.text.segments import segments

EACH = 60
UNITS = {"minutes": "hours", "hours": "days", "days": "weeks", "years": "months", "cups": "liters"}
OPPOSITES = {"increase": "decrease", "higher": "lower", "more": "less", "before": "after"}
OPPOSITES |= {new: old for old, new in OPPOSITES.items()}
CHANGES = {
    "Another number": (r"(?<![Pp]assage )\b\d+\b", lambda found: str(int(found[0]) + 2)),
    "Another unit": (rf"(?<=\d )(?:{'|'.join(UNITS)})\b", lambda found: UNITS[found[0]]),
    "Another name": (r"(?<=[a-z] )[A-Z][a-z]{3,}\b", "Henderson"),
    "A 'not' added": (r"\b(is|are|can|was|will|should) (?!not)", r"\1 not "),
    "A 'not' dropped": (r"\b(is|are|was|does|do|should|will) not\b", r"\1"),
    "An opposite": (rf"\b(?:{'|'.join(OPPOSITES)})\b", lambda found: OPPOSITES[found[0]]),
}

supported = [
    (example.question, one.statement)
    for name in ("lfqa-test", "ragtruth-test")
    for example in examples(f"{sys.argv[1]}/{name}.jsonl")
    for one in segments(example.question.answer)
    if not example.marks_unsupported(one.start, one.end)
]
random.Random(1002).shuffle(supported)
with Demur() as gate:

    def passes(question, text):
        return gate.check(question.text, text, question.passages).outcome == "answered"

    for change, (pattern, replacement) in CHANGES.items():
        fitting = [pair for pair in supported if re.search(pattern, pair[1])][:EACH]
        changed = [
            passes(question, re.sub(pattern, replacement, text, count=1))
            for question, text in fitting
            if passes(question, text)
        ]
        print(f"{change}: {sum(changed)} of {len(changed)} still pass", flush=True)
