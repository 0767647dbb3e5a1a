"""Issuing and revoking API tokens."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from devices.access import Viewer, require
from devices.access.tokens import digest_of, new_secret
from devices.core import audit, feed
from devices.core.reading import Reading
from devices.errors import Conflict, Forbidden, Invalid
from devices.models import Role, Token
from devices.people.queries import TOKENS
from devices.people.services import grants, users

DEFAULT_DAYS = 90
MAX_DAYS = 3650
MAX_NAME = 100
MAX_PER_USER = 100
KEPT_AFTER_EXPIRY = timedelta(days=30)  # long enough to see why a script stopped working


@transaction.atomic
def issue(
    viewer: Viewer,
    *,
    name: str,
    user: str = "",
    role: str = "administrator",
    cluster: str = "",
    namespace: str = "",
    expires_in_days: int | None = DEFAULT_DAYS,
) -> tuple[Token, str]:
    """A token and its secret, which is not kept. It is the viewer's own unless `user` is given."""
    owner = _owner(viewer, user)
    if not 0 < len(name) <= MAX_NAME:
        raise Invalid(fields={"name": f"Use 1 to {MAX_NAME} characters."})
    if expires_in_days is not None and not 0 < expires_in_days <= MAX_DAYS:
        raise Invalid(fields={"expires_in_days": f"Give 1 to {MAX_DAYS} days."})
    if Token.objects.filter(user=owner).count() >= MAX_PER_USER:
        raise Conflict(f"{owner} has {MAX_PER_USER} tokens. Revoke one first.", code="too_many")
    secret = new_secret()
    token = Token.objects.create(
        user=owner,
        name=name,
        digest=digest_of(secret),
        role=grants.role_named(role),
        expires_at=timezone.now() + timedelta(expires_in_days) if expires_in_days else None,
        **grants.place(viewer, cluster, namespace),
    )
    limits = {"id": str(token.pk), "role": role, "cluster": cluster, "namespace": namespace}
    audit.record(
        viewer, "token.create", f"{owner}/{name}", after=limits | {"expires_at": token.expires_at}
    )
    feed.publish(None, ["users"])
    return token, secret


@transaction.atomic
def revoke(viewer: Viewer, token_id: str) -> None:
    token = TOKENS.record(Reading(viewer), token_id)
    audit.record(viewer, "token.revoke", f"{token.user}/{token.name}", before={"id": str(token.pk)})
    token.delete()
    users.announce()


def prune() -> None:
    Token.objects.filter(expires_at__lt=timezone.now() - KEPT_AFTER_EXPIRY).delete()


def _owner(viewer: Viewer, name: str) -> User:
    if viewer.by_token and not viewer.can(Role.ADMINISTRATOR):
        # It could otherwise outlive its expiry, or outgrow its scope.
        raise Forbidden("Only an administrator's token can create tokens. Sign in to create one.")
    if not name and viewer.user_id is None:
        raise Invalid(fields={"user": "Name the user whom the token acts as."})
    if name and name != viewer.name:
        require(viewer, Role.ADMINISTRATOR)
    owner = users.named(name or viewer.name, field="user")
    if not owner.is_active:
        raise Conflict(f"{owner} is deactivated.", code="inactive")
    return owner
