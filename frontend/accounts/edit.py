"""The base of pages that are one form and one service call."""

import hashlib
from typing import Any

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.views.generic import FormView

from frontend.forms import refusals_on
from frontend.middleware import ViewerRequest

SHOWN = "secrets_shown"  # in the session: digests of the forms that were answered with a secret
REMEMBERED = 50


class Edit(FormView):
    template_name = "accounts/form.html"
    title: str
    request: ViewerRequest

    def save(self, fields: dict[str, Any]) -> HttpResponse:
        raise NotImplementedError

    def back(self) -> str:
        return home_of(self.request, self.kwargs.get("name", ""))

    def form_valid(self, form: BaseForm) -> HttpResponse:
        with refusals_on(form):
            return self.save(form.cleaned_data)
        return self.form_invalid(form)


def home_of(request: ViewerRequest, name: str) -> str:
    """The page about a user: one's own account, or an administrator's view of another's."""
    return reverse("account") if name in ("", request.viewer.name) else reverse("user", args=[name])


def show_once(request: ViewerRequest, **context: str) -> HttpResponse:
    """A secret goes in the answer itself: a redirect would have to store it on the way."""
    if digest := _digest(request):
        request.session[SHOWN] = [*request.session.get(SHOWN, ()), digest][-REMEMBERED:]
    response = render(request, "accounts/secret.html", context)
    add_never_cache_headers(response)
    return response


def already_shown(request: ViewerRequest, noun: str, back: str) -> HttpResponse | None:
    """The answer to reloading a secret's page, which sends its form again."""
    if _digest(request) not in request.session.get(SHOWN, ()):
        return None
    lost = "If you did not copy it, create another."
    messages.info(request, f"That {noun} was already created, and is shown only once. {lost}")
    return redirect(back)


def _digest(request: ViewerRequest) -> str:
    """Each page masks the CSRF token anew, so only a form that is sent again has the same one."""
    if "csrfmiddlewaretoken" not in request.POST:
        return ""
    return hashlib.sha256(f"{request.path}?{request.POST.urlencode()}".encode()).hexdigest()[:20]
