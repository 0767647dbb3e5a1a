"""One-time sign-in links. Nothing is stored: signing in changes what the link has signed."""

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from devices.services import users


class _Signatures(PasswordResetTokenGenerator):
    key_salt = "slotboard.sign-in"

    def _make_hash_value(self, user: User, timestamp: int) -> str:
        # Django's own value drops the microseconds, so a link could be used twice in a second.
        return f"{user.pk} {user.password} {user.last_login} {timestamp}"


def sign_in_path(user: User) -> str:
    user.refresh_from_db()
    return reverse("sign-in-link", args=[user.pk, _Signatures().make_token(user)])


def first_sign_in_path() -> str:
    """A link for the first administrator until they choose a password; then the sign-in page."""
    user = None if settings.OIDC_ADMIN_GROUP else users.first_administrator()
    if user is None or user.has_usable_password():
        return reverse("sign-in")
    return sign_in_path(user)


def public_url(request: HttpRequest, path: str) -> str:
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)


def redeem(user_id: int, signature: str) -> User | None:
    """The link's user, or None if it is wrong, old or spent. Of two racing uses, one wins."""
    user = User.objects.filter(pk=user_id, is_active=True).first()
    if user is None or not _Signatures().check_token(user, signature):
        return None
    unspent = User.objects.filter(pk=user.pk, last_login=user.last_login)
    return user if unspent.update(last_login=timezone.now()) else None
