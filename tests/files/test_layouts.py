"""Other tools' files are read as they are meant, and no column is chosen by a guess."""

import csv
import io
import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.core.question import Question
from demur.errors import InputError
from demur.files.given_answers import read_answers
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

    def read(*rows, labelled=True, reader=read_questions, **layout):
        write = json_lines if request.param == "a.jsonl" else as_pandas_writes
        path = saved(request.param, write(*rows))
        return list(reader(path, Layout(**layout), labelled=labelled))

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
    "key", ["ground_truths", "Expected Output", "ideal", "true-answer", "GOLD"]
)
def test_a_name_that_can_only_be_a_key_is_the_key(key, reply, read, caplog):
    [item] = read({"question": ASKED, reply: "noon", key: "nine"})
    assert (item.gold, caplog.text) == (("nine",), "")


GOLDEN = {"input": ASKED, "actual_output": "noon", "expected_output": "nine"}


@pytest.mark.parametrize(
    "row",
    [
        {"question": ASKED, "answer": "noon", "contexts": [OPENS], "ground_truths": ["nine"]},
        {"question": ASKED, "answer": "noon", "contexts": [OPENS], "ground_truth": "nine"}
        | {"ground_truths": ["nine"], "context_precision": 0.5, "faithfulness": 1.0},
        {"user_input": ASKED, "retrieved_contexts": [OPENS], "reference_contexts": [SHUTS]}
        | {"response": "noon", "reference": "nine", "retrieved_context_ids": ["a"]},
        {"user_input": ASKED, "reference_contexts": [OPENS], "response": "noon"}
        | {"reference": "nine", "synthesizer_name": "single_hop"},
        GOLDEN | {"retrieval_context": OPENS, "context": SHUTS, "source_file": "desk.md"},
        GOLDEN | {"retrieval_context": None, "context": [OPENS], "source_file": None},
    ],
)
def test_ragas_and_deepeval_need_no_flag(row, read, caplog):
    [asked] = read(row)
    [checked] = read(row, reader=read_answers, labelled=False)
    for question in (asked.question, checked.question):
        assert (question.text, question.passages) == (ASKED, (OPENS,))
    assert (asked.gold, checked.question.answer, caplog.text) == (("nine",), "noon", "")


def test_a_spreadsheet_with_notes_of_its_own_needs_no_flag(read, caplog):
    notes = {"Source document": "Front desk staff handbook", "Topic": "Hours", "Reference": ""}
    notes |= {"Notes": SHUTS, "Conversation": 17, "System": "gpt-4.1", "Edit history": SHUTS}
    [item] = read({"ID": "a", "Question": ASKED, "Answer": "nine"} | notes)
    assert (item.question, item.gold, caplog.text) == (Question(ASKED, id="a"), ("nine",), "")


CHECKED = {"question": ASKED, "context": OPENS, "answer": "At nine.", "correct": True}
RIVALS = [
    (read_questions, KEYED, "gold", {"ground_truth": "ten"}, "gold"),
    (read_questions, {"q": ASKED, "answer": "nine"}, "answer", {"reference": "Page 3"}, "gold"),
    (read_questions, {"q": ASKED, "answer": "nine"}, "answer", {"correct": False}, "gold"),
    (read_questions, KEYED, "question", {"prompt": "Be brief."}, "question"),
    (read_questions, KEYED | {"qid": 1}, "qid", {"uid": 2}, "id"),
    (read_questions, KEYED | {"context": OPENS}, "context", {"passages": SHUTS}, "context"),
    (read_answers, CHECKED, "answer", {"response": "At ten."}, "answer"),
    (read_answers, CHECKED, "answer", {"demur_answer": "At ten."}, "answer"),
    (read_answers, CHECKED, "correct", {"supported": False}, "gold"),
    (read_answers, CHECKED, "context", {"knowledge": SHUTS}, "context"),
]


@pytest.mark.parametrize(("reader", "row", "column", "rival", "role"), RIVALS)
def test_several_candidates_stop_until_a_flag_chooses(reader, row, column, rival, role, read):
    def meant(*rows, **layout):
        items = read(*rows, reader=reader, **layout)
        return [(item.question, item.gold, item.supported) for item in items]

    [name] = rival
    with pytest.raises(InputError, match=f"--{role}-column") as refused:
        meant(row | rival)
    assert all(repr(one) in str(refused.value) for one in (column, name))
    assert meant(row | rival, **{role: column}) == meant(row)
    # An empty column is no rival, and nor is a copy.
    assert meant({name: None} | row) == meant({name: row[column]} | row) == meant(row)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"system": "Be brief.", "system_prompt": "Be kind."}, "'system_prompt' or 'system'"),
        ({"history": "User: Hi", "messages": "User: Bye"}, "'history' or 'messages'"),
        ({"gold_url": "https://a.org", "gold_file": "b.md"}, "'gold_file' or 'gold_url'"),
        ({"options": "nine|ten", "A": "ten", "B": "nine"}, "'options' or in 'A', 'B'"),
    ],
)
def test_other_rivals_are_named(fields, message, read):
    with pytest.raises(InputError, match=message):
        read(KEYED | fields)


@pytest.mark.parametrize("index", ["gold_index", "correct_index"])
def test_an_index_and_an_answer_must_agree(index, read):
    row = {"question": ASKED, "options": ["nine", "ten"], "answer": "B", index: 0}
    with pytest.raises(InputError, match=f"'{index}' and 'answer' name different options"):
        read(row)
    assert read(row, gold=index)[0].gold_index == read(row | {"answer": "A"})[0].gold_index == 0
    assert read(row, gold="answer")[0].gold_index == 1


@pytest.mark.parametrize(
    "fields",
    [
        {"answer": "noon", "expected_output": None},
        {"response": "noon"},
        {"answer": "noon", "contexts": [OPENS]},
    ],
)
def test_a_systems_answers_do_not_stand_in_for_a_missing_key(fields, read, caplog):
    row = {"question": ASKED} | fields
    assert read(row)[0].gold == ()
    assert "--gold-column" in caplog.text
    assert read(row, gold=next(iter(fields)))[0].gold == ("noon",)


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
        (("question", "reference", "answer"), ()),
        (("question", "answer", "prediction"), ()),
        (("question", "answer", "prediction"), ("--gold-column", "answer")),
    ],
)
def test_grade_tells_the_key_from_the_answer(fields, flags, saved, tmp_path):
    rows = [dict(zip(fields, (ASKED, ["nine"], reply), strict=True)) for reply in ("nine", "ten")]
    file, out = saved("a.csv", as_pandas_writes(*rows)), tmp_path / "out.jsonl"
    assert run_demur("grade", file, "-o", out, *flags).returncode == 0
    assert [row["correct"] for row in rows_of(out)] == [True, False]


def test_grade_says_when_an_answer_is_too_long_for_the_rules(saved, tmp_path):
    long = {"question": ASKED, "gold": "nine " * 1001, "answer": "ten " * 1000}
    file = saved("a.jsonl", json_lines(KEYED | {"answer": "nine"}, long))
    done = run_demur("grade", file, "-o", tmp_path / "out.jsonl")
    assert "1 right, 1 too long for the rules" in " ".join(done.stdout.split())
    assert [row["correct"] for row in rows_of(tmp_path / "out.jsonl")] == [True, None]


def test_grade_does_not_choose_between_two_systems(saved, tmp_path):
    file = saved("a.csv", as_pandas_writes(KEYED | {"answer": "nine", "response": "ten"}))
    done = run_demur("grade", file, "-o", tmp_path / "out.csv")
    assert (done.returncode, "'answer' or 'response'" in done.stderr) == (2, True)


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


@pytest.mark.parametrize("name", ["evidence", "Top Chunks", "text", "relevant_docs"])
def test_text_that_may_be_passages_is_never_left_for_the_models_memory(name, read):
    row = KEYED | {name: [SHUTS]}
    with pytest.raises(InputError, match=f"'{name}' may hold passages.*--context-column none"):
        read(row)
    assert read(row, context=name)[0].question.passages == (SHUTS,)
    assert read(row | {"contexts": [OPENS]})[0].question.passages == (OPENS,)
    assert not read(row, context="None")[0].question.kind.passages


def test_passages_for_grading_do_not_reach_the_model(read):
    assert not read(KEYED | {"gold_paragraph": OPENS})[0].question.kind.passages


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


def test_a_system_prompt_beside_the_list_of_questions_is_not_lost(saved):
    def questions(name):
        path = saved("a.json", json.dumps({"system_prompt": "Be brief.", name: [KEYED]}))
        return [item.question for item in read_questions(path, labelled=True)]

    assert questions("data") == [Question(ASKED, id="1", system="Be brief.")]
    with pytest.raises(InputError, match=r"no column 'question' .*'system_prompt', 'tests'"):
        questions("tests")


@pytest.mark.parametrize(
    "fields", [{"history": "Asthma since 2019."}, {"instruction": "Answer in French."}]
)
def test_text_that_may_be_for_the_model_is_not_left_out(fields, read):
    with pytest.raises(InputError, match="rename"):
        read(KEYED | fields)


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
