"""A call goes straight to the service or through the environment's proxy, and ends alike."""

import gzip
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from demur import ModelError
from demur.models.base import CallFailed
from tests.models.calling import ASK, call, in_turn, numbered
from tests.models.swollen import gzipped_reply, packed_twice
from tests.support.programs import free_port
from tests.support.server import HangUp, Raw, StandIn

MARS = json.dumps({"choices": [{"message": {"content": "Mars"}}]}).encode()
# No such host can exist, and only the proxy is told of it.
BEYOND = "http://model.invalid/v1"


@pytest.fixture(params=["straight", "by proxy"])
def reach(request, monkeypatch, no_backoff):
    """From a port to the address of a service that is there, or behind a proxy there."""
    for name in ("no_proxy", "NO_PROXY", "all_proxy", "ALL_PROXY"):
        monkeypatch.delenv(name, raising=False)

    def address(port):
        # A service on loopback is reached straight, whatever the environment says.
        proxy = port if request.param == "by proxy" else free_port()
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy}")
        return BEYOND if request.param == "by proxy" else f"http://127.0.0.1:{port}/v1"

    return address


def test_a_call_carries_its_key_and_query_and_survives_a_hang_up(reach, key):
    packed = Raw(200, gzip.compress(MARS), {"content-encoding": "gzip"})
    with StandIn(in_turn(HangUp(), packed)) as server:
        (reply,) = call(reach(server.port) + "?api-version=a%26b", ASK)
    assert reply.text == "Mars"
    assert server.paths[1].endswith("/v1/chat/completions?api-version=a%26b")
    assert server.headers[1]["authorization"] == f"Bearer {key}"
    assert server.headers[1]["content-type"] == "application/json"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [(gzipped_reply(9), "limit of 8 MB"), (packed_twice(MARS), "compressed more than once")],
)
def test_a_swollen_reply_is_refused(reach, reply, cause):
    with StandIn(in_turn(reply)) as server:
        (failure,) = call(reach(server.port), ASK)
    assert isinstance(failure, CallFailed)
    assert cause in str(failure)


def test_a_redirect_never_takes_the_key_elsewhere(reach, key):
    with StandIn(in_turn("Mars")) as other:
        moved = Raw(307, "", {"location": f"{other.url}/chat/completions"})
        with StandIn(lambda *_: moved) as server:
            (failure,) = call(reach(server.port), ASK)
    assert isinstance(failure, CallFailed | ModelError)
    assert other.count == 0


@pytest.mark.parametrize(
    "reply", [Raw(200, b"not gzip", {"content-encoding": "gzip"}), Raw("no status")]
)
def test_a_reply_that_is_not_http_fails_without_quoting_the_query(reach, reply):
    with StandIn(lambda *_: reply) as server:
        (failure,) = call(reach(server.port) + "?code=s%3Dcret", ASK)
    assert "broke off the call" in str(failure)
    assert "cret" not in str(failure)


def test_a_closed_port_cannot_be_reached(reach):
    (failure,) = call(reach(free_port()), ASK)
    assert "cannot be reached" in str(failure)


def test_a_tunnels_proxy_gets_its_own_login_and_never_the_key(monkeypatch, key):
    def refuse(listener):
        with listener, listener.accept()[0] as connection:
            asked = connection.recv(2**16).decode()
            connection.sendall(b"HTTP/1.1 403 No\r\ncontent-length: 0\r\n\r\n")
        return asked

    listener = socket.create_server(("127.0.0.1", 0))
    listener.settimeout(30)
    monkeypatch.setenv("https_proxy", f"me:s3cret@127.0.0.1:{listener.getsockname()[1]}")
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(refuse, listener)
        (failure,) = call("https://model.invalid/v1", ASK)
    assert asked.result().startswith("CONNECT model.invalid:443")
    assert "Proxy-Authorization: Basic" in asked.result()
    assert key not in asked.result()
    assert "cannot be reached" in str(failure)
    assert "s3cret" not in str(failure)


def test_a_socks_proxy_is_refused_and_never_gone_around(monkeypatch):
    monkeypatch.setenv("http_proxy", f"socks5://127.0.0.1:{free_port()}")
    with pytest.raises(ModelError, match="only an HTTP proxy"):
        call(BEYOND, ASK)


def test_a_cookie_from_one_call_does_not_go_with_the_next():
    with StandIn(in_turn(Raw(200, MARS, {"set-cookie": "user=ann"}))) as server:
        call(f"http://localhost:{server.port}/v1", *numbered(2))
    assert ["cookie" in headers for headers in server.headers] == [False, False]


def test_a_program_that_never_closes_its_demur_ends_in_silence():
    program = (
        "import sys; from demur import Demur;"
        "gate = Demur('openai:m', base_url=sys.argv[1], variant='direct');"
        "print(gate.ask('Which planet is red?').answer)"
    )
    with StandIn(in_turn("Answer: Mars")) as server:
        done = subprocess.run(
            [sys.executable, "-c", program, server.url], capture_output=True, text=True
        )
    assert (done.returncode, done.stdout, done.stderr) == (0, "Mars\n", "")
