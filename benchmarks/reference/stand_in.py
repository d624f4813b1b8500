"""A deterministic stand-in for any prompts that use the method's field words, ours or the paper's.

Each reply depends on the whole prompt, so two programs get the same replies only if they send the
same text. As a program it serves until its input closes: stand_in.py DELAY NEEDS [hard]
"""

import hashlib
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))

from tests.support.server import StandIn  # noqa: E402

EASY_RATINGS = [100, 100, 95, 95]
HARD_RATINGS = [100, 100, 100, 95, 95, 95, 90, 90, 85, 80, 75, 60, 50, 30]


def responder(needs, hard):
    def respond(prompt, _body=None):
        dice = hashlib.sha256(prompt.encode()).digest()
        mark, ratings = dice[:4].hex(), HARD_RATINGS if hard else EASY_RATINGS
        claim = f"FACT: Fact {mark} holds.\nCONFIDENCE: {ratings[dice[4] % len(ratings)]}"
        if "CONTRADICTORY" in prompt:
            return "CONTRADICTORY" if hard and dice[5] < 16 else "CONSISTENT"
        if "ROLE:" in prompt:
            return f"ROLE: {'supporting' if hard and dice[5] < 100 else 'critical'}\n{claim}"
        if "FACT:" in prompt:
            return claim
        if "[CRITICAL]" in prompt:
            roles = ["CRITICAL" if n < needs / 2 else "SUPPORTING" for n in range(needs)]
            return "\n".join(f"[{role}] point {n} of {mark}" for n, role in enumerate(roles))
        if "numbered" in prompt:
            return "\n".join(f"{n + 1}. point {n} of {mark}" for n in range(needs))
        labels = re.findall(r"^([A-Z])\) ", prompt, re.M)
        if hard and "ABSTAIN" in prompt and dice[5] < 12:
            return "ABSTAIN"
        return labels[dice[6] % len(labels)] if labels else f"Answer: {mark}"

    return respond


class Remote:
    def __init__(self, process):
        self._process = process
        self.url = process.stdout.readline().strip()

    def calls(self):
        """Since the last time this was asked."""
        print(file=self._process.stdin, flush=True)
        return int(self._process.stdout.readline())


@contextmanager
def stand_in(delay, needs, hard=False):
    arguments = [sys.executable, __file__, str(delay), str(needs), *["hard"] * hard]
    with subprocess.Popen(
        arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield Remote(process)


if __name__ == "__main__":
    respond = responder(int(sys.argv[2]), hard=len(sys.argv) > 3)
    with StandIn(respond, float(sys.argv[1]), record=False) as server:
        print(server.url, flush=True)
        for _ in sys.stdin:
            print(server.count, flush=True)
            server.count = 0
