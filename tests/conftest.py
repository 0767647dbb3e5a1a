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

# Tests that run many programs go in two lanes, ahead of all others. More of them at once
# would starve each other on a small machine.
LANES = {
    "first": (
        "e2e/test_admission e2e/test_bindings e2e/test_dra e2e/test_inventory e2e/test_quotas "
        "e2e/test_repair controlplane/agent/test_lab"
    ),
    "second": (
        "e2e/test_extender e2e/test_many_clusters e2e/test_scaled_out deploy/test_install "
        "quotas/test_races controlplane/commands/test_backup support/test_clusters"
    ),
}


def pytest_addoption(parser):
    parser.addoption(
        "--only-database",
        action="store_true",
        help="leave out the tests that are the same whatever Django's database is",
    )


def _uses_database(item):
    return item.get_closest_marker("django_db") or {"db", "transactional_db"} & {*item.fixturenames}


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("only_database"):
        items[:] = filter(_uses_database, items)
    lanes = {f"tests/{file}.py": lane for lane, files in LANES.items() for file in files.split()}
    for item in items:
        item.add_marker(pytest.mark.xdist_group(lanes.get(item.location[0], item.location[0])))
    yield
    items.sort(key=lambda item: item.location[0] not in lanes)  # after pytest-django's own sort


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
