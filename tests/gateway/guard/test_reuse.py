import pytest

from demur.errors import InputError
from tests.gateway.guard.app import ABSTENTION, INVENTED, messages, post, said

ANSWER = "Refunds take a week."


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_reviewers_answer_serves_only_the_very_same_request(guard, upstream, api):
    upstream.script = lambda body: INVENTED
    gateway = guard(reuse_answers=True)
    ids = [post(gateway, api).headers["x-demur-decision-id"] for _ in range(2)]
    item = gateway.review(f"queue/{ids[0]}", reviewer="Ada", answer=ANSWER).json()
    assert item["count"] == 2

    assert [said(gateway, api, stream) for stream in (False, True)] == [ANSWER, ANSWER]
    reply = post(gateway, api)
    assert reply.headers["x-demur-written-by"] == "person"
    assert INVENTED not in reply.text
    assert len(gateway.waiting("audit")) == 2
    for other in (messages(passage="Refunds go to Bo."), messages(instruction="You serve Bo.")):
        assert said(gateway, api, False, other) == ABSTENTION
    assert said(gateway, api, False, user="bo") == ABSTENTION


def test_a_shadow_cannot_reuse_answers(guard):
    with pytest.raises(InputError, match="changes no reply"):
        guard(reuse_answers=True, shadow=True)
