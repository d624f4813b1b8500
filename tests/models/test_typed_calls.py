"""A typed call is stored as earlier releases stored it, so their caches and runs still serve."""

import pytest

from demur.core.calls import Reply, Request
from demur.core.collection import Collection
from demur.core.passage import Passage
from demur.core.shape import Fixed
from demur.core.typed_calls import Chances, Found, Rank, Read, Result, Search, Span, Verify
from demur.formats.calls import as_stored, from_stored, stored_request

PAIR, PROMPT = ("é", "b"), '[["é", "b"]]'
STORED = [
    (Verify((PAIR,)), PROMPT, "[[1, 0]]", [Chances(0.9, None)], "[[0.9, null]]"),
    (Rank((PAIR,)), PROMPT, "[5.0]", [-1.5], "[-1.5]"),
    (Read(*PAIR), PROMPT, "[[[5.0, 0, 1]]]", [Span(2.0, 0, 1)], "[[[2.0, 0, 1]]]"),
    (
        Search("Why?", (("user", "Hi"),), 3),
        '{"question": "Why?", "history": [{"role": "user", "content": "Hi"}], "limit": 3}',
        None,
        Found([Passage("So.", "a.pdf", 2)], [0.5], Collection("d", "s")),
        '{"passages": [{"text": "So.", "source": "a.pdf", "page": 2, "score": 0.5}], '
        '"collection": ["d", "s"]}',
    ),
]


@pytest.mark.parametrize(("call", "prompt", "marker", "value", "text"), STORED)
def test_each_call_and_result_keeps_its_stored_form(call, prompt, marker, value, text):
    stored = Reply(text, 7, cost=0.0)
    assert stored_request(call) == Request(prompt, 0, (Fixed(marker),) if marker else ())
    assert as_stored(call, Result(value, 7)) == stored
    assert from_stored(call, stored) == Result(value, 7)
    assert as_stored(call, from_stored(call, stored)) == stored
