"""A scripted chat model that judges sentences for the check."""

import json
import re

from demur import Demur

TERMS = "Refunds take five days. Postage is not refunded. The Team plan costs $40 a month."


def listed(prompt, title):
    """The numbered texts under a title of our prompt."""
    block = prompt.partition(f"\n{title}:\n")[2].partition("\n\n")[0]
    return [json.loads(line.partition(": ")[2]) for line in block.split("\n")]


def judge(prompt, body=None, *, trusting=False):
    """Gives a sentence the share of its words that the closest source has."""

    def words(text):
        return set(re.findall(r"[a-z]{3,}|[^\x00-\x7f]", text.lower()))

    sources, verdicts = [words(one) for one in listed(prompt, "Sources")], []
    for id, sentence in enumerate(map(words, listed(prompt, "Sentences of the answer")), 1):
        best = max(sources, key=lambda source, own=sentence: len(own & source))
        support = 100 if trusting else round(100 * len(sentence & best) / max(len(sentence), 1))
        verdicts.append({"id": id, "sources": [sources.index(best) + 1], "support": support})
    return json.dumps({"sentences": verdicts})


def trusting(prompt, body=None):
    """Finds everything supported, so that only the rules can stop an answer."""
    return judge(prompt, trusting=True)


def check(answer, question="", passages=(TERMS,), verifier=judge, **settings):
    with Demur(verifier=verifier, cache=False, **settings) as gate:
        return gate.check(question, answer, passages)


def served_by(server):
    return "--verifier", "openai:judge", "--base-url", server.url


def labelled_rows(questions, start=0, each=1):
    """Every third question's answers end in a sentence that its passage lacks."""
    for n in range(start, start + questions):
        fact, invented = f"Locker {n} holds towels.", " Guests swim free." * (n % 3 == 0)
        for copy in range(each):
            yield {
                "id": f"{n}-{copy}",
                "question": f"What is in locker {n}?",
                "context": [f"{fact} The pool is heated."],
                "answer": fact + invented,
                "correct": not invented,
                "unsupported": [[len(fact) + 1, len(fact + invented)]] if invented else [],
            }


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
