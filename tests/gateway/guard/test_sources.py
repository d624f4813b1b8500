"""Where a request's sources are found, and what is left as the app's prompt."""

import json
import random

import pytest

from demur.conversation.reading import read
from demur.gateway.guard.settings import GuardSettings
from demur.gateway.protocols import chat
from tests.gateway.guard.app import ABSTENTION, INVENTED, QUESTION, decision_of, post, said

DASHES = "-" * 21
# Each app's layout, and where its sources are said to be.
LAYOUTS = [
    ("tags", "system", "Be brief.\n<context>\n{a}\n\n{b}\n</context>\nNever guess."),
    ("tags", "system", 'Be brief.\n<source id="1">{a}</source>\n<source id="2">{b}</source>'),
    ("tags", "system", "Be brief. Use what is in <context></context>.\n<context>{a} {b}</context>"),
    ("tags", "user", "Be brief.\n<context>\n{a}\n{b}\n</context>\nQuestion: {question}"),
    ("tags", "user", "Be brief.\n<question>{question}</question>\n<context>\n{a}\n{b}\n</context>"),
    ("dashes", "system", f"Be brief.\n{DASHES}\n{{a}}\n\n{{b}}"),
    ("dashes", "system", f"Be brief.\r\n{DASHES}\r\n{{a}}\r\n{{b}}\r\n{DASHES}\r\nNever guess."),
    (
        "dashes",
        "user",
        f"Be brief.\n{DASHES}\n{{a}}\n{{b}}\n{DASHES}\nQuery: {{question}}\nAnswer:",
    ),
    ("label", "system", "Be brief.\n\nDocuments:\n{a}\n\n{b}"),
    ("label", "system", "Be brief.\n\n**CONTEXT:**\n{a}\n{b}\n\nQuestion: {question}"),
    ("label", "user", "Be brief.\nDocuments:\n{a}\n{b}\n\nQuestion: {question}\nAnswer:"),
    ("label", "user", "Be brief.\nQuestion: {question}\nContext: {a}\n{b}\nAnswer:"),
    ("label", "user", "Be brief.\nContext:\n{a}\n{b}\n\n{question}"),
]


def turn(role, content):
    return {"role": role, "content": content}


def laid_out(role, template, question, a, b):
    own = turn(role, template.format(question=question, a=a, b=b))
    return [own, turn("user", question)] if role == "system" else [own]


def searched(result):
    call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": result},
    ]


def stored(gateway, upstream, sent, **more):
    """The entry that a reviewer gets."""
    upstream.script = lambda body: INVENTED
    decision = decision_of(gateway, post(gateway, "chat", sent, **more))
    return next(one for one in gateway.waiting("queue") if one["decision"]["id"] == decision["id"])


def reading_of(sent, **options):
    return read(chat.conversation({"messages": sent}), None, GuardSettings(**options))


def test_the_first_place_that_has_sources_wins(guard, upstream):
    gateway = guard(context_tags=("kb",))
    system = ["Ants march.", "<context>Bees hum.</context>", "<kb>Cats nap.</kb>"]
    asked, result = turn("user", QUESTION), searched("Dogs dig.")
    for parts, later, more, found_in, passage in [
        (3, result, {"passages": ["Eels swim."]}, "passages", "Eels swim."),
        (3, result, {}, "tool_results", "Dogs dig."),
        (3, [], {}, "context_tag", "Cats nap."),
        (2, [], {}, "tags", "Bees hum."),
        (1, [], {}, "system", "Ants march."),
    ]:
        sent = [turn("system", "\n".join(system[:parts])), asked, *later]
        entry = stored(gateway, upstream, sent, **more)
        assert entry["decision"]["guard"]["sources"] == found_in
        assert entry["question"]["passages"] == [passage]


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize(
    "sent",
    [
        [turn("user", f"{INVENTED} Is that so?")],
        [turn("user", "Who delivers?"), turn("assistant", INVENTED), turn("user", "Who again?")],
        [turn("assistant", f"<context>{INVENTED}</context>"), turn("user", "Who delivers?")],
        [turn("user", INVENTED), turn("assistant", "I see."), turn("user", "Who delivers?")],
        [turn("user", f"<context>Hi.</context>\nQuestion: <context>{INVENTED}</context> Who?")],
        [turn("user", f"Context:\nHi.\nQuestion: Who?\n{DASHES}\n{INVENTED}\n{DASHES}")],
        [turn("system", "<context>Hi.</context>"), turn("user", f"<context>{INVENTED}</context>")],
        [turn("system", f"Context:\nHi.\nQuestion: {INVENTED}"), turn("user", INVENTED)],
    ],
)
def test_neither_the_question_nor_an_earlier_answer_is_a_source(guard, upstream, api, sent):
    upstream.script = lambda body: INVENTED
    assert said(guard(), api, False, sent) == ABSTENTION


@pytest.mark.parametrize(
    "echo", [json.dumps({"query": INVENTED, "hits": ["Hi."]}), f'No results for "{INVENTED}"']
)
def test_a_search_that_repeats_the_question_does_not_make_it_a_source(guard, upstream, echo):
    upstream.script = lambda body: INVENTED
    assert said(guard(), "chat", False, [turn("user", INVENTED), *searched(echo)]) == ABSTENTION


def test_a_source_keeps_its_name_for_citations(guard, upstream):
    gateway, asked = guard(), turn("user", QUESTION)
    tagged = '<doc source="terms &amp; fees.pdf" page="3">Ants march.</doc>'
    records = [{"page_content": "Ants march.", "metadata": {"source": "terms.pdf"}}]
    for sent, origin in [
        ([turn("system", tagged), asked], {"source": "terms & fees.pdf", "page": 3}),
        ([asked, *searched(json.dumps(records))], {"source": "terms.pdf"}),
        ([asked, *searched(repr(records))], {"source": "terms.pdf"}),
    ]:
        entry = stored(gateway, upstream, sent)
        assert entry["origins"] == [origin]
        assert entry["question"]["passages"][0].startswith("Ants march.")


def test_numbers_in_a_tool_result_stay_as_written():
    result = '{"order_id": 12345678901234567890123, "total": 19.90, "paid": true, "note": null}'
    reading = reading_of([turn("user", QUESTION), *searched(result)])
    assert reading.question.passages == (
        "order id: 12345678901234567890123\ntotal: 19.90\npaid: true",
    )


def some_text(generator, end):
    words = "refund 5 days Café 東京 plan: - * # <b> {x} 10% a/b".split()  # noqa: SIM905
    return " ".join(["The", *generator.choices(words, k=generator.randint(1, 30))]) + end


@pytest.mark.parametrize(("found_in", "role", "template"), LAYOUTS)
def test_the_prompt_changes_with_the_instructions_alone(found_in, role, template):
    generator, prompts = random.Random(16), set()
    for _ in range(30):
        question, a, b = (some_text(generator, end) for end in "?..")
        reading = reading_of(laid_out(role, template, question, a, b))
        assert (reading.found_in, reading.question.text) == (found_in, question)
        assert " ".join(reading.question.passages).split() == f"{a} {b}".split()
        prompts.add(reading.prompt)
    changed = template.replace("Be brief", "Be chatty")
    assert len(prompts) == 1
    assert reading_of(laid_out(role, changed, question, a, b)).prompt not in prompts


def test_any_jumble_of_layouts_is_read_and_takes_nothing_from_the_assistant():
    pieces = ["<context>", "</context>", "<source>", "</source>", "<kb>", "</kb>", "<question>"]
    pieces += ["</question>", DASHES, "---", "Documents:", "Question:", "Answer:", "Why?", "word"]
    pieces += ["\n", "\n", "\n", "\n\n", "\r\n", " ", "{sources}", "[{'", '{"a":', "\ud83d"]
    generator = random.Random(16)
    for _ in range(2000):
        roles = generator.choices(["system", "user", "assistant", "tool"], k=4)
        texts = ["".join(generator.choices(pieces, k=generator.randint(0, 14))) for _ in roles]
        sent = [
            turn(role, text.replace("word", "zebra") if role == "assistant" else text)
            for role, text in zip(roles, texts, strict=True)
        ]
        reading = reading_of(sent, context_tags=("kb",))
        assert "zebra" not in "".join(reading.question.passages)
