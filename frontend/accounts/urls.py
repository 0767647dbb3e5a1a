from django.contrib.auth.views import LogoutView
from django.urls import path

from frontend.accounts import signin

urlpatterns = [
    path("sign-in/", signin.SignIn.as_view(), name="sign-in"),
    path("sign-in/<int:user_id>/<slug:signature>/", signin.follow_link, name="sign-in-link"),
    path("sign-out/", LogoutView.as_view(next_page="sign-in"), name="sign-out"),
]
