from django.urls import path

from frontend.accounts import account, administration, signin, sso

# No user's name starts with a hyphen.
urlpatterns = [
    path("sign-in/", signin.SignIn.as_view(), name="sign-in"),
    path("sign-in/<int:user_id>/<slug:signature>/", signin.follow_link, name="sign-in-link"),
    path("sign-in/sso/", sso.start, name="sso"),
    path("sign-in/sso/callback/", sso.callback, name="sso-callback"),
    path("sign-out/", signin.sign_out, name="sign-out"),
    path("account/", account.account, name="account"),
    path("account/password/", account.SetPassword.as_view(), name="password"),
    path("users/", administration.Users.as_view(), name="users"),
    path("users/-/new/", administration.NewUser.as_view(), name="new-user"),
    path("users/-/grants/new/", administration.NewGrant.as_view(), name="new-grant"),
    path("users/-/grants/<grant_id>/revoke/", administration.revoke_grant, name="revoke-grant"),
    path("users/-/tokens/<token_id>/revoke/", account.revoke_token, name="revoke-token"),
    path("users/<name>/", administration.UserPage.as_view(), name="user"),
    path("users/<name>/activate/", administration.set_active, {"active": True}, name="activate"),
    path(
        "users/<name>/deactivate/", administration.set_active, {"active": False}, name="deactivate"
    ),
    path("users/<name>/delete/", administration.delete_user, name="delete-user"),
    path("users/<name>/link/", administration.new_link, name="new-link"),
    path("users/<name>/grants/new/", administration.NewGrant.as_view(), name="new-grant"),
    path("users/<name>/tokens/new/", account.NewToken.as_view(), name="new-token"),
]
