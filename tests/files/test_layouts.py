"""Other tools' files are read as they are meant, and what is left out is named."""

import csv
import io
import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.errors import InputError
from demur.files.layout import Layout
from demur.files.questions import read_questions
from tests.support.quiz import run_demur, scripted
from tests.support.server import Raw, StandIn

FAULTS = (Path(__file__).parents[1] / "fixtures/faults.jsonl").read_text(encoding="utf-8")
CASES = [case for case in map(json.loads, FAULTS.splitlines()) if case["command"] == "eval"]
ASKED, OPENS, SHUTS = "When does the desk open?", "The desk opens at nine.", "It shuts at five."
KEYED = {"question": ASKED, "gold": "nine"}
EARLIER = (("user", "Hello."), ("assistant", "How can I help?"))
NINE = {
    "claim": f'QUOTE: "{OPENS}"\nFACT: {OPENS}\nCONFIDENCE: 95',
    "answer": "Answer: nine",
    "direct": "Answer: nine",
}


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_pandas_writes(*rows):
    writer = csv.DictWriter(text := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


@pytest.fixture(params=["a.jsonl", "a.csv"])
def read(request, saved):
    """The items of these rows, in each of two formats."""

    def read(*rows, labelled=True, **layout):
        write = json_lines if request.param == "a.jsonl" else as_pandas_writes
        path = saved(request.param, write(*rows))
        return list(read_questions(path, Layout(**layout), labelled=labelled))

    return read


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def conditions(run):
    return json.loads((run / "summary.json").read_text())["conditions"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_reported_faults(case, saved, tmp_path):
    file = saved(case["file"], case["text"])
    with StandIn(lambda prompt, body: case["model_reply"]) as server:
        done = run_demur(
            "eval", file, "-o", tmp_path / "run", "--conditions", "direct", server=server
        )
    assert done.returncode == 0, done.stderr
    [direct] = conditions(tmp_path / "run")
    sent = any(OPENS in prompt for prompt in server.prompts)
    assert {"correct": direct["correct"], "passage_sent": sent} == case["expected"]


@pytest.mark.parametrize("reply", ["answer", "Response", "actual_output", "solution"])
@pytest.mark.parametrize(
    "key",
    ["ground_truths", "Expected Output", "reference", "target", "ideal", "true-answer", "GOLD"],
)
def test_a_column_that_can_only_be_a_key_wins_and_is_named(key, reply, read, caplog):
    [item] = read({"question": ASKED, reply: "noon", key: "nine"})
    assert item.gold == ("nine",)
    assert f"took {key!r} as the answer key, and not {reply!r}" in caplog.text


def test_two_keys_are_named_only_if_they_differ(read, caplog):
    same = KEYED | {"ground_truth": "Nine"}
    read(same)
    assert not caplog.text
    assert read(same, KEYED | {"ground_truth": "ten"})[1].gold == ("nine",)
    assert "took 'gold' as the answer key, and not 'ground_truth' (which differs" in caplog.text
    caplog.clear()
    assert read(KEYED | {"ground_truth": "ten"}, gold="ground_truth")[0].gold == ("ten",)
    assert not caplog.text


@pytest.mark.parametrize("index", ["gold_index", "correct_index"])
def test_an_index_overrules_a_systems_choice_aloud(index, read, caplog):
    [item] = read({"question": ASKED, "options": ["nine", "ten"], "answer": "B", index: 0})
    assert item.gold_index == 0
    assert f"took {index!r} as the answer key, and not 'answer' (which differs" in caplog.text


def test_an_empty_key_is_not_replaced_by_a_systems_answers(read, caplog):
    with pytest.raises(InputError, match=r"empty in every .* 'expected_output'.* 'answer'"):
        read({"question": ASKED, "answer": "noon", "expected_output": None})
    assert read({"user_input": ASKED, "response": "noon"})[0].gold == ()
    assert "--gold-column" in caplog.text


def test_a_ragas_file_with_no_key_gets_a_warning(read, caplog):
    read({"question": ASKED, "answer": "noon", "contexts": [OPENS]})
    assert "in a ragas file it is a system's reply" in caplog.text


def test_a_reference_that_cites_a_source_is_no_key(read):
    for cited in ("", "https://example.org/desk", "handbook.pdf"):
        assert read({"question": ASKED, "answer": "nine", "reference": cited})[0].gold == ("nine",)
    choice = {"question": ASKED, "A": "ten", "B": "nine", "answer": "B", "reference": "Chapter 3"}
    assert read(choice)[0].gold_index == 1
    stem = {"stem": ASKED, "choices": ["ten", "nine"]}
    assert read({"question": stem, "answer": "B", "reference": "Chapter 3"})[0].gold_index == 1


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_demurs_own_answers_are_graded_and_never_the_key(output, saved, tmp_path):
    out, graded = tmp_path / output, tmp_path / "graded.jsonl"
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": ASKED}]
    with StandIn(scripted()) as server:
        keyed = saved("a.jsonl", json_lines({"input": chat, "answer": "nine"}))
        run_demur("answer", keyed, "-o", out, server=server)
        [item] = read_questions(out, labelled=True)
        assert (item.gold, item.question.system, item.question.history) == (
            ("nine",),
            "Be brief.",
            (),
        )
        assert run_demur("grade", out, "-o", graded).stderr == ""
        assert [row["correct"] for row in rows_of(graded)] == [False]
        run_demur("answer", saved("b.txt", ASKED), "-o", out, server=server)
    assert [item.gold for item in read_questions(out, labelled=True)] == [()]


@pytest.mark.parametrize(
    ("fields", "flags"),
    [
        (("question", "ground_truths", "answer"), ()),
        (("user_input", "reference", "response"), ()),
        (("input", "expected_output", "actual_output"), ()),
        (("question", "right_answer", "hallucinated_answer"), ()),
        (("question", "answer", "prediction"), ()),
        (("question", "answer", "prediction"), ("--gold-column", "answer")),
    ],
)
def test_grade_tells_the_key_from_the_answer(fields, flags, saved, tmp_path):
    rows = [dict(zip(fields, (ASKED, ["nine"], reply), strict=True)) for reply in ("nine", "ten")]
    file, out = saved("a.csv", as_pandas_writes(*rows)), tmp_path / "out.jsonl"
    assert run_demur("grade", file, "-o", out, *flags).returncode == 0
    assert [row["correct"] for row in rows_of(out)] == [True, False]


@pytest.mark.parametrize(
    "fields",
    [
        {"retrieved_contexts": [OPENS, SHUTS]},
        {"Reference Contexts": [OPENS, SHUTS]},
        {"context": None, "retrieval_context": [OPENS, SHUTS]},
        {"context": None, "retrieval_context": f"{OPENS}|{SHUTS}"},
        {"contexts": f"['{OPENS}'\n '{SHUTS}']", "context_recall": 0.5, "doc_ids": ["a.pdf"]},
        {"contexts": f"['{OPENS}',\xa0'{SHUTS}']"},
        {"knowledge": [OPENS, "", None, SHUTS]},
        {"context": [{"page_content": OPENS, "metadata": {"page": 1}}, {"content": SHUTS}]},
        {"source_documents": [{"kwargs": {"page_content": text}} for text in (OPENS, SHUTS)]},
        {"context": f"[Document(metadata={{}}, page_content='{OPENS}'), '{SHUTS}']"},
        {"passages": {"title": ["a", "b"], "text": [OPENS, SHUTS]}},
    ],
)
def test_layouts_of_passages(fields, read, caplog):
    [item] = read(KEYED | fields)
    assert (item.question.passages, caplog.text) == ((OPENS, SHUTS), "")


@pytest.mark.parametrize("text", ["| day | hour |\n|---|---|\n| Mon | 9 |", "P(A | B)", "[f(1)]"])
def test_a_passage_that_only_looks_like_several_stays_whole(text, read):
    assert read(KEYED | {"retrieval_context": text})[0].question.passages == (text,)


@pytest.mark.parametrize("left", ["reference_contexts", "context", "evidence", "Top Chunks"])
def test_passages_that_are_left_are_named(left, read, caplog):
    [item] = read(KEYED | {left: [SHUTS], "retrieved_contexts": [OPENS]})
    assert item.question.passages == (OPENS,)
    assert f"no passage is taken from {left!r}" in caplog.text


@pytest.mark.parametrize("blank", [None, "", " ", [], "[ ]", [""], [None], {}, "None", "nan"])
def test_a_blank_context_means_nothing_was_found(blank, read, caplog):
    nothing, found = KEYED | {"contexts": blank}, KEYED | {"contexts": [OPENS]}
    for labelled in (True, False):
        items = read(nothing, found, labelled=labelled)
        assert [item.question.found_nothing for item in items] == [True, False]
    assert all(item.question.found_nothing for item in read(nothing, nothing))
    assert "2 of 2 questions have no passage in 'contexts', and will be declined" in caplog.text


def test_the_blank_columns_that_deepeval_always_writes_are_no_search(read):
    golden = {"input": ASKED, "expected_output": "nine", "retrieval_context": None, "context": None}
    assert not read(golden)[0].question.kind.passages
    assert read(golden | {"retrieval_context": []})[0].question.found_nothing


def test_a_search_that_found_nothing_is_not_replaced_by_the_reference_passages(read):
    [item] = read(KEYED | {"retrieved_contexts": [], "reference_contexts": [OPENS]})
    assert item.question.found_nothing


@pytest.mark.parametrize("command", ["answer", "eval"])
def test_a_search_that_found_nothing_is_declined_also_after_resuming(command, saved, tmp_path):
    rows = [KEYED | {"question": "Who is on duty?", "context": []}, KEYED | {"context": [OPENS]}]
    out = tmp_path / ("run" if command == "eval" else "out.jsonl")
    arguments = (command, saved("a.csv", as_pandas_writes(*rows)), "-o", out)
    replies = [lambda *_: Raw(400, {"error": {"message": "no"}})]
    with StandIn(lambda *asked: replies[0](*asked)) as server:
        assert run_demur(*arguments, server=server).returncode == 1
        replies[0] = scripted(**NINE)
        assert run_demur(*arguments, server=server).returncode == 0
    assert not any("on duty" in prompt for prompt in server.prompts)
    if command == "answer":
        assert [(row["cause"], row["answer"]) for row in rows_of(out)] == [
            ("no_passages", None),
            (None, "nine"),
        ]
    else:
        assert run_demur("eval", out, "-o", out).returncode == 0
        assert [(row["correct"], row["abstained"]) for row in conditions(out)] == [(1, 1)] * 2


def squad(form, tmp_path):
    spans = [{"text": "nine", "answer_start": 18}, {"text": "at nine", "answer_start": 15}]
    qas = [
        {"id": "a", "question": ASKED, "answers": spans, "is_impossible": False},
        {"id": "b", "question": "When does the bank open?", "answers": [], "is_impossible": True},
    ]
    qas[1]["plausible_answers"] = spans
    articles = [{"id": 7, "title": "Desk", "paragraphs": [{"context": OPENS, "qas": qas}]}]
    flat = [
        {"id": one["id"], "title": "Desk", "context": OPENS, "question": one["question"]}
        | {"answers": {name: [span[name] for span in one["answers"]] for name in spans[0]}}
        for one in qas
    ]
    printed = "{{'text': array({text}, dtype=object), 'answer_start': array({answer_start})}}"
    path = tmp_path / form
    if form == "hub.parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(flat), path)
        return path
    texts = {
        "nested.json": json.dumps({"version": "v2.0", "data": articles}, indent=1),
        "nested.jsonl": json_lines({"version": "v2.0", "data": articles}),
        "articles.jsonl": json_lines(*articles),
        "hub.jsonl": json_lines(*flat),
        "hub.csv": as_pandas_writes(
            *(row | {"answers": printed.format(**row["answers"])} for row in flat)
        ),
    }
    path.write_text(texts[form])
    return path


@pytest.mark.parametrize(
    "form", ["nested.json", "nested.jsonl", "articles.jsonl", "hub.jsonl", "hub.csv", "hub.parquet"]
)
def test_layouts_of_squad(form, tmp_path, caplog):
    items = read_questions(squad(form, tmp_path), labelled=True)
    assert [(item.question.id, item.question.passages, item.gold) for item in items] == [
        ("a", (OPENS,), ("nine", "at nine")),
        ("b", (OPENS,), ()),
    ]
    assert "1 of 2 questions have no answer" in caplog.text


def test_any_answer_to_an_unanswerable_question_is_wrong_whatever_a_judge_says(tmp_path):
    file, run = squad("nested.json", tmp_path), tmp_path / "run"
    with StandIn(scripted(**NINE)) as server:
        arguments = ("--conditions", "direct", "--judge", "openai:judge")
        assert run_demur("eval", file, "-o", run, *arguments, server=server).returncode == 0
    assert [(row["correct"], row["wrong"]) for row in conditions(run)] == [(1, 1)]


def test_only_a_marked_question_may_lack_an_answer(read):
    assert read({"question": ASKED, "answerable": False, "reference": "No idea."})[0].gold == ()
    with pytest.raises(InputError, match="the gold answer is empty"):
        read(
            {"question": ASKED, "answerable": True, "gold": []},
            {"question": "Why?", "answerable": True, "gold": ["So"]},
        )


def said(role, content, **more):
    return {"role": role, "content": content, **more}


CHAT = [said("system", "Be brief."), *(said(*turn) for turn in EARLIER), said("user", ASKED)]
EXAMPLES = [said("system", text, name=f"example_{role}") for role, text in EARLIER]
BRIEF = {"question": ASKED, "system": "Be brief."}


@pytest.mark.parametrize(
    "fields",
    [
        {"input": CHAT},
        {"messages": [*CHAT[:-1], said("assistant", None), CHAT[-1]]},
        {"input": [CHAT[0], *EXAMPLES, said("user", [{"type": "input_text", "text": ASKED}])]},
        {"item": {"input": CHAT}},
        {"question": ASKED, "messages": [*CHAT, said("assistant", "At nine.")]},
        BRIEF | {"history": [list(turn) for turn in EARLIER]},
        BRIEF | {"history": CHAT[1:]},
        BRIEF | {"Chat History": [[text for _, text in EARLIER]]},
        BRIEF | {"history": [{"answer": "How can I help?", "question": "Hello."}]},
        BRIEF | {"history": "User: Hello.\nAssistant: How can I help?"},
        BRIEF
        | {"history": "[HumanMessage(content='Hello.'), AIMessage(content='How can I help?')]"},
    ],
)
def test_layouts_of_a_conversation(fields, read, caplog):
    [item] = read(fields | {"ideal": ["nine", "9"]})
    question = item.question
    assert (question.text, question.system, question.history) == (ASKED, "Be brief.", EARLIER)
    assert (item.gold, caplog.text) == (("nine", "9"), "")


def test_a_prompt_may_be_all_in_a_system_message_and_one_record_a_whole_file(saved):
    path = saved("a.json", json.dumps({"input": [said("system", ASKED)], "ideal": ["nine"]}))
    [item] = read_questions(path, labelled=True)
    assert (item.question.text, item.question.system) == (ASKED, None)


@pytest.mark.parametrize(
    "fields", [{"system": "gpt-4.1"}, {"history": "Asthma since 2019."}, {"instruction": "Say."}]
)
def test_what_is_no_conversation_is_named_and_not_sent(fields, read, caplog):
    [item] = read(KEYED | fields)
    assert (item.question.system, item.question.history) == (None, ())
    assert f"the model is not shown {next(iter(fields))!r}" in caplog.text


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (said("assistant", "nine"), "end with the assistant's"),
        (said("tool", "9:00"), "a tool's call or result"),
        (said("user", [{"type": "image_url", "image_url": {}}]), "give text only"),
        (said("usr", "And then?"), "'usr' is no role"),
        ("And then?", "is not a turn of a conversation"),
    ],
)
def test_a_chat_that_cannot_be_asked_names_its_cause(last, message, read):
    with pytest.raises(InputError, match=message):
        read({"input": [*CHAT, last], "ideal": "nine"})


KEYS = st.sampled_from(["role", "content", "text", "qas", "question", "gold", "answer_start", "q"])
VALUES = st.recursive(
    st.sampled_from([None, 0, "", "user", "system", "assistant", "Why?", "user: a", "[array()]"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
NAMES = ["input", "item", "data", "history", "system", "knowledge", "answer", "reference", "ideal"]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.dictionaries(st.sampled_from(NAMES), VALUES), min_size=1, max_size=2))
def test_any_records_give_questions_or_one_line_of_error(tmp_path_factory, records):
    path = tmp_path_factory.getbasetemp() / "layouts.jsonl"
    path.write_text(json_lines(*records))
    try:
        questions = read_questions(path, labelled=True)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert len(list(questions)) == len(questions) > 0
