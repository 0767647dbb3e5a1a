import re

import pytest

from tests.support.polling import eventually

POLICY = """<meta http-equiv="Content-Security-Policy" content="default-src 'self'">"""


@pytest.mark.parametrize(
    ("html", "error"),
    [
        ("<script>console.error('no slots')</script>", "no slots"),
        ("<script>missing()</script>", "Uncaught .*missing"),
        (f"<head>{POLICY}</head><p style='color: red'>", "CSP violation: style-src"),
    ],
    ids=["logged", "thrown", "blocked"],
)
def test_console_notices_errors(page, console, html, error):
    page.goto(f"data:text/html,{html}")

    # Playwright delivers events only during a call to the browser.
    eventually(lambda: page.evaluate("true") and re.search(error, "\n".join(console.errors)))

    console.allow(f"{error}|Content Security Policy")
