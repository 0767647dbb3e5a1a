from devices.inventory.events import Heard, SourceState
from devices.inventory.scheduling import OPTIONAL_KINDS
from tests.support.fleet import Fleet

from .reading import read, words


def test_rights_that_only_predictions_need_raise_no_alarm(fleet, admin):
    Fleet("edge")
    fleet.apply(*(Heard(kind, SourceState.FORBIDDEN, "Add it.") for kind in OPTIONAL_KINDS))

    card = read(admin, "/clusters/").select_one("section[data-key=lab]")

    assert not card.select(".badge.fault, details[open]")
    assert f"{len(OPTIONAL_KINDS)} not granted" in words(card.summary)
    assert "slotboard manifests access" in words(card.details.details.summary)
