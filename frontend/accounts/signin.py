"""Signing in, by password or by link."""

from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from frontend.accounts import links


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"
    next_page = "/"


@login_not_required
@never_cache
@require_GET
def follow_link(request: HttpRequest, user_id: int, signature: str) -> HttpResponse:
    if user := links.redeem(user_id, signature):
        auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
    elif request.user.pk != user_id:
        return render(request, "accounts/spent_link.html", status=403)
    return redirect("/")
