"""API tokens. A secret has 256 random bits, so a fast, unsalted hash is enough to protect it."""

import hashlib
import hmac
import secrets
from dataclasses import replace
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from devices.access.roles import viewer_for
from devices.access.viewer import Scope, Viewer
from devices.models import Role, Token

PREFIX = "slotboard_"  # lets secret scanners, and people, recognise a leaked token
USE_RECORDED_EVERY = timedelta(minutes=1)
BOOTSTRAP = Viewer(frozenset({Scope(Role.ADMINISTRATOR)}), name="bootstrap")


def new_secret() -> str:
    return PREFIX + secrets.token_hex(32)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def bearer_secret(authorization: str) -> str | None:
    """The token in an Authorization header, or None if the header is of another scheme."""
    scheme, _, secret = authorization.strip().partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def viewer_for_token(secret: str) -> Viewer | None:
    """None unless the token is known, has not expired, and its user is active."""
    digest = digest_of(secret)
    bootstrap = settings.BOOTSTRAP_TOKEN
    if bootstrap and hmac.compare_digest(digest, digest_of(bootstrap)):
        return BOOTSTRAP
    now = timezone.now()
    token = Token.objects.select_related("user").filter(digest=digest, user__is_active=True).first()
    if token is None or (token.expires_at is not None and token.expires_at <= now):
        return None
    if token.used_at is None or now - token.used_at >= USE_RECORDED_EVERY:
        Token.objects.filter(pk=token.pk).update(used_at=now)
    viewer = viewer_for(token.user)
    if not token.read_only:
        return viewer
    capped = frozenset(replace(scope, role=Role.VIEWER) for scope in viewer.scopes)
    teams = frozenset((team, Role.VIEWER) for team, _ in viewer.teams)
    return Viewer(capped, name=viewer.name, teams=teams)
