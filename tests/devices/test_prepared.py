from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db.models import Count, F, Q
from django.utils import timezone

from devices.models.prepared import CannotPrepare, prepared, prepared_update

NOW, DAY = timezone.now(), timedelta(days=1)
ASKED = [
    ([], NOW - DAY),
    (["ada", "ada"], NOW - DAY),
    ({"bob", "100%s'"}, NOW - 3 * DAY),
    (["bob"], NOW - DAY),
]


@pytest.fixture(autouse=True)
def users(db):
    for days, name in enumerate(["ada", "bob", "100%s'"]):
        User.objects.create(username=name, date_joined=NOW - days * DAY)


def joined(names, since, *, active=True):
    return User.objects.filter(username__in=names, date_joined__gt=since, is_active=active)


def tallied(names, since):
    return joined(names, since).values_list("date_joined").annotate(Count("pk"))


@pytest.mark.parametrize("build", [joined, tallied])
def test_it_answers_as_the_query_would_whatever_it_was_first_asked(build):
    fast = prepared(build)
    answers = [set(fast(*arguments)) for arguments in ASKED]

    assert answers == [set(build(*arguments)) for arguments in ASKED]
    assert list(map(len, answers)) == [0, 1, 2, 0]


def test_instances_have_their_fields_and_annotations():
    fast = prepared(lambda *asked: joined(*asked).annotate(since=F("date_joined")))

    [ada] = fast(["ada"], NOW - DAY)

    assert (ada.username, ada.is_active, ada.date_joined, ada.since) == ("ada", True, NOW, NOW)


def test_a_keyword_chooses_another_query():
    fast = prepared(joined)

    found = [len(fast(["ada"], NOW - DAY, active=active)) for active in (True, False, True)]

    assert found == [1, 0, 1]


def test_an_update_writes_its_arguments_and_counts_the_rows():
    note = prepared_update(lambda names, since, at: (joined(names, since), {"last_login": at}))

    counts = [note(*arguments, NOW + days * DAY) for days, arguments in enumerate(ASKED)]

    assert counts == [0, 1, 2, 0]
    logins = dict(User.objects.values_list("username", "last_login"))
    assert logins == {"ada": NOW + DAY, "bob": NOW + 2 * DAY, "100%s'": NOW + 2 * DAY}


def _if_given(name):
    return User.objects.filter(username=name) if name else User.objects.all()


def _unless_none(name):
    return User.objects.all() if name is None else User.objects.filter(username=name)


MISUSES = {
    "an empty list under exclude": (lambda names: User.objects.exclude(username__in=names), []),
    "a list that may be empty later": (lambda n: User.objects.exclude(username__in=n), ["ada"]),
    "a list in one half of an or": (
        lambda names: User.objects.filter(Q(username__in=names) | Q(is_active=True)),
        ["ada"],
    ),
    "testing for truth": (_if_given, "ada"),
    "testing for None": (_unless_none, None),
    "comparing": (lambda name: User.objects.filter(is_staff=name == "ada"), "bob"),
    "ordering": (lambda number: User.objects.filter(is_staff=number > 1), 0),
    "looking up": (lambda name: User.objects.filter(is_staff=name in {"ada", "eve"}), "bob"),
    "formatting": (lambda name: User.objects.filter(username=f"{name}!"), "ada"),
    "None as a value": (lambda at: User.objects.filter(last_login=at), None),
    "reading the clock": (lambda name: joined(["ada"], timezone.now()).filter(email=name), ""),
}


@pytest.mark.parametrize(("build", "argument"), MISUSES.values(), ids=MISUSES)
def test_a_query_that_one_statement_cannot_stand_for_raises_every_time(build, argument):
    fast = prepared(build)

    for _ in range(2):
        with pytest.raises(CannotPrepare):
            fast(argument)


def test_none_raises_after_other_values_have_worked():
    fast = prepared(_unless_none)
    assert len(fast("ada")) == 1

    with pytest.raises(CannotPrepare):
        fast(None)


def test_an_update_under_exclude_raises_and_writes_nothing():
    lock = prepared_update(lambda n: (User.objects.exclude(username__in=n), {"is_active": False}))

    with pytest.raises(CannotPrepare, match="exclude"):
        lock(["ada"])

    assert User.objects.filter(is_active=True).count() == 3
