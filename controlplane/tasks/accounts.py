"""Forgets what has expired of sessions, tokens and failed sign-ins."""

from controlplane.celery import every
from devices.services import attempts, tokens
from frontend.accounts.sessions import SessionStore


@every(seconds=600)
def prune_accounts() -> None:
    SessionStore.clear_expired()
    attempts.prune()
    tokens.prune()
