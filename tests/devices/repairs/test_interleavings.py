"""No order of claims, releases, late reports, restarts and repairs frees a slot that is in use."""

from collections import Counter

import pytest

from devices.repairs.rules import repair
from devices.repairs.rules import slots as slot_rules
from tests.devices.repairs.memory_api import MemoryApi
from tests.devices.repairs.story import Story
from tests.support import akri

SEEDS, STEPS = range(40), 1200


@pytest.mark.parametrize("old", [False, True], ids=["0.13", "0.12"])
@pytest.mark.slow
def test_no_repair_frees_a_slot_in_use(old):
    tally = Counter()
    for seed in SEEDS:
        story = Story(MemoryApi(), seed, old=old).tell(STEPS)
        assert story.violations == [], f"seed {seed}"
        tally += story.tally

    met = ["free done", "free refused", "restore done", "put back", "races lost"]
    met = ["restore done"] if old else [*met, "crashes between steps"]
    assert all(tally[event] for event in met), tally


def test_the_stories_catch_a_repair_that_frees_a_live_nodes_slot_on_older_akri(monkeypatch):
    for module in (repair, slot_rules):
        monkeypatch.setattr(module, "could_double_book", lambda plan, instance: False)

    assert any(Story(MemoryApi(), seed, old=True).tell(STEPS).violations for seed in SEEDS)


def test_the_stories_catch_a_repair_that_does_not_look_again(monkeypatch):
    def blind(plan, progress, evidence, now):
        last = repair._last_write(plan, evidence.instance)
        return repair.Send(last, progress, repair.DONE) if last else repair.DONE

    monkeypatch.setattr(repair, "_second_step", blind)

    assert any(Story(MemoryApi(), seed).tell(STEPS).violations for seed in SEEDS)


def test_a_real_api_server_tells_the_same_story(control_plane):
    control_plane.apply(akri.crds("0.13"))

    stories = ((seed, Story(MemoryApi(), seed).tell(200)) for seed in range(500))
    seed, modelled = next((seed, story) for seed, story in stories if story.tally["free done"])

    real = Story(control_plane, seed).tell(200)
    control_plane.delete(real.path)

    assert (real.violations, real.tally) == ([], modelled.tally)
