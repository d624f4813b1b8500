"""A step runs alone, and a gate runs the steps that it stores."""

import asyncio
import json
from pathlib import Path

import pytest

from demur import Claim, Demur, InputError, Policy, Question
from demur.core.assessment import Assessment
from demur.gate.variants import VARIANTS
from demur.steps.context import Context
from demur.steps.cosq.veto import veto
from tests.support.asking import RED, stages
from tests.support.quiz import scripted
from tests.support.server import StandIn

POLICY = Path(__file__).parents[1] / "fixtures/v2/policy.json"


@pytest.mark.parametrize(("confidence", "cause"), [(0.65, None), (0.64, "critical_claims")])
def test_a_step_runs_alone(confidence, cause):
    claim = Claim(need="n", claim="c", role="critical", confidence=confidence, accepted=True)
    assessment = Assessment(claims=[claim])
    context = Context(Question(RED), VARIANTS["adaptive"], models={})
    asyncio.run(veto(assessment, context, critical_floors=True))
    assert (assessment.stop and assessment.stop.cause) == cause


def with_steps(path, change):
    document = json.loads(POLICY.read_text())
    change(document["bound_to"]["plan"]["arms"][0]["settings"]["steps"])
    path.write_text(json.dumps(document))
    return path


def test_a_policy_runs_its_stored_steps_and_not_todays_variant(tmp_path):
    policy = with_steps(
        tmp_path / "p.json", lambda steps: steps.insert(-1, {"name": "consistency", "version": 1})
    )
    with StandIn(scripted()) as server:
        Demur.from_policy(policy, base_url=server.url).ask(RED)
    assert stages(server.prompts) == ["needs", "claim", "claim", "answer", "check", "verify"]


@pytest.mark.parametrize(
    "change",
    [
        {"name": "search"},
        {"version": 99},
        {"parameters": {"depth": 2}},
        {"parameters": {"template": "x"}},
    ],
)
def test_a_step_from_a_later_release_is_refused(tmp_path, change):
    with pytest.raises(InputError, match="upgrade demur"):
        Policy.load(with_steps(tmp_path / "p.json", lambda steps: steps[1].update(change)))
