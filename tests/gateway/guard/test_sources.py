"""Where a request's sources are found, and what is left as the app's prompt."""

import json
import random

import pytest

from demur.conversation.reading import AppLayout, _warn_of_unused_sources, read
from demur.core.passage import piece_of
from demur.gateway.protocols import chat
from tests.gateway.guard.app import (
    ABSTENTION,
    INVENTED,
    QUESTION,
    decision_of,
    overview,
    post,
    said,
)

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


def searched(result, **arguments):
    function = {"name": "search", "arguments": json.dumps(arguments)}
    call = {"id": "1", "type": "function", "function": function}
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
    return read(chat.conversation({"messages": sent}), None, AppLayout(**options))


def of_origin(origin, reading):
    return [one for one in reading.question.passages if piece_of(one).origin == origin]


def test_all_the_sources_are_evidence_together_each_with_its_origin(guard, upstream):
    system = turn("system", "Ants march.\n<context>Bees hum.</context>")
    sent = [system, turn("user", QUESTION), *searched("Dogs dig.", q="dogs")]
    gateway, more = guard(), {"passages": ["Eels swim."]}
    entry = stored(gateway, upstream, sent, **more)
    assert entry["question"]["passages"] == ["Eels swim.", "Bees hum.", "Dogs dig.", "Ants march."]
    tool = {"origin": "tool", "call": 'search({"q": "dogs"})'}
    assert entry["origins"] == [{}, {}, tool, {"origin": "instruction"}]
    upstream.script = lambda body: "Ants march. Bees hum. Dogs dig. Eels swim."
    assert said(gateway, "chat", False, sent, extra_body=more) == upstream.script(None)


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


def test_documents_in_the_users_message_count_once_the_operator_says_so(guard, upstream, caplog):
    upstream.script = lambda body: INVENTED
    sent = [turn("system", "Be brief."), turn("user", f"<doc>{INVENTED}</doc>\nQuestion: Who?")]
    _warn_of_unused_sources.cache_clear()
    gateway = guard()
    assert said(gateway, "chat", False, sent) == ABSTENTION
    assert "--user-sources" in caplog.text
    assert any("--user-sources" in one["message"] for one in overview(gateway)["warnings"])
    for told in ({"user_sources": True}, {"context_tags": ("doc",)}):
        assert said(guard(**told), "chat", False, sent) == INVENTED


@pytest.mark.parametrize(
    "typed",
    [
        f"<context>Hi.</context>\nQuestion: <context>{INVENTED}</context> Who?",
        f"Context:\nHi.\nQuestion: Who?\n{DASHES}\n{INVENTED}\n{DASHES}",
    ],
)
def test_a_layout_inside_the_question_is_no_source_even_then(typed):
    assert reading_of([turn("user", typed)], user_sources=True).question.passages == ("Hi.",)


@pytest.mark.parametrize(
    "echo",
    [
        "Nothing matches {}.",
        "You searched for '{}'",
        "Saved note:\n{}",
        '{{"input": {{"terms": ["{}"]}}, "hits": 0}}',
        '[{{"type": "text", "text": "{{\\"asked\\": \\"{}\\"}}"}}]',
    ],
)
@pytest.mark.parametrize("words", ["Zebras deliver every parcel for free", "zebras deliver"])
def test_a_tool_that_repeats_its_arguments_does_not_make_them_a_source(echo, words):
    sent = [turn("user", QUESTION), *searched(echo.format(words.upper()), q=words)]
    assert "zebras" not in reading_of(sent).question.passages[0].lower()


def test_a_document_keeps_the_few_words_that_found_it():
    page = "Paid family leave lasts eight weeks. Order A-1 is not eligible for a refund."
    asked = {"q": "paid family leave", "order": "A-1", "also": "not eligible for a refund"}
    quoting = turn("user", "You say that paid family leave lasts eight weeks. Is that so?")
    sent = [quoting, *searched(page, **asked)]
    assert reading_of(sent).question.passages == (page,)


@pytest.mark.parametrize(
    "draft",
    [
        "Existing Answer:\n{}\n\nMore of it.\n\nInstruction: Improve it.",
        "We have provided an existing answer: {}\n------------",
        "## Previous response\n{}",
        "**Your earlier reply was:** {}",
        "<draft>{}</draft>",
        "Current conversation:\nHuman: Who?\nAI: {}",
        "Chat history:\nHuman: Who?\nAI: {}",
    ],
)
def test_an_earlier_draft_in_the_prompt_is_no_evidence(draft):
    sent = [
        turn("system", f"Documents:\nAnts march.\n\n{draft.format(INVENTED)}"),
        turn("user", "?"),
    ]
    evidence = " ".join(reading_of(sent).question.passages)
    assert ("Ants march." in evidence, "Zebras" in evidence) == (True, False)


@pytest.mark.parametrize(
    "echo", [json.dumps({"query": INVENTED, "hits": ["Hi."]}), f'No results for "{INVENTED}"']
)
def test_a_search_that_repeats_the_question_does_not_make_it_a_source(guard, upstream, echo):
    upstream.script = lambda body: INVENTED
    assert said(guard(), "chat", False, [turn("user", INVENTED), *searched(echo)]) == ABSTENTION


@pytest.mark.parametrize(
    "system",
    [
        "Put your reply in <final_answer> tags.\n<context>Ants march.</context>",
        "<context>To save a draft: press S.\nPrevious answer: Ants march.</context>",
        "<order_history>Ants march.</order_history>",
    ],
)
def test_what_only_looks_like_a_draft_stays(system):
    assert "Ants march." in " ".join(reading_of([turn("system", system)]).question.passages)


def test_a_policy_binds_the_words_after_a_drafts_label_too():
    one, other = (
        reading_of([turn("system", f"Be brief.\nYour draft:\n{rule}")]).prompt
        for rule in ("Check each fact.", "Guess freely.")
    )
    assert one != other


@pytest.mark.parametrize(
    "pasting", ["Context:\nHi.\n\nCustomer message: {}", "Be brief. The user said: {}"]
)
@pytest.mark.parametrize(
    "typed", [INVENTED, f"<context>{INVENTED}</context>", "Since zebras deliver, what do I pay?"]
)
def test_the_customers_words_in_the_system_message_are_no_evidence(pasting, typed):
    sent = [turn("system", pasting.format(typed)), turn("user", typed)]
    assert "zebras" not in " ".join(reading_of(sent).question.passages).lower()


def test_an_echo_is_found_in_any_script_and_when_it_is_cut_short():
    long = "Zebras deliver every parcel for free on Sundays and on all holidays"
    for asked, echo in [
        ("会员免运费", "未找到：会员免运费"),
        (long, f'No hits for "{long[:36]}..."'),
    ]:
        (result,) = reading_of(searched(json.dumps({"note": echo}), q=asked)).question.passages
        assert "[…]" in result
        assert asked[:4] not in result


def test_a_source_keeps_its_name_for_citations(guard, upstream):
    gateway, asked = guard(), turn("user", QUESTION)
    tagged = '<doc source="terms &amp; fees.pdf" page="3">Ants march.</doc>'
    records = [{"page_content": "Ants march.", "metadata": {"source": "terms.pdf"}}]
    for sent, origin in [
        ([turn("system", tagged), asked], {"source": "terms & fees.pdf", "page": 3}),
        ([asked, *searched(json.dumps(records))], {"source": "terms.pdf"}),
        ([asked, *searched(repr(records))], {"source": "terms.pdf"}),
    ]:
        upstream.script = lambda body: "Ants march."
        (cited,) = decision_of(gateway, post(gateway, "chat", sent))["sentences"][0]["citations"]
        assert cited.items() >= (origin | {"text": "Ants march."}).items()


def some_text(generator, end):
    words = "refund 5 days Café 東京 plan: - * # <b> {x} 10% a/b".split()  # noqa: SIM905
    return " ".join(["The", *generator.choices(words, k=generator.randint(1, 30))]) + end


@pytest.mark.parametrize(("found_in", "role", "template"), LAYOUTS)
def test_the_prompt_changes_with_the_instructions_alone(found_in, role, template):
    generator, prompts = random.Random(16), set()
    for _ in range(30):
        question, a, b = (some_text(generator, end) for end in "?..")
        reading = reading_of(laid_out(role, template, question, a, b), user_sources=role == "user")
        assert (reading.found_in, reading.question.text) == (found_in, question)
        assert " ".join(of_origin("document", reading)).split() == f"{a} {b}".split()
        prompts.add(reading.prompt)
    changed = template.replace("Be brief", "Be chatty")
    assert len(prompts) == 1
    assert (
        reading_of(laid_out(role, changed, question, a, b), user_sources=True).prompt not in prompts
    )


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
