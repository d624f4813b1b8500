"""A real Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require_program

# Whatever the browser would fetch of its own accord finds no host.
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"


@pytest.fixture(scope="module")
def browser():
    # The shell has the same engine and no windows, and takes a third of the processor time.
    program = shutil.which("chromium-headless-shell") or require_program("chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        running = playwright.chromium.launch(
            executable_path=program, args=[_LOOPBACK_ONLY, "--no-proxy-server"]
        )
        yield running
        running.close()


@contextmanager
def tab(browser, origin, **settings):
    """A page with storage of its own. A script error, or a request beyond `origin`, fails."""
    context = browser.new_context(**settings)
    page, problems = context.new_page(), []

    def requested(request):
        if not request.url.removeprefix("blob:").startswith(origin):
            problems.append(f"it requested {request.url}")

    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda line: "Content Security" in line.text and problems.append(line.text))
    page.on("request", requested)
    try:
        yield page
    finally:
        context.close()
    assert not problems
