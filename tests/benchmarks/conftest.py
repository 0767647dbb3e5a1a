import pytest

from .measure import Figures

_taken = []


@pytest.fixture
def figures():
    """`figures.ratio("first sync, CPU", ours, kubectl, at_most=1 / 8)`"""
    own = Figures()
    yield own
    _taken.extend(own)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    missed = [str(figure) for figure in item.funcargs.get("figures", ()) if figure.missed]
    assert not missed, "\n".join(missed)
    return result


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("figures")
    for figure in _taken:
        terminalreporter.line(str(figure))
