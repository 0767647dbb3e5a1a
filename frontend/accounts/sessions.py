"""Sessions stored under a hash of their key, so that a copy of the database opens none."""

import hashlib
from typing import Any

from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.utils import timezone


def stored(key: str | None) -> QuerySet[Session]:
    return Session.objects.filter(pk=_digest(key))


def _digest(key: str | None) -> str:
    return hashlib.sha256((key or "").encode()).hexdigest()[:40]  # the width of Django's column


class SessionStore(db.SessionStore):
    """Views here are synchronous, so the asynchronous twins of these methods are never called."""

    def _get_session_from_db(self) -> Session | None:
        session = stored(self.session_key).filter(expire_date__gt=timezone.now()).first()
        if session is None:
            self._session_key = None
        return session

    def create_model_instance(self, data: dict[str, Any]) -> Any:
        session = super().create_model_instance(data)
        session.session_key = _digest(session.session_key)
        return session

    def exists(self, session_key: str) -> bool:
        return stored(session_key).exists()

    def delete(self, session_key: str | None = None) -> None:
        stored(session_key or self.session_key).delete()
