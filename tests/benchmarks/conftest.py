import gc

import pytest

from controlplane.runtime.startup import collect_garbage_from_now

from .measure import Figures

_taken = []


@pytest.fixture
def figures():
    """`figures.ratio("first sync, CPU", ours, kubectl, at_most=1 / 8)`"""
    own = Figures()
    yield own
    _taken.extend(own)


@pytest.fixture
def collecting_as_a_server():
    usual = gc.get_threshold()
    collect_garbage_from_now()
    yield
    gc.unfreeze()
    gc.set_threshold(*usual)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    failed = [str(figure) for figure in item.funcargs.get("figures", ()) if figure.failed]
    assert not failed, "\n".join(failed)
    return result


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("figures")
    for figure in _taken:
        terminalreporter.line(str(figure))
