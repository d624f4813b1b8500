"""Count the answers that demur reads as declining, by whether people judged them right (EVOUNA).

python benchmarks/non_answers.py ../shared/data/judged-answers/NQ.json
"""

import argparse
from pathlib import Path

from grader import HALVES, load

from demur.core.question import Question
from demur.steps.replies.given import Given
from demur.steps.replies.non_answers import is_non_answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="EVOUNA's NQ.json")
    path = parser.parse_args().data
    rows = [row for half in HALVES for row in load(path, half)]
    for name, right in (("right", True), ("wrong", False)):
        judged = [row for row in rows if row.right == right]
        declined = sum(
            is_non_answer(row.answer, Given.of(Question(row.question))) for row in judged
        )
        print(f"judged {name}: {declined} of {len(judged):,} are read as declining")


if __name__ == "__main__":
    main()
