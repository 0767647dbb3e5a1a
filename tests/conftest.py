import os

import pytest

from tests.support import ROOT

pytest.register_assert_rewrite("tests.support")
pytest_plugins = ["tests.support.control_plane"]

# These run only when named on the command line: `make bench` and `make test-upstream`.
collect_ignore = ["benchmarks", "upstream"]


def pytest_configure():
    """Let a bare `pytest` find the programs that `make tools` installed."""
    tools = ROOT / os.environ.get("SLOTBOARD_TOOLS_DIR", ".tools") / "bin"
    os.environ["PATH"] = f"{tools}{os.pathsep}{os.environ['PATH']}"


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
