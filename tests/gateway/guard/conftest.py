from contextlib import ExitStack

import pytest

from tests.gateway.guard.app import SUPPORTED, guarding
from tests.support.upstream import Upstream


@pytest.fixture
def upstream():
    with Upstream(lambda body: SUPPORTED) as server:
        yield server


@pytest.fixture
def guard(upstream, tmp_path):
    """Starts a guard that audits every request. All of a test's share one database."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            guarding(upstream.url, tmp_path / "demur.db", **options)
        )
