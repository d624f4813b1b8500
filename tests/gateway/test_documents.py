"""Answers from a folder, a retriever or a request's own passages, with citations."""

import io
import json
import re
import shutil
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import openai
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from demur import Demur, calibrate
from demur.documents.index import FolderIndex
from demur.errors import InputError
from demur.gate.settings import Settings
from tests.gateway.serving import SURE, UNSURE, flags_for, gateway_processes, planets, write_policy
from tests.support.browser import tab
from tests.support.citing import HANDBOOK, is_writing, librarian, write_folder
from tests.support.judging import TERMS
from tests.support.oversized import packed_pdf
from tests.support.quiz import scripted

REFUNDS, ANSWER = "How many days do refunds take?", "Refunds take five days."
LISTED = f"{ANSWER}\n\nSources:\n- `refunds.md, under “Refunds”`"
BESIDE = "Who approves refunds?"
MARKUP = "<img src=x onerror=window.ran=1>"


def replying(says=None):
    def respond(prompt, body):
        is_cited = (is_writing(prompt) and "Passages:" in prompt) or body["model"] == "judge"
        return librarian(prompt, says=says) if is_cited else planets(prompt, body)

    return respond


@pytest.fixture
def citing(upstream):
    """Makes settings with which no embedded model loads."""
    upstream.respond = replying()
    return lambda **more: flags_for(upstream, verifier="openai:judge", **more)


@pytest.fixture
def docs(tmp_path):
    return {"docs": write_folder(tmp_path / "docs"), "search": "words"}


@pytest.fixture
def retriever():
    class Search(BaseHTTPRequestHandler):
        def do_POST(self):
            server.asked.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(json.dumps(server.found).encode())

    with HTTPServer(("127.0.0.1", 0), Search) as server:
        server.asked, server.status, server.found = [], 200, [{"text": TERMS, "source": "terms"}]
        server.url = f"http://127.0.0.1:{server.server_port}/search"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def content(reply):
    return reply.choices[0].message.content


def policy_from_audit(gateway, folder):
    for number in range(12):
        id = gateway.decide(f"{REFUNDS} ({number})").json()["id"]
        gateway.review(f"audit/{id}", reviewer="Ada", correct=True).raise_for_status()
    gateway.decide("Xylophones?").raise_for_status()
    zipfile.ZipFile(io.BytesIO(gateway.review("gates/demur/export").content)).extractall(folder)
    calibrate(folder / "demur-audit", max_risk=0.4).save(folder / "desk.json")
    return str(folder / "desk.json")


def test_the_command_answers_from_a_folder_and_lists_the_sources(citing, docs, upstream, tmp_path):
    flags = ("--docs", docs["docs"], "--search", "words", "--verifier", "openai:judge")
    with gateway_processes(upstream, tmp_path / "log", *flags) as (gateway,):
        reply = gateway.chat(REFUNDS)
        assert (content(reply), reply.demur["answer"]) == (LISTED, ANSWER)
        chunks = gateway.chat(REFUNDS, stream=True)
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == LISTED
        for question, cause in (("Xylophones?", "no_passages"), (BESIDE, "not_an_answer")):
            reply = gateway.chat(question)
            assert (content(reply), reply.demur["cause"]) == ("I don't know.", cause)


def test_earlier_turns_reach_the_search_without_their_list_of_sources(serve, citing, retriever):
    gateway = serve(citing(retriever=retriever.url))
    own_list = "Yes.\n\nSources:\n- my own head"
    for sent, searched in ((content(gateway.chat(REFUNDS)) + "\n", ANSWER), (own_list, own_list)):
        turns = [("user", REFUNDS), ("assistant", sent), ("user", "And postage?")]
        gateway.chat("", messages=[{"role": role, "content": text} for role, text in turns])
        assert [turn["content"] for turn in retriever.asked[-1]["history"]] == [REFUNDS, searched]


@pytest.mark.parametrize(
    ("origin", "links"),
    [
        ({"source": f"` ![a](//b.example/c) ``\n\n{MARKUP} `"}, []),
        ({"source": "a", "url": "javascript:alert(1)"}, []),
        (
            {"source": "a", "url": "https://a.example/b c><b>"},
            ["https://a.example/b%20c%3E%3Cb%3E"],
        ),
        ({"url": "https://a.example/", "page": 2}, ["https://a.example/"]),
    ],
)
def test_only_a_web_address_becomes_markup(origin, links, serve, citing, retriever, upstream):
    retriever.found = [{"text": TERMS, **origin}]
    upstream.respond = replying(f"{ANSWER} Postage is not refunded.")
    page = MarkdownIt().render(content(serve(citing(retriever=retriever.url)).chat(REFUNDS)))
    assert set(re.findall(r"<(\w+)", page)) <= {"p", "ul", "li", "code", "a"}
    assert (re.findall('href="(.*?)"', page), page.count("<li>")) == (links, 1)


def test_a_failed_search_is_502_and_an_empty_one_abstains(serve, citing, retriever, upstream):
    gateway = serve(citing(retriever=retriever.url))
    assert retriever.asked == []
    retriever.found = []
    assert gateway.decide(REFUNDS).json()["cause"] == "no_passages"
    retriever.status = 500
    with pytest.raises(openai.InternalServerError) as raised:
        gateway.chat(REFUNDS, stream=True)
    assert (raised.value.status_code, raised.value.code, upstream.count) == (502, "failed", 0)
    id = raised.value.response.headers["x-demur-decision-id"]
    assert "status 500" in gateway.http.get(f"/v1/decisions/{id}").json()["reason"]


def test_empty_passages_are_searched_for_or_else_declined(serve, citing, docs):
    searched = serve(citing(**docs)).decide(REFUNDS, passages=[])
    assert (searched.json()["answer"], searched.json()["notes"]) == (ANSWER, [])
    declined = serve(citing(variant="cited")).decide(REFUNDS, passages=[]).json()
    assert (declined["cause"], declined["notes"]) == ("no_passages", [])


def test_the_folder_is_searched_once_before_the_first_client(serve, citing, docs, monkeypatch):
    searches = []
    monkeypatch.setattr(FolderIndex, "search", lambda *asked: searches.append(asked) or [])
    serve(citing(**docs))
    assert len(searches) == 1


def test_a_restart_keeps_passages_and_only_other_settings_start_a_ledger(serve, citing, docs):
    decision = serve(citing(**docs)).decide(REFUNDS).json()
    write_folder(docs["docs"], {"refunds.md": "Refunds take six days."})
    later = serve(citing(**docs))
    assert later.decide(REFUNDS).json()["answer"] == "Refunds take six days."
    assert later.http.get(f"/v1/decisions/{decision['id']}").json() == decision | {"review": None}
    assert decision["sentences"][0]["citations"][0]["section"] == "Refunds"
    assert decision["passages"][0]["source"] == "refunds.md"
    assert len(later.review("state").json()["gates"]) == 1
    for keep in (0.4, 0.6):
        serve(citing(**docs, variant="grounded", keep=keep))
    assert len(later.review("state").json()["gates"]) == 3


def test_an_export_gives_a_policy_that_watches_its_documents(serve, citing, docs, tmp_path):
    policy = policy_from_audit(serve(citing(**docs)), tmp_path)

    def served(**settings):
        gateway = serve(Settings(cache=False, **settings), policies=(policy,))
        decision = gateway.decide(REFUNDS, passages=[]).json()
        warnings = gateway.review("gates/desk").json()["warnings"]
        return decision["certified"], " ".join(one["message"] for one in warnings)

    assert served() == (True, "")
    write_folder(docs["docs"], {"new.txt": "The gym is closed."})
    certified, warned = served()
    assert certified and "changed since the policy was calibrated, as 1 of the last 2" in warned
    certified, warned = served(docs=write_folder(tmp_path / "other", {"other.txt": TERMS}))
    assert not certified and "other documents" in warned


def test_one_folder_serves_beside_a_policy_with_no_search(serve, citing, docs, upstream, tmp_path):
    desk = policy_from_audit(serve(citing(**docs)), tmp_path)
    quiz = write_policy(tmp_path / "quiz.json", upstream)
    settings = Settings(cache=False, style="full", top_k=5, **docs)
    gateway = serve(settings, policies=(quiz, desk))
    replies = gateway.chat(SURE, model="quiz"), gateway.chat(REFUNDS, model="desk")
    assert [(content(one), one.demur["certified"]) for one in replies] == [
        ("Mars", True),
        (LISTED, True),
    ]
    with pytest.raises(InputError, match=r"docs.* would void the policy"):
        serve(Settings(cache=False, **docs), policies=(quiz,))


def test_plain_passages_are_cited_and_the_name_demur_still_finds_them(serve, citing, upstream):
    gateway = serve(citing())
    given = [{"text": TERMS, "source": "terms.pdf", "page": 3}, "Towels are free."]
    answered, withheld = (gateway.decide(one, passages=given).json() for one in (REFUNDS, BESIDE))
    (cited,) = answered["sentences"][0]["citations"]
    assert (cited["source"], cited["page"], cited["text"]) == (
        "terms.pdf",
        3,
        ANSWER,
    )
    with Demur("openai:quiz", verifier="openai:judge", base_url=upstream.url, cache=False) as gate:
        assert gate.ask(REFUNDS, passages=[TERMS]).answer == answered["answer"]
    assert 'gate="demur",outcome="answered"} 1.0' in gateway.http.get("/metrics").text

    later = serve(citing())
    assert [one["decision"]["id"] for one in later.waiting("queue?gate=demur")] == [withheld["id"]]
    later.review(f"audit/{answered['id']}", reviewer="Ada", correct=True).raise_for_status()
    exported = zipfile.ZipFile(io.BytesIO(later.review("gates/demur/export").content))
    assert "demur-audit/records.jsonl" in exported.namelist()
    assert "sentences" not in later.decide(SURE).json()
    ids = {one["job"]: one["id"] for one in later.review("state").json()["gates"]}
    traffic = [later.review(f"gates/{ids[job]}").json()["traffic"] for job in ("recall", "cite")]
    assert [(one["answered"], one["abstained"]) for one in traffic] == [(1, 0), (1, 1)]


def test_a_named_variant_keeps_requests_with_passages(serve, citing, upstream):
    upstream.respond = scripted(claim=f"QUOTE: {ANSWER}\nFACT: {ANSWER}\nCONFIDENCE: 95")
    decision = serve(citing(variant="grounded")).decide(SURE, passages=[{"text": TERMS}]).json()
    assert "sentences" not in decision and decision["claims"][0]["quote"] == ANSWER


def test_the_page_shows_sources_as_text(browser, serve, citing, retriever, upstream):
    retriever.found = [
        {"text": f"🙂 {MARKUP} is here. {ANSWER}", "source": MARKUP, "url": "javascript:alert(1)"},
        {"text": HANDBOOK["pool.txt"], "source": "pool", "page": 2, "url": "https://a.example/"},
    ]
    upstream.respond = replying(f"{ANSWER} Guests swim free.")
    gateway = serve(citing(retriever=retriever.url))
    with tab(browser, gateway.url) as page:
        page.goto(f"{gateway.url}/review#key={gateway.review_key}")
        page.get_by_label("Your name").fill("Ada")
        page.get_by_label("Question").fill(REFUNDS)
        page.get_by_role("button", name="Ask").click()
        expect(page.locator(".claim .tag")).to_have_text(["Supported", "Not in the sources"])

        page.get_by_role("link", name="Queue 1").click()
        expect(page.locator(".detail")).to_contain_text("The answer is unsupported")
        page.locator(".citation summary").click()
        expect(page.locator(".citation mark")).to_have_js_property("textContent", ANSWER)
        expect(page.locator(".passages .place")).to_have_text([MARKUP, "pool, page 2"])
        expect(page.locator(".detail a[target]")).to_have_attribute("href", "https://a.example/")
        expect(page.locator("main img")).to_have_count(0)

        page.get_by_role("link", name="Audit 1").click()
        expect(page.locator(".passages mark")).to_contain_text([ANSWER])
        expect(page.locator(".detail :is(.meter, .claim, img)")).to_have_count(0)
        expect(page.locator(".detail")).not_to_contain_text(re.compile("Abstained|upport"))
        assert page.evaluate("window.ran") is None


def test_a_reviewers_answer_is_reused_only_while_the_search_finds_the_same(
    serve, citing, retriever
):
    gateway = serve(citing(retriever=retriever.url), reuse_answers=True)
    retriever.found = []
    id = gateway.decide(UNSURE).json()["id"]
    gateway.review(f"queue/{id}", reviewer="Ada", answer="Pluto").raise_for_status()
    assert gateway.decide(UNSURE).json()["answer"] == "Pluto"
    retriever.status = 400
    assert gateway.decide(UNSURE).status_code == 502
    retriever.status, retriever.found = 200, [{"text": TERMS, "source": "terms"}]
    assert gateway.decide(UNSURE).json().get("written_by") is None


def test_a_gateway_is_ready_only_while_its_folder_is_there(citing, docs, serve, tmp_path):
    (current := tmp_path / "current").symlink_to(docs["docs"])
    gateway = serve(citing(docs=current, search="words"))
    assert gateway.http.get("/readyz").status_code == 200
    docs["docs"].rename(tmp_path / "next")
    assert gateway.http.get("/readyz").status_code == 503
    current.unlink()
    current.symlink_to(tmp_path / "next")
    assert gateway.http.get("/readyz").status_code == 200


@pytest.mark.slow
def test_the_command_follows_a_mount_and_a_release_and_outlives_a_bad_pdf(
    citing, upstream, tmp_path
):
    def point(link, target):
        (new := link.with_name("new")).symlink_to(target)
        new.replace(link)

    for name, days in {"v1/..one": "five", "v1/..two": "nine", "v2": "two"}.items():
        write_folder(tmp_path / name, {"terms/refunds.md": f"Refunds take {days} days."})
    for link, target in {"v1/..data": "..one", "v1/terms": "..data/terms", "current": "v1"}.items():
        (tmp_path / link).symlink_to(target)
    flags = ("--docs", tmp_path / "current", "--search", "words", "--verifier", "openai:judge")
    with gateway_processes(upstream, tmp_path / "log", *flags) as (gateway,):
        assert gateway.chat(REFUNDS).demur["answer"] == "Refunds take five days."
        point(tmp_path / "v1/..data", "..two")
        shutil.rmtree(tmp_path / "v1/..one")
        assert gateway.chat(REFUNDS).demur["answer"] == "Refunds take nine days."
        (tmp_path / "v2/bad.pdf").write_bytes(packed_pdf(b"BT /F 9 Tf " + b"(a)Tj " * 10**7))
        point(tmp_path / "current", "v2")
        shutil.rmtree(tmp_path / "v1")
        assert gateway.chat(REFUNDS).demur["answer"] == "Refunds take two days."
        assert gateway.http.get("/readyz").status_code == 200
    assert "bad.pdf is left out: it takes over" in (tmp_path / "log").read_text()
