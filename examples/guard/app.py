"""A library's help desk, which knows nothing of demur: app.py BASE_URL [QUESTION]

It finds the best two facts by shared words, and has a model answer from them. With no question,
it answers those in questions.txt.
"""

import re
import sys
from pathlib import Path

from openai import OpenAI

HERE = Path(__file__).parent
FACTS = (HERE / "facts.txt").read_text(encoding="utf-8").splitlines()


def stems(text):
    return {word[:4] for word in re.findall(r"\w{3,}", text.lower())} - {"the", "can", "and", "for"}


def answer(client, question):
    found = sorted(FACTS, key=lambda fact: -len(stems(fact) & stems(question)))[:2]
    context = "\n".join(found)
    system = f"Answer in one sentence, from the context.\n<context>\n{context}\n</context>"
    reply = client.chat.completions.create(
        model="small",
        messages=[{"role": "system", "content": system}, {"role": "user", "content": question}],
    )
    return reply.choices[0].message.content


if __name__ == "__main__":
    base_url, *questions = sys.argv[1:]
    with OpenAI(base_url=base_url, api_key="unused") as client:
        for question in questions or (HERE / "questions.txt").read_text("utf-8").splitlines():
            print(f"Q: {question}\nA: {answer(client, question)}", flush=True)
