"""Single sign-on: OpenID Connect's authorisation code flow, with PKCE."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

from authlib.common.errors import AuthlibBaseError
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET
from requests import RequestException

from devices.access import viewer_for
from devices.access.tokens import SINGLE_SIGN_ON_LASTS
from devices.errors import Forbidden, NotFound, Unavailable
from devices.people.services import identities
from devices.people.services.grants import MAX_GROUP
from frontend.accounts.links import public_url
from frontend.accounts.signin import start_session

logger = logging.getLogger(__name__)

FLOW_SECONDS = 900
TIMEOUT_SECONDS = 10
MAX_GROUPS = 2000
MAX_SUBJECT = 255  # as OpenID Connect has it


@login_not_required
@never_cache
@require_GET
def start(request: HttpRequest) -> HttpResponse:
    wanted = request.GET.get("next", "")
    with _provider() as provider:
        response = provider.authorize_redirect(
            request, public_url(request, reverse("sso-callback"))
        )
    ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, allowed_hosts=None)
    request.session["sso_next"] = wanted if ours else "/"
    if not request.user.is_authenticated:
        request.session.set_expiry(FLOW_SECONDS)
    return HttpResponseRedirect(response.url)


@login_not_required
@never_cache
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    with _provider() as provider:
        claims = _verified_claims(provider, request)
    subject = claims["sub"]
    if not _storable(subject, MAX_SUBJECT):
        raise Forbidden("The identity provider sent no usable subject.")
    name = str(claims.get("preferred_username") or claims.get("email") or subject)
    user = identities.recognise(settings.OIDC_ISSUER, subject, name, _groups(claims))
    if not user.is_active:
        raise Forbidden(f"The account {user} is deactivated.")
    viewer = viewer_for(user)
    if not (viewer.scopes or viewer.teams):
        raise Forbidden(f"The account {user} has no role yet. {_why_no_role(claims)}")
    destination = request.session.pop("sso_next", "/")
    start_session(request, user, "sso")
    request.session.set_expiry(timezone.now() + SINGLE_SIGN_ON_LASTS)
    return HttpResponseRedirect(destination)


def _verified_claims(provider: Any, request: HttpRequest) -> Mapping[str, Any]:
    token = provider.authorize_access_token(request)
    # Authlib puts the checked claims under `userinfo` only if there is an ID token.
    if "id_token" not in token:
        raise Forbidden("The identity provider sent no ID token.")
    claims = dict(token["userinfo"])
    if _claim(claims) is None and provider.server_metadata.get("userinfo_endpoint"):
        return {**provider.userinfo(token=token), **claims}
    return claims


def _claim(claims: Mapping[str, Any]) -> Any:
    """The groups claim, by its whole name (which may be a URL) or as a dotted path."""
    if settings.OIDC_GROUPS_CLAIM in claims:
        return claims[settings.OIDC_GROUPS_CLAIM]
    value: Any = claims
    for step in settings.OIDC_GROUPS_CLAIM.split("."):
        value = value.get(step) if isinstance(value, Mapping) else None
    return value


def _groups(claims: Mapping[str, Any]) -> list[str]:
    value = _claim(claims)
    groups = value if isinstance(value, list) else [value]
    if len(groups) > MAX_GROUPS:
        raise Forbidden(f"The identity provider named more than {MAX_GROUPS} groups.")
    return [group for group in groups if _storable(group, MAX_GROUP)]


def _why_no_role(claims: Mapping[str, Any]) -> str:
    name, ask = settings.OIDC_GROUPS_CLAIM, "Ask an administrator"
    if _claim(claims) is not None:
        return f"{ask} for one."
    missing = f"The identity provider's token has no `{name}` claim"
    elsewhere = claims.get("_claim_names")
    if claims.get("hasgroups") or (isinstance(elsewhere, Mapping) and name in elsewhere):
        return (
            f"{missing}, because the account is in too many groups: Entra ID lists at most 200. "
            f"{ask} for a role of your own, or to have the provider send only the groups that are "
            "assigned to this application."
        )
    return f"{missing}, so no group's role applies. {ask} for a role, or to have it sent."


def _storable(text: object, limit: int) -> bool:
    return isinstance(text, str) and 0 < len(text) <= limit and text.isprintable()


@contextmanager
def _provider() -> Iterator[Any]:
    if not settings.OIDC_ISSUER:
        raise NotFound("Single sign-on is not set up.")
    # Slow to load, and most installations never need it.
    from joserfc.errors import ExceededSizeError, JoseError

    client = (settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET, settings.OIDC_SCOPES)
    try:
        yield _client(settings.OIDC_ISSUER, *client)
    except RequestException as error:
        logger.warning("Could not reach the identity provider: %s", error)
        raise Unavailable("The identity provider is not answering. Try again.") from None
    except (AuthlibBaseError, JoseError) as error:
        if isinstance(error.__cause__, ExceededSizeError):  # joserfc's limit is 128,000 in base64.
            raise Forbidden(
                "The identity provider's token is too large: the limit is 96,000 bytes of claims. "
                "Ask an administrator to have it name fewer groups, or send them only in userinfo."
            ) from None
        # Its words can come from the address bar, so they are for the log and not for the page.
        logger.warning("Single sign-on failed: %.300r", str(error))
        raise Forbidden("Single sign-on failed or was declined. The log has the cause.") from None


@cache  # A client keeps the provider's metadata and keys.
def _client(issuer: str, client_id: str, secret: str, scopes: str) -> Any:
    from authlib.integrations.django_client import OAuth

    return OAuth().register(
        "sso",
        client_id=client_id,
        client_secret=secret or None,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": f"openid {scopes}",
            "code_challenge_method": "S256",
            "default_timeout": TIMEOUT_SECONDS,
        },
    )
