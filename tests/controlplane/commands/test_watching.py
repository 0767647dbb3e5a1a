"""How the terminal's commands read their flags, and tell items apart."""

import pytest

from controlplane.cli import main
from controlplane.terminal import watching


@pytest.mark.parametrize("field", ["model", "month"])
def test_a_watch_shows_every_item_of_a_list_without_ids(field):
    items = [{field: "first"}, {field: "second"}]

    assert next(watching.events(lambda: items)) == [("ADDED", item) for item in items]


@pytest.mark.parametrize("flag", ["--selector", "--filter"])
def test_a_flag_with_a_value_may_stand_before_the_command(flag, monkeypatch, capsys):
    monkeypatch.delenv("SLOTBOARD_URL", raising=False)

    assert main([flag, "pool=h100", "get", "nodes"]) == 2
    assert "Set SLOTBOARD_URL" in capsys.readouterr().err
