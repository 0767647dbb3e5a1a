"""Signing in by password or by link, and signing out."""

import secrets
import time
from typing import Any

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from devices.access import viewer_for
from devices.core import audit
from devices.people.services import attempts, users
from frontend.accounts import links

RESET_SECONDS = 900  # how long after following a link the old password is not asked for
_LINKED_AT = "linked_at"
BROWSER_COOKIE = "slotboard_browser"
BROWSER_SECONDS = 365 * 24 * 3600


def address_of(request: HttpRequest) -> str:
    return str(request.META.get("REMOTE_ADDR", ""))[:100]


def guesser(request: HttpRequest, name: str) -> str:
    """Whose wrong passwords these count as. Strangers cannot use up those of a known browser."""
    browser = request.get_signed_cookie(BROWSER_COOKIE, "", salt=name, max_age=BROWSER_SECONDS)
    return f"{attempts.BROWSER}{browser}" if browser else address_of(request)


def remember_browser(response: HttpResponse, user: User) -> HttpResponse:
    response.set_signed_cookie(
        BROWSER_COOKIE,
        secrets.token_hex(16),
        salt=user.username,
        max_age=BROWSER_SECONDS,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


def start_session(request: HttpRequest, user: User, method: str) -> None:
    auth.login(request, user)
    request.session.set_expiry(None)
    details = {"method": method, "address": address_of(request)}
    audit.record(viewer_for(user), "user.sign_in", user.username, after=details)


def came_by_link(request: HttpRequest) -> bool:
    return bool(time.time() - request.session.get(_LINKED_AT, 0) < RESET_SECONDS)


class SignInForm(AuthenticationForm):
    error_messages = {"invalid_login": "The name or the password is wrong."}

    def clean_username(self) -> str:
        return str(self.cleaned_data["username"]).lower()

    def clean(self) -> dict[str, Any]:
        assert self.request is not None
        if not self.errors:
            name = self.cleaned_data["username"]
            who = name, guesser(self.request, name)
            attempts.begin(*who)
            super().clean()
            attempts.succeed(*who)
        return self.cleaned_data


class SignIn(LoginView):
    form_class = SignInForm
    template_name = "accounts/sign_in.html"
    next_page = "/"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(single_sign_on=bool(settings.OIDC_ISSUER), **context)

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        start_session(self.request, form.get_user(), "password")
        return remember_browser(redirect(self.get_success_url()), form.get_user())


@login_not_required
@never_cache
@require_GET
def follow_link(request: HttpRequest, user_id: int, signature: str) -> HttpResponse:
    if user := links.redeem(user_id, signature):
        start_session(request, user, "link")
        request.session[_LINKED_AT] = time.time()
        hint = "That link works once. To sign in without one, set a password under your name."
        messages.info(request, hint)
        return remember_browser(redirect("/"), user)
    if request.user.pk != user_id:
        return render(request, "accounts/spent_link.html", status=403)
    return redirect("/")


@login_not_required
@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    if request.user.is_authenticated:
        audit.record(viewer_for(request.user), "user.sign_out", request.user.get_username())
        auth.logout(request)
        users.announce()
    return redirect("sign-in")
