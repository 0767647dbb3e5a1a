"""One's own roles, password and tokens."""

from typing import Any, cast

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.models import User
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from devices.access import Viewer
from devices.core.reading import Reading
from devices.errors import Invalid
from devices.people.queries import TOKENS, USERS, held_by
from devices.people.services import attempts, tokens, users
from frontend.accounts.edit import Edit, already_shown, home_of, show_once
from frontend.accounts.forms import PasswordForm, TokenForm
from frontend.accounts.signin import address_of, came_by_link
from frontend.middleware import ViewerRequest


def about(viewer: Viewer, name: str) -> dict[str, Any]:
    person = USERS.get(viewer, name)
    return {
        "person": person,
        "admin_group": settings.OIDC_ADMIN_GROUP in person.groups and settings.OIDC_ADMIN_GROUP,
        "grants": held_by(Reading(viewer), name),
        "tokens": list(TOKENS.each(viewer, {"user": name})),
    }


@require_safe
def account(request: ViewerRequest) -> HttpResponse:
    return render(request, "accounts/account.html", about(request.viewer, request.viewer.name))


class SetPassword(Edit):
    title = "Set your password"
    form_class = PasswordForm

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        if came_by_link(self.request) or not self.user.has_usable_password():
            del form.fields["current"]
        return form

    def save(self, fields: dict[str, Any]) -> HttpResponse:
        if "current" in fields:
            who = self.user.username, address_of(self.request)
            attempts.begin(*who)
            if not self.user.check_password(fields["current"]):
                raise Invalid(fields={"current": "That is not your password."})
            attempts.succeed(*who)
        users.set_password(self.request.viewer, self.user, fields["password"])
        auth.update_session_auth_hash(self.request, self.user)
        messages.success(self.request, "Your password is set, and your other sessions have ended.")
        return redirect("account")


class NewToken(Edit):
    title = "Create a token"
    form_class = TokenForm

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {"viewer": self.request.viewer}

    def save(self, fields: dict[str, Any]) -> HttpResponse:
        if answer := already_shown(self.request, "token", self.back()):
            return answer
        token, secret = tokens.issue(self.request.viewer, user=self.kwargs["name"], **fields)
        use = "Send it in the header Authorization: Bearer TOKEN."
        title = f"Token {token.name}"
        return show_once(self.request, title=title, secret=secret, use=use, back=self.back())


@require_POST
def revoke_token(request: ViewerRequest, token_id: str) -> HttpResponse:
    token = TOKENS.get(request.viewer, token_id)
    tokens.revoke(request.viewer, token_id)
    messages.success(request, f"The token {token.name} is revoked.")
    return redirect(home_of(request, token.user))
