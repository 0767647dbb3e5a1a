"""Users who sign in through an identity provider."""

import hashlib
import re
from collections.abc import Collection

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from devices.access import SYSTEM
from devices.core import audit
from devices.models import Identity, Membership
from devices.people.services import users


@transaction.atomic
def recognise(issuer: str, subject: str, name: str, groups: Collection[str]) -> User:
    """The user with this identity, new if need be, and now in exactly these groups.

    Only the issuer and the subject identify them. People can often choose their own name or
    address at the provider, so a match of those never leads to an existing account.
    """
    known = Identity.objects.select_for_update().filter(issuer=issuer, subject=subject).first()
    user = known.user if known else _enrol(issuer, subject, name)
    memberships = Membership.objects.filter(user=user)
    before = sorted(memberships.values_list("group", flat=True))
    after, now = sorted(set(groups)), timezone.now()
    memberships.delete()
    Membership.objects.bulk_create(Membership(user=user, group=g, confirmed_at=now) for g in after)
    if before != after:
        audit.record(SYSTEM, "user.groups", user.username, before=before, after=after)
        users.announce()
    return user


def _enrol(issuer: str, subject: str, name: str) -> User:
    name = re.sub(r"[^a-z0-9@.+_-]+", "-", name.lower()).strip("@.+_-")[:100] or "user"
    kept = (*users.RESERVED, users.FIRST_ADMINISTRATOR)
    if name in kept or User.objects.filter(username=name).exists():
        name += "-" + hashlib.sha256(f"{issuer} {subject}".encode()).hexdigest()[:8]
    user = users.create(SYSTEM, name)
    Identity.objects.create(user=user, issuer=issuer, subject=subject)
    return user
