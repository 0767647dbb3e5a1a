"""A real OpenID Connect provider, Django OAuth Toolkit, in a process of its own."""

import json
import sys
from pathlib import Path

import httpx

from .processes import Process, free_port

CLIENT_ID, CLIENT_SECRET, PASSWORD = "slotboard", "the-client-secret", "the-providers-password"
SIGN_IN_FORM = """<link rel="icon" href="data:,"><form method="post">
<input name="username"><input name="password"><button>Go</button></form>"""
urlpatterns = []


class IdentityProvider:
    """It has one person, `someone`, of whom it says what `says` was last given."""

    def __init__(self, folder):
        self._folder, port = folder, free_port()
        self.issuer = f"http://localhost:{port}/o"  # another site than Slotboard's 127.0.0.1
        command = [sys.executable, "-m", __name__, folder, port]
        self.process = Process("identity provider", command, folder / "log")
        self.process.wait_for(
            "its metadata",
            lambda: httpx.get(f"{self.issuer}/.well-known/jwks.json", trust_env=False).is_success,
            retry_on=[httpx.TransportError],
        )

    def says(self, *, userinfo=None, **id_token):
        claims = {"id_token": id_token, "userinfo": userinfo or {}}
        (self._folder / "claims.json").write_text(json.dumps(claims))


def _configure(folder, port):
    import django
    from django.conf import settings
    from jwcrypto.jwk import JWK

    key = JWK.generate(kty="RSA", size=2048).export_to_pem(private_key=True, password=None)
    templates = [("django.template.loaders.locmem.Loader", {"form": SIGN_IN_FORM})]
    settings.configure(
        SECRET_KEY="the provider's",
        ALLOWED_HOSTS=["localhost"],
        ROOT_URLCONF="__main__",
        LOGIN_URL="/login/",
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": folder / "db"}},
        INSTALLED_APPS=[
            *(f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions")),
            "oauth2_provider",
        ],
        MIGRATION_MODULES=dict.fromkeys(("auth", "contenttypes", "sessions", "oauth2_provider")),
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ],
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "OPTIONS": {"loaders": templates},
            }
        ],
        OAUTH2_PROVIDER={
            "OIDC_ENABLED": True,
            "OIDC_ISS_ENDPOINT": f"http://localhost:{port}/o",
            "OIDC_RSA_PRIVATE_KEY": key.decode(),
            "PKCE_REQUIRED": True,
            "SCOPES": dict.fromkeys(("openid", "profile", "email"), ""),
        },
    )
    django.setup()


def _serve(folder, port):
    from django.contrib.auth.models import User
    from django.contrib.auth.views import LoginView
    from django.core.management import call_command
    from django.core.servers.basehttp import run
    from django.core.wsgi import get_wsgi_application
    from django.urls import include, path
    from oauth2_provider.models import Application
    from oauth2_provider.oauth2_validators import OAuth2Validator
    from oauth2_provider.settings import oauth2_settings

    def said(where):
        return json.loads((folder / "claims.json").read_text())[where]

    class Claims(OAuth2Validator):
        def get_id_token_dictionary(self, *args):
            claims, expiry = super().get_id_token_dictionary(*args)
            return claims | said("id_token"), expiry

        def get_userinfo_claims(self, request):
            return super().get_userinfo_claims(request) | said("userinfo")

    def without_csrf(request):
        request._dont_enforce_csrf_checks = True
        return LoginView.as_view(template_name="form")(request)

    oauth2_settings.OAUTH2_VALIDATOR_CLASS = Claims
    urlpatterns.append(path("o/", include("oauth2_provider.urls")))
    urlpatterns.append(path("login/", without_csrf))
    call_command("migrate", run_syncdb=True, skip_checks=True, verbosity=0)
    User.objects.create_user("someone", password=PASSWORD)
    Application.objects.create(
        client_id=CLIENT_ID,
        client_secret=CLIENT_SECRET,
        client_type="confidential",
        authorization_grant_type="authorization-code",
        algorithm="RS256",
        redirect_uris="http://127.0.0.1/sign-in/sso/callback/",  # any port, as it is loopback
        skip_authorization=True,
    )
    run("127.0.0.1", port, get_wsgi_application(), threading=True)


if __name__ == "__main__":
    arguments = Path(sys.argv[1]), int(sys.argv[2])
    _configure(*arguments)
    _serve(*arguments)
