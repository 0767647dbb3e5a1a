from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import Count
from django.utils import timezone

from quotas.prepared import prepared


def joined(names, since):
    return User.objects.filter(username__in=names, date_joined__gt=since, is_active=True)


def tallied(names, since):
    return joined(names, since).values_list("date_joined").annotate(Count("pk"))


def test_it_answers_as_the_query_would_whatever_it_was_first_asked(db):
    now, day = timezone.now(), timedelta(days=1)
    for days, name in enumerate(["ada", "bob", "100%s'"]):
        User.objects.create(username=name, date_joined=now - days * day)
    asked = [(["ada", "ada"], now - day), (["bob", "100%s'"], now - 3 * day), (["bob"], now - day)]

    for build in (joined, tallied):
        fast = prepared(build)
        answers = [set(fast(*arguments)) for arguments in asked]
        assert answers == [set(build(*arguments)) for arguments in asked]
        assert list(map(len, answers)) == [1, 2, 0]
