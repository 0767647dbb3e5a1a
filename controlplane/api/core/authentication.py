"""Every route needs a bearer token or a session. Either way, `request.auth` is a Viewer."""

from typing import Any

from django.contrib.auth.models import AnonymousUser
from rest_framework import authentication, exceptions, permissions
from rest_framework.request import Request

from devices.access import Viewer, bearer_secret, viewer_for, viewer_for_token


class BearerToken(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, Viewer] | None:
        secret = bearer_secret(request.headers.get("Authorization", ""))
        if secret is None:
            return None
        viewer = viewer_for_token(secret)
        if viewer is None:
            raise exceptions.AuthenticationFailed(
                "The token is unknown, revoked or expired, or its user must sign in again "
                "through single sign-on."
            )
        return AnonymousUser(), viewer

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class Session(authentication.SessionAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, Viewer] | None:
        found = super().authenticate(request)
        return (found[0], viewer_for(found[0])) if found else None


class Authenticated(permissions.BasePermission):
    """Roles are for the queries and services to check, since pages call them too."""

    def has_permission(self, request: Request, view: Any) -> bool:
        if not isinstance(request.auth, Viewer):
            raise exceptions.NotAuthenticated("Send `Authorization: Bearer TOKEN`, or sign in.")
        return True
