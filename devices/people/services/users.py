"""Users, their passwords, and the guard that every edit of access passes through."""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from devices.access import SYSTEM, Viewer, require, viewer_for
from devices.access.tokens import BOOTSTRAP
from devices.core import audit, feed
from devices.errors import Conflict, Forbidden, Invalid, NotFound
from devices.models import Identity, Role, RoleGrant, Token
from devices.models.people import ServerAddress, SignInLink

FIRST_ADMINISTRATOR = "admin"
NAME = re.compile(r"[a-z0-9][a-z0-9@.+_-]{0,149}")
RESERVED = (SYSTEM.name, BOOTSTRAP.name)  # they stand for no user in the audit log
EVERYWHERE = {"role": Role.ADMINISTRATOR, "cluster": None, "team": None}


def announce() -> None:
    """Have every open socket's access checked again. Call it last in the transaction."""
    feed.publish(None, ["access"])


@contextmanager
def administering(viewer: Viewer) -> Iterator[None]:
    """An administrator's transaction, which is undone if it would lock its author out."""
    require(viewer, Role.ADMINISTRATOR)
    with transaction.atomic():
        yield
        # First, as its lock makes two administrators who demote each other take turns.
        announce()
        if viewer.user_id is not None:
            author = User.objects.filter(pk=viewer.user_id).first()
            if author is None or not viewer_for(author).can(Role.ADMINISTRATOR):
                detail = "This would end your own administrator role. Ask another administrator."
                raise Conflict(detail, code="lockout")


def named(name: str, *, field: str = "") -> User:
    """Raises NotFound or, if the name came from a `field`, Invalid."""
    name = name.strip().lower()
    if NAME.fullmatch(name) and (user := User.objects.filter(username=name).first()):
        return user
    detail = f"There is no user {name}."
    raise Invalid(fields={field: detail}) if field else NotFound(detail)


def create(viewer: Viewer, name: str) -> User:
    """A user with no role and no password."""
    with administering(viewer):
        user = unsaved(name)
        store(viewer, [user])
    return user


def unsaved(name: str) -> User:
    """Raises Invalid."""
    name = name.strip().lower()
    if not NAME.fullmatch(name) or name in RESERVED:
        rule = "Use up to 150 letters, digits and @.+_-, starting with a letter or a digit."
        raise Invalid(fields={"name": "That name is reserved." if name in RESERVED else rule})
    return User(username=name, password=make_password(None))


def store(viewer: Viewer, new: Sequence[User]) -> None:
    """Within `administering`."""
    names = [user.username for user in new]
    try:
        User.objects.bulk_create(new)
    except IntegrityError:
        taken = names[0] if len(names) == 1 else "with one of the new names"
        raise Conflict(f"There is already a user {taken}.", code="exists") from None
    audit.store([audit.entry(viewer, "user.create", name) for name in names])


def set_active(viewer: Viewer, name: str, active: bool) -> None:
    """Turning a user off revokes their password, sessions, links and tokens for good."""
    with administering(viewer):
        user = named(name)
        if user.is_active == active:
            return
        user.is_active = active
        if not active:
            user.set_unusable_password()  # Sessions and links are signed with it.
            Token.objects.filter(user=user).delete()
        user.save(update_fields=["is_active", "password"])
        audit.record(viewer, "user.activate" if active else "user.deactivate", user.username)


def delete(viewer: Viewer, name: str) -> None:
    with administering(viewer):
        user = named(name)
        audit.record(viewer, "user.delete", user.username)
        user.delete()


def set_password(viewer: Viewer, user: User, password: str) -> None:
    """One's own. It ends every session signed with the old one."""
    if viewer.user_id != user.pk or viewer.by_token:
        raise Forbidden("Only the signed-in user can set their password.")
    _require_local(user)
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(fields={"password": error.messages}) from None
    user.set_password(password)
    with transaction.atomic():
        user.save(update_fields=["password"])
        audit.record(viewer, "user.password", user.username)
        announce()


def allow_link(viewer: Viewer, name: str) -> User:
    """Check and record the issue of a sign-in link, whose holder becomes this user."""
    require(viewer, Role.ADMINISTRATOR)
    user = named(name)
    _require_local(user)
    if not user.is_active:
        raise Conflict(f"{user.username} is deactivated.", code="inactive")
    audit.record(viewer, "user.link", user.username)
    return user


def cancel_links(user: User) -> None:
    SignInLink.objects.update_or_create(user=user, defaults={"nonce": secrets.token_hex(16)})


def point_links_at(url: str) -> None:
    ServerAddress.objects.update_or_create(pk=1, defaults={"url": url})


@transaction.atomic
def make_administrator(name: str) -> None:
    """Create or restore an administrator, for whoever runs the server."""
    try:
        user = named(name)
    except NotFound:
        user = create(SYSTEM, name)
    _require_local(user)
    set_active(SYSTEM, name, True)
    if not RoleGrant.objects.filter(user=user, **EVERYWHERE).exists():
        RoleGrant.objects.create(user=user, **EVERYWHERE)
        audit.record(SYSTEM, "grant.create", user.username, after={"role": "administrator"})
        announce()


def first_administrator() -> User | None:
    """The account that a new installation starts with, unless it has been turned off or deleted."""
    first = User.objects.filter(username=FIRST_ADMINISTRATOR)
    if not first.exists() and not RoleGrant.objects.filter(**EVERYWHERE).exists():
        with suppress(Conflict):  # another process is starting too
            make_administrator(FIRST_ADMINISTRATOR)
    return first.filter(is_active=True).first()


def is_local(user: User) -> bool:
    return not Identity.objects.filter(user=user).exists()


def _require_local(user: User) -> None:
    if not is_local(user):
        raise Conflict(f"{user.username} signs in through single sign-on.", code="single_sign_on")
