"""API tokens. A secret has 256 random bits, so a fast, unsalted hash is enough to protect it."""

import hashlib
import hmac
import secrets
from dataclasses import replace
from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from devices.access.roles import viewer_for_active_user
from devices.access.viewer import Scope, Viewer
from devices.models import Identity, Role, Token
from devices.models.prepared import prepared

PREFIX = "slotboard_"  # lets secret scanners, and people, recognise a leaked token
USE_RECORDED_EVERY = timedelta(minutes=1)
# The provider never says that someone has left, so its word lasts this long: for tokens too.
SINGLE_SIGN_ON_LASTS = timedelta(hours=12)
BOOTSTRAP = Viewer(
    frozenset({Scope(Role.ADMINISTRATOR)}),
    name="bootstrap",
    by_token=True,
    token="SLOTBOARD_BOOTSTRAP_TOKEN",
)


def new_secret() -> str:
    return PREFIX + secrets.token_hex(32)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def bearer_secret(authorization: str) -> str | None:
    """The token in an Authorization header, or None if the header is of another scheme."""
    scheme, _, secret = authorization.strip().partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def viewer_for_token(secret: str) -> Viewer | None:
    """None unless the token is known, has not expired, and its user is still let in."""
    digest = digest_of(secret)
    bootstrap = settings.BOOTSTRAP_TOKEN
    if bootstrap and hmac.compare_digest(digest, digest_of(bootstrap)):
        return BOOTSTRAP
    now = timezone.now()
    token = next(iter(_usable(digest)), None)
    if token is None or (token.expires_at is not None and token.expires_at <= now):
        return None
    if token.single_sign_on and not (
        token.signed_in_at and now - token.signed_in_at < SINGLE_SIGN_ON_LASTS
    ):
        return None
    if token.used_at is None or now - token.used_at >= USE_RECORDED_EVERY:
        Token.objects.filter(pk=token.pk).update(used_at=now)
    viewer = viewer_for_active_user(token.user_id, token.username)
    named = f"{token.name} ({token.pk})"
    return _within(token, replace(viewer, by_token=True, token=named))


@prepared
def _usable(digest: str) -> QuerySet[Token]:
    tokens = Token.objects.filter(digest=digest, user__is_active=True)
    return tokens.annotate(
        username=F("user__username"),
        signed_in_at=F("user__last_login"),
        single_sign_on=Exists(Identity.objects.filter(user=OuterRef("user"))),
    )


def _within(token: Token, viewer: Viewer) -> Viewer:
    """What both the token and its user allow. A narrowed token has no say over the account."""
    cap = Role(token.role)
    if cap == Role.ADMINISTRATOR and token.cluster_id is None:
        return viewer
    scopes = frozenset(
        Scope(
            min(scope.role, cap),
            token.cluster_id or scope.cluster_id,
            token.namespace or scope.namespace,
        )
        for scope in viewer.scopes
        if _overlap(scope.cluster_id, token.cluster_id)
        and _overlap(scope.namespace, token.namespace)
    )
    if token.cluster_id is not None:
        # Under its user's name it could read their jobs, whose results cover other places too.
        return Viewer(
            scopes, name=f"{viewer.name} (token {token.pk})", by_token=True, token=viewer.token
        )
    teams = frozenset((team, min(role, cap)) for team, role in viewer.teams)
    return replace(viewer, scopes=scopes, teams=teams, user_id=None)


def _overlap(one: object, other: object) -> bool:
    return not one or not other or one == other
