import os

import pytest

from tests.support import TOOLS

pytest_plugins = [
    "tests.support.api",
    "tests.support.browser",
    "tests.support.control_plane",
    "tests.support.databases",
    "tests.support.fleet",
    "tests.support.site",
    "tests.support.slotboard",
    "tests.support.stand_in",
]

# These run only when named on the command line: `make bench` and `make test-upstream`.
collect_ignore = ["benchmarks", "upstream"]


def pytest_configure():
    """Let a bare `pytest` find the programs that `make tools` installed."""
    os.environ["PATH"] = f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip_in_ci((yield))


def _refuse_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI runs every test, but this one said: {report.longrepr[2]}"
    return report
