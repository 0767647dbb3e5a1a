"""The REST API in this process, as one user or another."""

import itertools

import pytest
from django.contrib.auth.models import User
from django.test import Client

from devices.access.tokens import digest_of, new_secret
from devices.models import Role, RoleGrant, Token

_numbers = itertools.count(1)


class Api(Client):
    """Paths are under /api/v1/ and bodies are JSON: `api.post("teams/", {...}).json()`."""

    def generic(self, method, path, *args, **kwargs):
        path = path if path.startswith(("/", "http")) else f"/api/v1/{path}"
        return super().generic(method, path, *args, **kwargs)

    def post(self, path, data=None, content_type="application/json", **kwargs):
        return super().post(path, data, content_type, **kwargs)

    def put(self, path, data="", content_type="application/json", **kwargs):
        return super().put(path, data, content_type, **kwargs)

    def patch(self, path, data="", content_type="application/json", **kwargs):
        return super().patch(path, data, content_type, **kwargs)

    def results(self, path, **filters):
        """Every item of a list, across its pages."""
        items = []
        while path:
            response = self.get(path, filters)
            assert response.status_code == 200, response.content
            items += response.json()["results"]
            path, filters = response.json()["next"], None
        return items


@pytest.fixture
def api_as(db):
    """`api_as(Role.OPERATOR, cluster, "team-a")` has a new user's token; `.user` is that user."""

    def client(role, cluster=None, namespace=""):
        user, secret = User.objects.create(username=f"user-{next(_numbers)}"), new_secret()
        RoleGrant.objects.create(user=user, role=role, cluster=cluster, namespace=namespace)
        Token.objects.create(user=user, name="test", digest=digest_of(secret))
        api = Api(headers={"Authorization": f"Bearer {secret}"})
        api.user = user
        return api

    return client


@pytest.fixture
def api(api_as):
    """An administrator's client."""
    return api_as(Role.ADMINISTRATOR)
