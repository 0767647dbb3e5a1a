"""Administrators' pages of users and their roles."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from devices.access import require
from devices.models import Role
from devices.people.queries import GRANTS, USERS
from devices.people.services import grants, users
from frontend.accounts import links
from frontend.accounts.account import about
from frontend.accounts.edit import Edit, already_shown, show_once
from frontend.accounts.forms import GrantForm, UserForm
from frontend.live import LivePage
from frontend.middleware import ViewerRequest
from frontend.views.base import ListPage


class Users(ListPage):
    template_name = "accounts/users.html"
    parts = {"users": "accounts/_users.html", "groups": "accounts/_groups.html"}
    topics = ["access"]
    listing = USERS
    offered = ("q", "active")

    def get_context(self) -> dict[str, Any]:
        require(self.viewer, Role.ADMINISTRATOR)
        return super().get_context() | {
            "grants": list(GRANTS.each(self.viewer, {"to_groups": "true"})),
            "issuer": settings.OIDC_ISSUER,
            "admin_group": settings.OIDC_ADMIN_GROUP,
        }


class UserPage(LivePage):
    template_name = "accounts/user.html"
    fragments = {"user": "accounts/_user.html"}
    topics = ["access", "users"]

    def get_context(self) -> dict[str, Any]:
        require(self.viewer, Role.ADMINISTRATOR)
        return about(self.viewer, self.kwargs["name"])


class AdministratorsEdit(Edit):
    def get_form_kwargs(self) -> dict[str, Any]:
        require(self.request.viewer, Role.ADMINISTRATOR)
        return super().get_form_kwargs()

    def back(self) -> str:
        return _page_of_user(self.kwargs.get("name"))


class NewUser(AdministratorsEdit):
    title = "Add a user"
    form_class = UserForm

    def save(self, fields: dict[str, Any]) -> HttpResponse:
        user = users.create(self.request.viewer, **fields)
        messages.success(
            self.request, "Added. Grant a role, then create a sign-in link or a token."
        )
        return redirect("user", user.username)


class NewGrant(AdministratorsEdit):
    """For the user in the address or, with none, for a group."""

    title = "Grant a role"

    def get_form(self, form_class: Any = None) -> GrantForm:
        form = GrantForm(self.request.viewer, **self.get_form_kwargs())
        if "name" in self.kwargs:
            del form.fields["group"]
        return form

    def save(self, fields: dict[str, Any]) -> HttpResponse:
        grants.create(self.request.viewer, user=self.kwargs.get("name", ""), **fields)
        return redirect(self.back())


@require_POST
def revoke_grant(request: ViewerRequest, grant_id: str) -> HttpResponse:
    grant = GRANTS.get(request.viewer, grant_id)
    grants.delete(request.viewer, grant_id)
    return redirect(_page_of_user(grant.user))


@require_POST
def set_active(request: ViewerRequest, name: str, active: bool) -> HttpResponse:
    users.set_active(request.viewer, name, active)
    return redirect("user", name)


@require_POST
def delete_user(request: ViewerRequest, name: str) -> HttpResponse:
    users.delete(request.viewer, name)
    messages.success(request, f"The user {name} is deleted.")
    return redirect("users")


@require_POST
def new_link(request: ViewerRequest, name: str) -> HttpResponse:
    if answer := already_shown(request, "sign-in link", _page_of_user(name)):
        return answer
    path = links.sign_in_path(users.allow_link(request.viewer, name))
    return show_once(
        request,
        title=f"Sign-in link for {name}",
        secret=links.public_url(request, path),
        use="It works once, within a day. A chat program that previews links will use it up.",
        back=_page_of_user(name),
    )


def _page_of_user(name: str | None) -> str:
    return reverse("user", args=[name]) if name else reverse("users")
