import os

import pytest
from django.db.models.signals import post_migrate

from controlplane.runtime import startup
from tests.support import ROOT, processes

pytest_plugins = [
    "tests.support.api",
    "tests.support.browser",
    "tests.support.control_plane",
    "tests.support.databases",
    "tests.support.fleet",
    "tests.support.bindings",  # after the fleet, which it imports
    "tests.support.clock",
    "tests.support.site",
    "tests.support.slotboard",
    "tests.support.stand_in",
    "tests.support.terminal",
]

# These run only when named on the command line: `make bench`, `make test-package` and so on.
collect_ignore = ["benchmarks", "chaos", "packaging", "soak", "upstream"]

# A test that uses one of these is slow, and need not say so.
SLOW_FIXTURES = {
    "api_server",
    "browser",
    "control_plane",
    "helm",
    "postgres",
    "real_prometheus",
    "redis",
}


def pytest_addoption(parser):
    parser.addoption(
        "--only-database",
        action="store_true",
        help="leave out the tests that are the same whatever Django's database is",
    )


def _uses_database(item):
    return item.get_closest_marker("django_db") or {"db", "transactional_db"} & {*item.fixturenames}


def _runs_only_when_named(item):
    return any(item.path.is_relative_to(ROOT / "tests" / folder) for folder in collect_ignore)


def _lane(item):
    """Tests that run many programs go in two lanes, ahead of all others.

    More of them at once would starve each other on a small machine.
    """
    return next((mark.kwargs["lane"] for mark in item.iter_markers("slow") if mark.kwargs), None)


def _server(item):
    """Tests that share an API server go to one worker, or each worker would run its own."""
    return next(
        (name for name in ("control_plane", "api_server") if name in item.fixturenames), None
    )


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("only_database"):
        items[:] = filter(_uses_database, items)
    for item in items:
        if SLOW_FIXTURES & {*item.fixturenames} or _runs_only_when_named(item):
            item.add_marker(pytest.mark.slow)
        item.add_marker(pytest.mark.xdist_group(_lane(item) or _server(item) or item.location[0]))
    yield
    items.sort(key=lambda item: not _lane(item))  # after pytest-django's own sort


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    processes.allowed = item.get_closest_marker("slow") is not None


def pytest_collection_finish():
    # Django would write its permissions, which Slotboard does not use, after every flush.
    post_migrate.receivers.clear()
    startup.collect_garbage_from_now()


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
