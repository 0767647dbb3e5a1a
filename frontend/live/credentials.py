"""Who opened a socket, in a form that can be checked again for as long as it stays open."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib import auth
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest
from django.utils import timezone

from devices.access import Viewer, bearer_secret, viewer_for, viewer_for_token
from devices.access.tokens import digest_of
from devices.errors import Forbidden, Invalid, Unauthenticated
from devices.models import Token
from frontend.accounts import sessions

# Edits to access are announced in the feed. This catches those made straight in the database.
TRUSTED_FOR = timedelta(minutes=1)


@dataclass(frozen=True)
class Access:
    viewer: Viewer
    until: datetime


@dataclass(frozen=True)
class Credentials:
    token: str | None = field(repr=False)
    session_key: str = field(repr=False)

    @classmethod
    def of(cls, handshake: HttpRequest) -> "Credentials":
        """Refuses other sites' pages, to which browsers lend the user's cookies."""
        try:
            own = f"{'https' if handshake.scheme in ('https', 'wss') else 'http'}://"
            own += handshake.get_host()
        except DisallowedHost:
            raise Invalid("This host name is not in SLOTBOARD_ALLOWED_HOSTS.") from None
        token = bearer_secret(handshake.headers.get("Authorization", ""))
        cookie = handshake.COOKIES.get(settings.SESSION_COOKIE_NAME, "")
        session_key = cookie if token is None else ""
        origin = handshake.headers.get("Origin")
        if (origin or session_key) and origin not in (own, *settings.CSRF_TRUSTED_ORIGINS):
            raise Forbidden("The Origin header must name this site, or SLOTBOARD_PUBLIC_URL.")
        return cls(token, session_key)

    def check(self) -> Access | None:
        ends: Iterable[tuple[datetime | None]]
        if self.token is not None:
            viewer = viewer_for_token(self.token)
            ends = Token.objects.filter(digest=digest_of(self.token)).values_list("expires_at")
        else:
            viewer = self._session_viewer()
            ends = sessions.stored(self.session_key).values_list("expire_date")
        if viewer is None:
            return None
        return Access(viewer, min([timezone.now() + TRUSTED_FOR, *(at for (at,) in ends if at)]))

    def _session_viewer(self) -> Viewer | None:
        request = HttpRequest()
        request.session = sessions.SessionStore(self.session_key)
        user = auth.get_user(request)
        return viewer_for(user) if user.is_authenticated else None


def signed_out() -> Unauthenticated:
    return Unauthenticated("Sign in, or send a valid token as `Authorization: Bearer TOKEN`.")
