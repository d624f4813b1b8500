"""A small folder of documents, and a scripted chat model that answers from passages and judges."""

import json
import re

from demur import Demur
from tests.support.judging import judge

HANDBOOK = {
    "refunds.md": "# Refunds\n\nRefunds take five days. Postage is not refunded.\n",
    "plans/team.txt": "The Team plan costs $40 a month. It includes ten seats.\n",
    "pool.txt": "The pool opens at seven. Towels are in the lockers.\n",
}


def write_folder(folder, files=HANDBOOK):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def _words(text):
    return {word[:5] for word in re.findall(r"[a-z]{4,}|\d+|[^\x00-\x7f]", text.lower())}


def is_writing(prompt):
    return prompt.startswith(("Answer the last question", "Choose the option"))


def is_on_relevance(prompt):
    return prompt.startswith("Judge whether an answer gives")


def shown(prompt):
    """The passages of a prompt for writing, with any earlier turns, and its question."""
    passages, _, question = prompt.rpartition("Passages:\n")[2].rpartition("Question: ")
    return passages, question.partition("\n")[0]


def librarian(prompt, body=None, *, says=None):
    """Answers with `says`, or else with the sentence that has most of the question's words.

    It finds an answer relevant if that has two of the question's words.
    """
    if is_writing(prompt):
        passages, question = shown(prompt)
        sentences = re.findall(r"[^.。\n]+[.。]", passages) or ["I don't know."]
        best = max(sentences, key=lambda one: len(_words(one) & _words(question)))
        return f"Answer: {says or best.strip()}"
    if is_on_relevance(prompt):
        asked, _, rest = prompt.partition("earlier turns:\n")[2].partition("\n\nThe answer:\n")
        shared = _words(asked) & _words(rest.partition("\n\nThe answer is true")[0])
        return json.dumps({"relevance": 90 if len(shared) > 1 else 10})
    return judge(prompt)


def scripted(model=librarian, **settings):
    """A gate that loads no embedded model."""
    by_words = {"search": "words"} if "docs" in settings else {}
    return Demur(model, **{"verifier": model, "cache": False} | by_words | settings)


def flags_for(server, folder=None):
    """The same for a command, with `server` replying as `librarian`."""
    models = ("--model", "openai:m", "--verifier", "openai:m", "--base-url", server.url)
    return (*models, *(("--docs", str(folder), "--search", "words") if folder else ()))
