"""A scripted model for our own prompts, and the real command to point at it."""

import json
import math
import os
import re
import subprocess
import sys
import time
import zlib

from tests.support.forking import popen
from tests.support.judging import is_verifying, judge
from tests.support.server import Completion

_STAGES = {
    "needs with roles": "Start a line with [CRITICAL]",
    "needs": "numbered list",
    "one call": "NEED:",
    "claim with role": "ROLE:",
    "claim": "FACT:",
    "certainty": "UNCERTAIN",
    "check": "CONTRADICTORY",
    "verify": "A student",
    "judge": "Grade an answer",
    "stated once": "CONFIDENCE:",
    "answer": "Facts:|Points",
    "direct": "",
}


def stage_of(prompt):
    first_try = prompt.partition("Your reply will be read by a program")[0]
    return next(
        stage
        for stage, marks in _STAGES.items()
        if any(mark in first_try for mark in marks.split("|"))
    )


def scripted(**replies):
    """A model that knows Mars is red. Each keyword replaces a stage's reply, with a text or a
    function of the prompt; write `claim_with_role` for "claim with role"."""
    script = {
        "needs": "1. its colour\n2. its orbit",
        "needs with roles": "[CRITICAL] its colour\n[SUPPORTING] its orbit",
        "claim": "FACT: Mars looks red.\nCONFIDENCE: 95",
        "claim with role": "ROLE: critical\nFACT: Mars looks red.\nCONFIDENCE: 95",
        "one call": "NEED: its colour\nFACT: Mars looks red.\nCONFIDENCE: 95\nAnswer: Mars",
        "certainty": "CERTAIN",
        "check": "CONSISTENT",
        "verify": "Yes",
        "judge": "Yes",
        "stated once": "Answer: Mars\nCONFIDENCE: 95",
        "answer": "Answer: Mars",
        "direct": "Answer: Mars",
    } | {name.replace("_", " "): reply for name, reply in replies.items()}

    def respond(prompt, body):
        if is_verifying(prompt):
            return judge(prompt)
        if prompt.startswith("Judge whether an answer gives"):
            return '{"relevance": 90}'
        reply = script[stage_of(prompt)]
        return reply(prompt) if callable(reply) else reply

    return respond


def chance(*parts):
    """A number from 0 to 1 that depends on `parts` alone."""
    return (
        int.from_bytes(zlib.crc32(repr(parts).encode()).to_bytes(4)[::-1])
        * 2654435761
        % 2**32
        / 2**32
    )


def quiz_rows(count, *, choice=False, start=0):
    """Labelled questions that `quiz_model` can answer: the code of box n is 1000 + n."""
    for n in range(start, start + count):
        row = {"id": f"q{n}", "question": f"What is the code of box {n}?", "category": "ab"[n % 2]}
        options = [str(1000 + n + (place - n % 3) * 100_000) for place in range(3)]
        yield row | (
            {"options": options, "gold_index": n % 3} if choice else {"gold": str(1000 + n)}
        )


def write_quiz(path, count, **how):
    path.write_text("".join(json.dumps(row) + "\n" for row in quiz_rows(count, **how)))
    return path


def quiz_model(prompt, body):
    """Deterministic, with token probabilities, and right about as often as it says."""
    asked = prompt[prompt.rindex("code of box ") :] if "code of box " in prompt else "code of box 0"
    n, model = int(re.match(r"code of box (\d+)", asked)[1]), body["model"]
    sure = 30 + 5 * int(14.9 * chance(model, n, "sure") ** 0.5)
    knows = chance(model, n, "knows") < sure / 100
    code = str(1000 + n if knows else 7)
    options = dict(re.findall(r"^([A-Z])\) (.*)$", asked, re.M))
    labels = [label for label, text in options.items() if (text == str(1000 + n)) == knows]
    answer = labels[0] if options else f"Answer: {code}"
    claim = f"FACT: Box {n} opens with {code}.\nCONFIDENCE: {sure}"
    line = f"Answer: {labels[0]}" if options else answer
    text = scripted(
        needs=f"1. the label on box {n}\n2. the register",
        claim=claim,
        claim_with_role=f"ROLE: critical\n{claim}",
        one_call=f"NEED: the label\n{claim}\n{line}",
        certainty="CERTAIN" if sure > 70 else "UNCERTAIN",
        verify="Yes" if chance(model, n, "verify") < (0.9 if knows else 0.3) else "No",
        stated_once=f"{line}\nCONFIDENCE: {sure}",
        answer=answer,
        direct=answer,
    )(prompt, body)
    logprob = math.log((0.5 if knows else 0.2) + 0.5 * chance(model, n, "tokens"))
    return Completion(text, [(piece, logprob, {}) for piece in re.findall(r"\s*\S+", text)])


def command(*arguments, server=None):
    model = ["--model", "openai:quiz", "--base-url", server.url] if server else []
    return [sys.executable, "-m", "demur", *map(str, arguments), *model]


def run_demur(*arguments, server=None, stdin=None, env=None):
    """The real command, in a process of its own. With `env` it is a new Python, since libraries
    read their variables as they are imported."""
    line = command(*arguments, server=server)
    if env is None:
        process = popen(line, **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE))
        written = process.communicate(stdin, timeout=600)
        done = subprocess.CompletedProcess(line, process.returncode, *written)
    else:
        env = os.environ | env
        done = subprocess.run(
            line, input=stdin, capture_output=True, text=True, env=env, timeout=600
        )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
