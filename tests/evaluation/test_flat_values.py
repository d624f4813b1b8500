"""Earlier releases stored a signal's value even where every log probability was 0."""

import pytest

from demur import calibrate
from demur.errors import InputError
from tests.report.made_runs import TEN, chapters, make_run, rows
from tests.support.quiz import run_demur


def with_flat_verify(record):
    gated = record.assessments[1]
    if gated.answer:
        gated.recorded["verify"] = float(record.correct[1])
        gated.token_faults["verify"] = "flat"
    return record


@pytest.fixture
def run(tmp_path):
    return make_run(tmp_path / "run", TEN * 10, change=with_flat_verify)


def test_the_report_ranks_by_no_flat_value(run):
    assert [row["signal"] for row in rows(chapters(run)[0], "signals")] == ["stated"]


def test_a_blend_is_fitted_on_no_flat_value(run, tmp_path):
    done = run_demur("blend", run, "-o", tmp_path / "blend.json")
    assert "stated" in done.stdout
    assert "verify" not in done.stdout


def test_no_policy_rests_on_flat_values(run):
    with pytest.raises(InputError, match="did not record the signal verify"):
        calibrate(run, signal="verify", max_risk=0.2)
