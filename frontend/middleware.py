"""What every page gets: a sign-in check, a Viewer, a content security policy and error pages."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRefresh

from devices.access import Viewer, viewer_for
from devices.core import disk
from devices.errors import Refusal

POLICY = "; ".join(
    [
        "default-src 'self'",
        "img-src 'self' data:",
        "object-src 'none'",
        "base-uri 'none'",
        "form-action 'self'",
        "frame-ancestors 'none'",
    ]
)


class ViewerRequest(HttpRequest):
    """A request, as views receive it."""

    viewer: Viewer


class SecurityHeaders(MiddlewareMixin):
    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        response.headers.setdefault("Content-Security-Policy", POLICY)
        response.headers.setdefault("Cache-Control", "private, no-cache")
        return response


class SignInRequired(LoginRequiredMiddleware):
    """Views opt out with `login_not_required`. The API's do, and check tokens themselves."""

    def process_request(self, request: ViewerRequest) -> None:
        request.viewer = viewer_for(request.user)

    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        if "HX-Request" in request.headers:  # htmx would put the sign-in page inside this one
            # A refresh would empty a form that is being filled in.
            editing = request.method == "POST"
            return HttpResponse(status=403) if editing else HttpResponseClientRefresh()
        if request.POST.keys() - {"csrfmiddlewaretoken"}:  # A redirect would drop what was typed.
            return error_page(request, 403, "Your session has ended. Sign in, and send this again.")
        return super().handle_no_permission(request, view_func)


class ErrorPages(MiddlewareMixin):
    def process_view(
        self, request: HttpRequest, view: Callable[..., HttpResponseBase], *_: Any
    ) -> HttpResponse | None:
        # PostgreSQL cannot even compare with such text. The API words its own refusal.
        if "%00" in request.get_full_path() and not request.path.startswith("/api/"):
            return error_page(request, 400, "The address contains a NUL character.")
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Refusal):
            return error_page(request, error.status, error.detail)
        if isinstance(error, OperationalError) and disk.explains(error):
            return error_page(request, 503, disk.FULL)
        return None


def error_page(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    context = {"status": status, "title": HTTPStatus(status).phrase.capitalize(), "detail": detail}
    return render(request, "error.html", context, status=status)
