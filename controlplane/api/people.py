"""Users, their roles and their tokens."""

from typing import get_args

import msgspec
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.core.views import ReadRoutes
from devices.core.listing import Row
from devices.people.queries import GRANTS, TOKENS, USERS, Grant, RoleName, Token, User
from devices.people.services import grants, tokens, users
from frontend.accounts import links

NO_STORE = {"Cache-Control": "no-store"}


class OptionalName(serializers.CharField):
    """Null means the same as leaving it out, so a row can be sent back as it was read."""

    def __init__(self, help_text: str) -> None:
        super().__init__(required=False, allow_blank=True, allow_null=True, help_text=help_text)

    def run_validation(self, data: object = serializers.empty) -> str:
        return super().run_validation(data) or ""


class NewUser(serializers.Serializer):
    name = serializers.CharField()


class UserChange(serializers.Serializer):
    active = serializers.BooleanField()


class NewGrant(serializers.Serializer):
    user = OptionalName("A user's name; or give `group`.")
    group = OptionalName("A group at the identity provider.")
    role = serializers.ChoiceField(get_args(RoleName))
    cluster = OptionalName("Only in this cluster.")
    namespace = OptionalName("Only in this namespace of `cluster`.")
    team = OptionalName("Only in this team's namespaces, and its quota.")


class NewToken(serializers.Serializer):
    name = serializers.CharField()
    user = OptionalName("Whom it acts as. By default, you.")
    role = serializers.ChoiceField(get_args(RoleName), required=False)
    cluster = OptionalName("Only in this cluster.")
    namespace = OptionalName("Only in this namespace of `cluster`.")
    expires_in_days = serializers.IntegerField(
        default=tokens.DEFAULT_DAYS, allow_null=True, help_text="Null is never."
    )


class IssuedToken(Token, frozen=True):
    """`secret` is shown this once."""

    secret: str


class SignInLink(Row, frozen=True):
    """It works once, within a day."""

    url: str


class UserRoutes(ReadRoutes):
    """Users. Only administrators see others."""

    listing = USERS
    lookup_field = "name"

    @extend_schema(request=NewUser, responses={201: User})
    def create(self, request: Request) -> Response:
        """Add a user, with no role and no password."""
        user = users.create(self.viewer, **self.body(NewUser))
        return Response(USERS.get(self.viewer, user.username), 201)

    @extend_schema(request=UserChange, responses=User)
    def partial_update(self, request: Request, name: str) -> Response:
        """Turn a user on or off. Off revokes their password, sessions and tokens for good."""
        users.set_active(self.viewer, name, **self.body(UserChange))
        return Response(USERS.get(self.viewer, users.named(name).username))

    @extend_schema(responses={204: None})
    def destroy(self, request: Request, name: str) -> Response:
        """Delete a user, with their grants and tokens."""
        users.delete(self.viewer, name)
        return Response(status=204)

    @extend_schema(request=None, responses={201: SignInLink})
    @action(detail=True, methods=["post"], url_path="sign-in-link")
    def sign_in_link(self, request: Request, name: str) -> Response:
        """A link that signs its holder in as this user."""
        path = links.sign_in_path(users.allow_link(self.viewer, name))
        return Response(SignInLink(links.public_url(request, path)), 201, headers=NO_STORE)


class GrantRoutes(ReadRoutes):
    """Roles of users and groups. Only administrators see others'."""

    listing = GRANTS

    @extend_schema(request=NewGrant, responses={201: Grant})
    def create(self, request: Request) -> Response:
        """Grant a role. Repeating a grant gives the same one."""
        grant = grants.create(self.viewer, **self.body(NewGrant))
        return Response(GRANTS.get(self.viewer, str(grant.pk)), 201)

    @extend_schema(responses={204: None})
    def destroy(self, request: Request, id: str) -> Response:
        """Take a role away, and close the sockets of those who had it."""
        grants.delete(self.viewer, id)
        return Response(status=204)


class TokenRoutes(ReadRoutes):
    """API tokens. Only administrators see others'."""

    listing = TOKENS

    @extend_schema(request=NewToken, responses={201: IssuedToken})
    def create(self, request: Request) -> Response:
        """Create a token. This needs a session, or an administrator's token."""
        token, secret = tokens.issue(self.viewer, **self.body(NewToken))
        row = msgspec.structs.asdict(TOKENS.get(self.viewer, str(token.pk)))
        return Response(IssuedToken(**row, secret=secret), 201, headers=NO_STORE)

    @extend_schema(responses={204: None})
    def destroy(self, request: Request, id: str) -> Response:
        """Revoke a token, and close its sockets."""
        tokens.revoke(self.viewer, id)
        return Response(status=204)
