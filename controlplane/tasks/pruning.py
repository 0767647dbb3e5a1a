"""Keeps every growing table within its retention."""

from controlplane.celery import every
from devices.services import (
    admission_failures,
    attempts,
    audit,
    feed,
    findings,
    history,
    jobs,
    tokens,
)
from devices.services.claims import promises
from devices.services.quota import sweeps
from frontend.accounts.sessions import SessionStore

LEDGERS = (history, promises, sweeps, admission_failures, audit, findings)


@every(seconds=120)
def prune() -> None:
    for table in (feed, jobs, attempts, tokens, *LEDGERS):
        table.prune()
    SessionStore.clear_expired()
