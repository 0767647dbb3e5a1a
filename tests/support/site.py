"""The web application in a thread of the test, on the test's own database."""

import threading

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from websockets.sync.client import connect

from controlplane.asgi import application
from controlplane.runtime import web
from devices.access import tokens
from devices.models import RoleGrant, Token

from .polling import eventually
from .processes import free_port


def make_user(name, role=None, *, password=None, **where):
    """`where` is a grant's `cluster`, `namespace` or `team`."""
    user = User.objects.create_user(name, password=password)
    if role:
        RoleGrant.objects.create(user=user, role=role, **where)
    return user


def make_token(user, **fields):
    secret = tokens.new_secret()
    Token.objects.create(user=user, name="test", digest=tokens.digest_of(secret), **fields)
    return secret


def session_of(user):
    client = Client()
    client.force_login(user)
    return client.session.session_key


class Site:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        listener = web.listen(web.Address("127.0.0.1", self.port))
        self._server = web.Server(application, listener, timeout_graceful_shutdown=1)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    def sign_in(self, page, user):
        cookie = {"name": settings.SESSION_COOKIE_NAME, "value": session_of(user), "url": self.url}
        page.context.add_cookies([cookie])

    def socket(self, path, *, token=None, session=None, **options):
        """With a session it sends this site's Origin, as a browser would."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        if session:
            headers["Cookie"] = f"{settings.SESSION_COOKIE_NAME}={session}"
            options.setdefault("origin", self.url)
        url = f"ws://127.0.0.1:{self.port}{path}"
        options = {"proxy": None, "max_size": None, "open_timeout": 60} | options
        return connect(url, additional_headers=headers, **options)


@pytest.fixture
def site(transactional_db, monkeypatch):
    # Connections that the server's threads kept would stop PostgreSQL dropping the database.
    monkeypatch.setitem(connection.settings_dict, "CONN_MAX_AGE", 0)
    site = Site()
    site.start()
    yield site
    site.stop()
