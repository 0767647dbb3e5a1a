"""A real Chromium, whose console must stay free of errors."""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from .processes import unavailable
from .tools import system_browser

TIMEOUT_MS = 30_000
VIEWPORT = {"width": 1440, "height": 900}
REPORT_VIOLATIONS = """
    addEventListener("securitypolicyviolation", (event) =>
        console.error(`CSP violation: ${event.violatedDirective} blocked ${event.blockedURI}`));
"""


class Console:
    """The errors, uncaught exceptions and CSP violations of a test's pages."""

    def __init__(self):
        self._errors, self._allowed = [], []

    def allow(self, pattern):
        """Tolerate errors that match a regular expression, such as a 403 that the test provokes."""
        self._allowed.append(pattern)

    @property
    def errors(self):
        return [
            error
            for error in self._errors
            if not any(re.search(pattern, error) for pattern in self._allowed)
        ]

    def listen_to(self, context):
        context.add_init_script(REPORT_VIOLATIONS)
        context.on("console", self._on_message)
        context.on("weberror", lambda thrown: self._errors.append(f"Uncaught {thrown.error}"))

    def _on_message(self, message):
        if message.type == "error":
            self._errors.append(f"{message.text} ({message.location['url']})")


def screenshot(page, name):
    """Save the whole page as NAME.png in SLOTBOARD_SCREENSHOTS, if that is set."""
    if folder := os.environ.get("SLOTBOARD_SCREENSHOTS"):
        file = Path(folder) / (re.sub(r"[^\w.-]+", "-", name).strip("-") + ".png")
        page.screenshot(path=file, full_page=True)


# Per module, not per session: while Playwright runs it keeps an event loop running in this
# thread, which breaks `asyncio.run` and `async_to_sync` in other tests.
@pytest.fixture(scope="module")
def browser():
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # That loop is idle whenever test code runs, so Django's guard has nothing to protect.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        path = system_browser() or playwright.chromium.executable_path
        if not Path(path).exists():
            unavailable(f"there is no browser at {path}; run `make tools`")
        expect.set_options(timeout=TIMEOUT_MS)
        chromium = playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic"]
        )
        yield chromium
        chromium.close()


@pytest.fixture
def console():
    return Console()


@pytest.fixture
def new_page(browser, console, request):
    """Opens pages with cookies of their own; takes Playwright's `new_context` options."""
    pages = []

    def open_page(**options):
        context = browser.new_context(**{"viewport": VIEWPORT} | options)
        context.set_default_timeout(TIMEOUT_MS)
        console.listen_to(context)
        pages.append(context.new_page())
        return pages[-1]

    yield open_page
    for number, page in enumerate(pages):
        if not page.is_closed():
            screenshot(page, f"{request.node.name}-{number}" if number else request.node.name)
        page.context.close()


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Judge the console as the test ends, before its fixtures take the server away."""
    result = yield
    if console := getattr(item, "funcargs", {}).get("console"):
        assert not console.errors, "the browser reported errors"
    return result
