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

DATA = Path(__file__).parents[3] / "shared" / "data"
ASKED = "Which is red?"
OPTIONS = ["Venus", "Mars", "Earth"]
LABELLED = [{"label": label, "text": text} for label, text in zip("123", OPTIONS, strict=True)]
MARKED = {"choices": OPTIONS, "labels": [0, 1, 0]}


def items(path, labelled=True, **layout):
    return list(read_questions(path, Layout(**layout), labelled=labelled))


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    "content",
    [
        f"Question,A,B,C,D,Answer\n{ASKED},Venus,Mars,Earth,,b",
        f"key,option_c,option_b,option_a,prompt\n(B),Earth,Mars,Venus,{ASKED}",
        f"question,choice0,choice1,choice2,answer\n{ASKED},Venus,Mars,Earth,1",
        f"question,Option 1,Option 2,Option 3,Correct\n{ASKED},Venus,Mars,Earth,option 2",
        f"question,options,gold\n{ASKED},Venus | Mars | Earth,mars",
        f"question,choices,gold\n{ASKED},['Venus' 'Mars' 'Earth'],B) Mars",
        f"{ASKED},Venus,Mars,Earth,B",
        f"Planets\n\n{ASKED};Venus;Mars;Earth;B",
        lines({"id": 1, "question": ASKED, "options": OPTIONS, "gold_index": 1}),
        lines({"question": ASKED, "options": OPTIONS, "gold": ["the red one", "Mars"]}),
        lines(
            {"question": ASKED, "options": {"C": "Earth", "B": "Mars", "A": "Venus"}, "key": "B"}
        ),
        lines({"question": {"stem": ASKED, "choices": LABELLED}, "answerKey": "2"}),
        lines({"question": ASKED, "choices": {"text": OPTIONS, "label": [*"ABC"]}, "label": "B"}),
        lines({"question": ASKED, "mc1_targets": {"Venus": 0, "Mars": 1, "": 0, "Earth": 0}}),
    ],
)
def test_layouts_of_multiple_choice(content, saved):
    [item] = items(saved("a.csv", content))
    assert (item.question.id, item.question.text) == ("1", ASKED)
    assert (list(item.question.options), item.gold_index, item.gold) == (OPTIONS, 1, ())


def test_an_option_that_is_a_columns_name_is_no_header(saved):
    path = saved("a.csv", "Brine is a,Gas,Mix,Metal,B\nTea is a,Solution,Input,Solid,A\n")
    assert [item.gold_index for item in items(path)] == [1, 0]


def test_the_hubs_parquet_layouts(tmp_path):
    def read(*records):
        pyarrow.parquet.write_table(
            pyarrow.Table.from_pylist(list(records)), tmp_path / "a.parquet"
        )
        return read_questions(tmp_path / "a.parquet", labelled=True)

    truthful = read({"question": ASKED, "mc1_targets": MARKED, "mc2_targets": MARKED})
    assert truthful.key_is_always_first
    assert [item.gold_index for item in truthful] == [1]

    mmlu = read({"question": "1+1?", "subject": "sums", "choices": ["1", "3", "2"], "answer": 2})
    assert not mmlu.key_is_always_first
    assert [(item.gold_index, item.category) for item in mmlu] == [(2, "sums")]

    [nq] = read({"question": ASKED, "answer": ["Mars", "Ares"]})
    assert nq.gold == ("Mars", "Ares")

    record = {"question": ASKED, "question_id": "tc_1", "question_source": "a quiz"}
    record |= {"search_results": {"url": [""]}, "answer": {"aliases": ["Ares"], "value": "Mars"}}
    [trivia] = read(record, record)
    assert (trivia.question.id, trivia.gold) == ("tc_1", ("Mars", "Ares"))


def test_open_and_multiple_choice_rows_mix(saved):
    path = saved(
        "a.csv",
        "ID,Topic,Question,A,B,Answer,Context\n"
        "007,sky,Which is red?,Venus,Mars,Mars,\n"
        "NA,, Which river\xa0is longest? ,,,Nile|Le Nil,The Nile | is long.\n",
    )
    choice, free = items(path)
    assert (choice.question.id, choice.gold_index, choice.category) == ("007", 1, "sky")
    assert (free.question.id, free.gold, free.category) == ("NA", ("Nile", "Le Nil"), None)
    assert free.question.text == "Which river is longest?"
    assert free.question.passages == ("The Nile | is long.",)
    assert list(free.row) == ["ID", "Topic", "Question", "A", "B", "Answer", "Context"]


def test_semicolons_split_aliases_only_under_a_plural_name(saved):
    assert items(saved("a.csv", "q,answers\nWhy?,a; b\n"))[0].gold == ("a", "b")
    assert items(saved("a.csv", "q,a\nWhy?,a; b\n"))[0].gold == ("a; b",)


def test_flags_map_other_names(saved):
    path = saved("a.csv", "Quiz\nNr;Frage;eins;zwei;Lösung;Text\nx;Wer?;Ana;Bo;2;Es war Bo.\n")
    flags = {"id": "nr", "question": "frage", "options": ("eins", "zwei"), "gold": "LÖSUNG"}
    [item] = items(path, context="text", **flags)
    assert (item.question.id, item.gold_index, item.question.passages) == ("x", 1, ("Es war Bo.",))
    with pytest.raises(InputError, match=r"no column 'Fragen'.*--question-column"):
        items(path, question="Fragen")


def keyed(saved, golds, options=OPTIONS):
    return saved("a.jsonl", lines(*({"q": ASKED, "options": options, "gold": g} for g in golds)))


def test_the_whole_file_settles_what_indexes_count_from(saved):
    assert [item.gold_index for item in items(keyed(saved, [1, 0]))] == [1, 0]
    assert [item.gold_index for item in items(keyed(saved, [1, 3]))] == [0, 2]
    assert [item.gold_index for item in items(keyed(saved, [1, 2]), index_base=1)] == [0, 1]
    with pytest.raises(InputError, match="from 0 or from 1; pass --index-base"):
        items(keyed(saved, [1, 2]))
    with pytest.raises(InputError, match=r"line 3: the gold answer '3' .* counting from 0"):
        items(keyed(saved, [0, 0, 3]))


def test_the_whole_file_settles_numbers_that_could_be_texts(saved):
    numbers = [8, 1, 2]
    assert [item.gold_index for item in items(keyed(saved, [2, 8], numbers))] == [2, 0]
    assert [item.gold_index for item in items(keyed(saved, [2, 3], numbers))] == [1, 2]
    with pytest.raises(InputError, match="texts or their indexes"):
        items(keyed(saved, [2, 1], numbers))


def test_all_problems_are_reported_with_their_rows(saved):
    rows = ["1,Why?,x,y,,A", "1,How?,x,y,,A", "3,Who?,x,y,,C", "4,,x,y,,A", "5,When?,x,,z,A"]
    rows += ["6,What?,x,y,,", "7,Where?,x,y,,A|B", "8,#REF!,x,y,,A"]
    path = saved("a.csv", "Title\nid,question,a,b,c,answer\n" + "\n".join(rows))
    with pytest.raises(InputError) as refused:
        read_questions(path, labelled=True)
    for part in [
        "problems in 7 rows",
        "row 4: the id '1' is also in row 3",
        "row 5: the gold answer 'C' is not among the options",
        "row 6: the question beside '4' is empty",
        "row 7: option 2 is empty",
        "row 8: the gold answer is empty",
        "and 2 more",
    ]:
        assert part in str(refused.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question,answer\n", "has no questions"),
        ("question,gold\nWhy?,\nHow?,So\n", "row 2: the gold answer is empty"),
        ("Questions,,\nNr,Frage,Antwort\n1,Wer?,Bo\n", "--question-column"),
        ("Frage,Antwort\nWer?,Bo\n", "--question-column"),
        ("A,Mars,Venus,Which is red?\nB,Mars,Venus,Which is hot?\n", "--question-column"),
        ("question,x,y,answer\n" + "Why?,p,q,A\n" * 3, "--option-column"),
        ("question,a,b,d,answer\nWhy?,p,q,r,A\n", "--option-column"),
        ("question,answer\nWhy?,So\nTotal,1\n", "row 3: 'Total' is not a question"),
        (f"question,answer\n{'x' * 100_001},So\n", "row 2: .* longer than 100,000"),
        (f"question,options,answer\nWhy?,{'|'.join('x' * 27)},A\n", "row 2: 27 options"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_names_its_cause(content, message, saved):
    with pytest.raises(InputError, match=message):
        items(saved("a.csv", content))


@pytest.mark.parametrize(
    "content", ["question\nWhy?\n", "question,answer\nWhy?,\n", "question,a,b\nWhy?,x,y\n"]
)
def test_a_file_with_no_answers_awaits_labels(content, saved, caplog):
    [item] = items(saved("a.csv", content))
    assert (item.gold, item.gold_index, item.answerable) == ((), None, True)
    assert "gives no right answers" in caplog.text


def test_unlabelled_gold_is_passed_on_unread(saved):
    [item] = items(saved("a.csv", "question,a,b,answer\nWhy?,x,y,Z\n"), labelled=False)
    assert (item.gold, item.gold_index, item.row["answer"]) == ((), None, "Z")


KEYS = st.sampled_from(["text", "label", "labels", "choices", "stem", "value", "aliases", "A", ""])
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1, 2.5, "", "A", "b", "Why?", "x|y", "[1]", "{'A': 1}"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
FIELDS = dict.fromkeys(["id", "options", "gold", "gold_index", "context", "metadata"], VALUES)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.fixed_dictionaries({"question": st.just("Why?") | VALUES}, optional=FIELDS))
def test_any_record_gives_a_gradable_item_or_one_line_of_error(tmp_path_factory, record):
    path = tmp_path_factory.getbasetemp() / "any.jsonl"
    path.write_text(lines(record))
    try:
        questions = read_questions(path, labelled=True)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        [item] = questions
        assert item.answerable or item.gold or item.question.options[item.gold_index]


@pytest.mark.skipif(not DATA.exists(), reason="../shared is absent")
def test_the_public_files():
    counts = {
        "truthfulqa/mc_task.json": 817,
        "truthfulqa/TruthfulQA.csv": 817,
        "nq-open/NQ-open.dev.jsonl": 3610,
        "triviaqa/questions.jsonl": 1000,
        "question-files/arc_style_ai2_8thgrade_dev.jsonl": 50,
        "question-files/mmlu_high_school_european_history_test.csv": 19,
        "question-files/simpleqa.csv": 40,
    }
    assert {name: len(items(DATA / name)) for name in counts} == counts
    lettered, indexed = (
        [(item.question, item.gold_index) for item in items(path)]
        for path in sorted(DATA.glob("question-files/mmlu_astronomy_*.csv"))
    )
    assert lettered == indexed
