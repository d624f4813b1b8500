"""`demur ask` lets PyTorch's threads spin only where that slows nothing else."""

import os

import pytest

from demur.cli.main import app
from demur.models.local import threads
from tests.support.quiz import scripted
from tests.support.server import StandIn

IDLE, BUSY = "1.90 1.20 0.50 1/126 4021\n", "0.00 0.00 0.00 12/126 4021\n"


@pytest.mark.parametrize(
    ("load", "variables", "spins"),
    [
        (IDLE, {}, "30000"),
        (BUSY, {}, None),
        (None, {}, None),
        (IDLE, {"OMP_WAIT_POLICY": "PASSIVE"}, None),
        (IDLE, {"GOMP_SPINCOUNT": "5"}, "5"),
    ],
    ids=["idle", "busy", "not Linux", "own policy", "own count"],
)
def test_threads_spin_if_the_machine_is_idle_and_the_user_has_not_chosen(
    load, variables, spins, tmp_path, monkeypatch
):
    if load:
        (tmp_path / "loadavg").write_text(load)
    monkeypatch.setattr(threads, "_LOAD", tmp_path / "loadavg")
    others = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    monkeypatch.setattr(os, "environ", others | variables)
    with StandIn(scripted()) as server:
        model = ["--model", "openai:quiz", "--base-url", server.url]
        app(["ask", "Which planet is red?", *model], standalone_mode=False)
    assert os.environ.get("GOMP_SPINCOUNT") == spins
