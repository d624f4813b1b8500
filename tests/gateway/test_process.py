import asyncio
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import pytest

from tests.gateway.serving import SURE, UNSURE, eventually, gateway_processes, planets
from tests.support.postgres import postgres_server
from tests.support.quiz import run_demur


def test_it_logs_json_without_secrets_and_finishes_its_requests_when_told_to_end(
    upstream, tmp_path
):
    log, released = tmp_path / "log", threading.Event()

    async def held(prompt, body):
        await asyncio.to_thread(released.wait, 120)
        return planets(prompt, body)

    upstream.respond = held
    with gateway_processes(upstream, log) as (gateway,), ThreadPoolExecutor() as pool:
        assert gateway.review("state").json()["audit_share"] == 0.1
        asking = pool.submit(gateway.chat, SURE)
        eventually(lambda: upstream.in_flight)
        gateway.process.terminate()
        eventually(lambda: "Shutting down" in log.read_text())
        released.set()
        decision = asking.result().demur
        assert (decision["answer"], gateway.process.wait(60)) == ("Mars", 0)
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert [line["status"] for line in lines if line.get("decision") == decision["id"]] == [200]
    assert not any(words in log.read_text() for words in (gateway.review_key, SURE, "Mars"))
    assert (tmp_path / "demur.db").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("problem", ["set DEMUR_API_KEY", "cannot listen"])
def test_an_address_that_it_may_not_or_cannot_take_is_refused(upstream, problem):
    host = "0.0.0.0" if "KEY" in problem else "127.0.0.1"
    done = run_demur("serve", "--host", host, "--port", upstream.port, server=upstream)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert problem in done.stderr


@pytest.mark.slow
def test_a_replica_killed_under_load_loses_nothing_that_it_acknowledged(upstream, tmp_path):
    acknowledged, stop = ([], []), threading.Event()
    reviews, numbers = {}, itertools.count()

    def work(replicas, own):
        while not stop.is_set():
            try:
                asked = replicas[own].decide(f"{UNSURE}\0 ({next(numbers)})")
                decision = asked.raise_for_status().json()
                acknowledged[own].append(decision)
                # Both replicas are offered a verdict, and only one may take it.
                for replica in (replicas[own], replicas[1 - own]):
                    with suppress(httpx2.TransportError):
                        reply = replica.review(
                            f"queue/{decision['id']}", reviewer="Ada", answer=replica.url
                        )
                        assert reply.status_code in (200, 409)
                        if reply.is_success:
                            assert decision["id"] not in reviews
                            reviews[decision["id"]] = reply.json()["review"]
            except httpx2.TransportError:
                assert own == 0
                return

    with (
        postgres_server() as url,
        gateway_processes(
            upstream, tmp_path / "log", "--database", url, "--audit-share", 1, count=2
        ) as replicas,
        ThreadPoolExecutor(12) as pool,
    ):
        killed, survivor = replicas
        clients = [pool.submit(work, replicas, n % 2) for n in range(12)]
        try:
            eventually(lambda: len(acknowledged[0]) >= 20)
            killed.process.kill()
            so_far = len(acknowledged[1])
            eventually(lambda: len(acknowledged[1]) >= so_far + 10)
        finally:
            stop.set()
            for client in clients:
                client.result()
        assert {review["answer"] for review in reviews.values()} == {killed.url, survivor.url}
        for decision in acknowledged[0] + acknowledged[1]:
            stored = survivor.http.get(f"/v1/decisions/{decision['id']}").json()
            assert stored == decision | {"review": reviews.get(decision["id"], stored["review"])}

        oldest = survivor.waiting("audit")[0]["decision"]["id"]
        survivor.review(f"audit/{oldest}", reviewer="Ada", correct=False, answer="a\0b")
        assert survivor.review("gates/demur").json()["counted"]["questions"] == 1
        assert survivor.review("gates/demur/export").status_code == 200
        assert survivor.http.get("/v1/decisions/a%00b").status_code == 404
