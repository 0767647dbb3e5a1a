import gc
import os

import pytest
from django.db.models.signals import post_migrate

pytest_plugins = [
    "tests.support.api",
    "tests.support.browser",
    "tests.support.control_plane",
    "tests.support.databases",
    "tests.support.fleet",
    "tests.support.bindings",  # after the fleet, which it imports
    "tests.support.site",
    "tests.support.slotboard",
    "tests.support.stand_in",
]

# These run only when named on the command line: `make bench`, `make test-package` and so on.
collect_ignore = ["benchmarks", "chaos", "packaging", "upstream"]


def pytest_collection_finish():
    # Django would write its permissions, which Slotboard does not use, after every flush.
    post_migrate.receivers.clear()
    gc.freeze()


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
