"""One-time sign-in links. Signing in, or making a newer link, changes what a link has signed."""

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from devices.models.people import ServerAddress, SignInLink
from devices.people.services import users

DEFAULT_URL = "http://127.0.0.1:8000"


class _Signatures(PasswordResetTokenGenerator):
    key_salt = "slotboard.sign-in"

    def _make_hash_value(self, user: User, timestamp: int) -> str:
        nonce = SignInLink.objects.filter(user=user).values_list("nonce", flat=True).first()
        # Django's own value drops the microseconds, so a link could be used twice in a second.
        return f"{user.pk} {user.password} {user.last_login} {nonce} {timestamp}"


def sign_in_path(user: User) -> str:
    """A new link, which cancels the user's earlier ones."""
    users.cancel_links(user)
    user.refresh_from_db()
    return reverse("sign-in-link", args=[user.pk, _Signatures().make_token(user)])


def awaited_administrator() -> User | None:
    """The first administrator, until they choose a password."""
    user = None if settings.OIDC_ADMIN_GROUP else users.first_administrator()
    return None if user is None or user.has_usable_password() else user


def first_sign_in_path() -> str:
    """A link for the first administrator until they choose a password; then the sign-in page."""
    user = awaited_administrator()
    return sign_in_path(user) if user else reverse("sign-in")


def server_url() -> str:
    """For a command that runs beside the server, perhaps without its flags and variables."""
    running = ServerAddress.objects.first()
    return settings.PUBLIC_URL or (running.url if running else DEFAULT_URL)


def public_url(request: HttpRequest, path: str) -> str:
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)


def redeem(user_id: int, signature: str) -> User | None:
    """The link's user, or None if it is wrong, old or spent. Of two racing uses, one wins."""
    user = User.objects.filter(pk=user_id, is_active=True).first()
    if user is None or not _Signatures().check_token(user, signature):
        return None
    unspent = User.objects.filter(pk=user.pk, last_login=user.last_login)
    return user if unspent.update(last_login=timezone.now()) else None
