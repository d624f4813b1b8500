from contextlib import ExitStack

import pytest

from tests.gateway.serving import flags_for, gateway_thread, planets
from tests.support.server import StandIn


@pytest.fixture
def upstream():
    with StandIn(planets) as server:
        yield server


@pytest.fixture
def serve(upstream, tmp_path):
    """Starts a gateway that audits every request. All of a test's share one database."""
    with ExitStack() as stack:

        def start(flags=None, **options):
            running = gateway_thread(flags or flags_for(upstream), tmp_path / "demur.db", **options)
            return stack.enter_context(running)

        yield start


@pytest.fixture
def gateway(serve):
    return serve()
