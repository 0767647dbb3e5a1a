"""The base of pages that are one form and one service call."""

from typing import Any

from django.forms import BaseForm
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.views.generic import FormView

from frontend.forms import refusals_on
from frontend.middleware import ViewerRequest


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
    response = render(request, "accounts/secret.html", context)
    add_never_cache_headers(response)
    return response
