from pathlib import Path

import pytest

from devices.models import Role
from tests.support.site import make_user

from .board import Board, BoardPage


@pytest.fixture
def board(settings, monkeypatch):
    settings.ROOT_URLCONF = "tests.frontend.live.board"
    settings.TEMPLATES = [settings.TEMPLATES[0] | {"DIRS": [Path(__file__).parent / "templates"]}]
    monkeypatch.setattr(BoardPage, "board", Board())
    return BoardPage.board


@pytest.fixture
def ada(site):
    return make_user("ada", Role.VIEWER)
