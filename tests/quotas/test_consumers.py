"""The app on its own: here usage lives in a dictionary, and races are staged one step at a time."""

import random
from collections import Counter, defaultdict

import pytest

from quotas import consumers, limits
from quotas.family import Standing
from quotas.models import Consumer

pytestmark = [pytest.mark.django_db, pytest.mark.races]


class Shelf:
    """Usage that the database knows nothing of."""

    def __init__(self):
        self.taken = defaultdict(Counter)

    def claim(self, consumer, request, *, meanwhile=None, **options):
        """`meanwhile` happens once, just after the claim has counted."""
        rivals = [meanwhile] if meanwhile else []

        def count(ids):
            seen = {each: dict(self.taken[each]) for each in ids}
            while rivals:
                rivals.pop()()
            return seen

        def consume():
            self.taken[consumer.pk].update(request)

        return consumers.consume(consumer, request, count=count, write=consume, **options)

    def granted(self, consumer, request, **options):
        try:
            return bool(self.claim(consumer, request, **options))
        except consumers.OverLimit:
            return False


@pytest.fixture
def shelf():
    return Shelf()


def consumer(name, parent=None, **amounts):
    return edit(Consumer(name=name), parent=parent, limits=amounts)


def edit(saved, **fields):
    for name, value in fields.items():
        setattr(saved, name, value)
    with limits.editing() as editor:
        editor.save(saved)
    return saved


def generation(of):
    return Consumer.objects.get(pk=of.pk).generation


def test_usage_outside_the_database_is_held_to_its_limit(shelf):
    ada = consumer("ada", books=3)

    shelf.claim(ada, {"books": 2})
    with pytest.raises(consumers.OverLimit) as refusal:
        shelf.claim(ada, {"books": 2})

    assert refusal.value.exceeded == [Standing("ada", "books", limit=3, used=2, requested=2)]
    assert shelf.granted(ada, {"books": 1, "unlimited": 99})
    shelf.taken.clear()
    assert shelf.granted(ada, {"books": 3})


def test_several_resources_are_all_or_nothing(shelf):
    ada = consumer("ada", books=3, maps=0)
    before = generation(ada)

    assert not shelf.granted(ada, {"books": 1, "maps": 1})

    assert (shelf.taken[ada.pk], generation(ada)) == ({}, before)


def test_a_pattern_adds_up_all_that_it_matches(shelf):
    ada = consumer("ada", **{"map-*": 3, "map-old": 1})

    assert not shelf.granted(ada, {"map-old": 2})
    assert not shelf.granted(ada, {"map-a": 2, "map-b": 2})
    assert shelf.granted(ada, {"map-a": 2, "map-old": 1, "map": 5})
    assert not shelf.granted(ada, {"map-b": 1})


def test_a_failure_to_consume_leaves_the_generation(shelf):
    ada = consumer("ada", books=1)
    before = generation(ada)

    with pytest.raises(ZeroDivisionError):
        consumers.consume(ada, {"books": 1}, count=lambda _: {}, write=lambda: 1 / 0)

    assert generation(ada) == before


def test_beyond_a_limit_one_may_still_do_what_is_no_worse(shelf):
    ada = consumer("ada", books=1)

    assert shelf.claim(ada, {"books": 3}, force=True).exceeded
    assert not shelf.granted(ada, {"books": 2}, credit=lambda: {"books": 1})
    assert shelf.granted(ada, {"books": 2}, credit=lambda: {"books": 2})


@pytest.mark.parametrize(("limit", "granted"), [(1, False), (2, True)])
def test_a_rival_in_the_same_team_forces_a_second_look(shelf, limit, granted):
    ada = consumer("ada", books=limit)

    def rival():
        shelf.claim(ada, {"books": 1})

    assert shelf.granted(ada, {"books": 1}, meanwhile=rival) == granted
    assert shelf.taken[ada.pk] == {"books": limit}


@pytest.mark.parametrize(("parent_limit", "retries"), [(None, 0), (4, 0), (3, 1)])
def test_teams_contend_only_for_a_limit_that_they_could_exhaust(shelf, parent_limit, retries):
    parent = parent_limit and consumer("library", books=parent_limit)
    ada, bob = consumer("ada", parent, books=2), consumer("bob", parent, books=2)

    granted = shelf.claim(ada, {"books": 1}, meanwhile=lambda: shelf.claim(bob, {"books": 1}))

    assert granted.retries == retries


def test_an_overrun_or_the_parents_own_use_takes_a_siblings_headroom(shelf):
    library = consumer("library", books=2)
    ada, bob = consumer("ada", library, books=1), consumer("bob", library, books=1)

    for rival, force in ((bob, True), (library, False)):
        shelf.taken.clear()

        def take_all(rival=rival, force=force):
            shelf.claim(rival, {"books": 2}, force=force)

        assert not shelf.granted(ada, {"books": 1}, meanwhile=take_all)


@pytest.mark.parametrize(("before", "after"), [(1, 0), (0, 1)])
def test_a_limit_edited_during_a_claim_decides_it(shelf, before, after):
    library = consumer("library", books=before)
    ada = consumer("ada", library)

    def change():
        edit(library, limits={"books": after})

    assert shelf.granted(ada, {"books": 1}, meanwhile=change) == bool(after)


def test_a_consumer_that_has_moved_meets_its_new_ancestors(shelf):
    town, library = consumer("town", books=0), consumer("library")
    ada = consumer("ada", library)

    edit(library, parent=town)

    assert not shelf.granted(ada, {"books": 1})


@pytest.mark.parametrize("seed", range(15))
def test_nested_races_in_any_tree_pass_no_limit_and_refuse_nothing_that_fits(shelf, seed):
    rng, members = random.Random(seed), []
    for number in range(6):
        own = {"books": rng.randint(1, 12 - 2 * number)} if rng.random() < 0.8 else {}
        members.append(consumer(f"c{number}", rng.choice(members) if members else None, **own))
    family = consumers.read(Consumer.objects.all())

    def room(member):
        limited = family.limits_on(member.pk, {"books": 1})
        standings = [family.standing(*limit, shelf.taken, {}) for limit in limited]
        return min((each.limit - each.used for each in standings), default=99)

    def race(depth):
        member, amount = rng.choice(members), rng.randint(1, 2)
        rival = (lambda: race(depth - 1)) if depth else None
        if not shelf.granted(member, {"books": amount}, meanwhile=rival):
            assert room(member) < amount
        assert min(map(room, members)) >= 0

    for _ in range(5):
        race(depth=3)


def test_cycles_and_deep_trees_are_refused():
    chain = [consumer("c0")]
    for number in range(1, limits.MAX_DEPTH):
        chain.append(consumer(f"c{number}", chain[-1]))

    with pytest.raises(limits.BadHierarchy, match="c0 → c2 → c1 → c0"):
        edit(chain[0], parent=chain[2])
    with pytest.raises(limits.BadHierarchy, match="at most 8 levels"):
        edit(chain[0], parent=consumer("above"))
    with pytest.raises(limits.BadHierarchy, match="parent of c1"), limits.editing() as editor:
        editor.delete(chain[0])
    assert Consumer.objects.get(name="c0").parent is None
