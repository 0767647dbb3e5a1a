"""Keeps every growing table within its retention."""

from controlplane.celery import every
from devices.admissions import services as admission_failures
from devices.chargeback.services import booking
from devices.claims.services import assume as assumptions
from devices.core import audit, feed
from devices.core.jobs import services as jobs
from devices.findings import services as findings
from devices.health.services import checks as health
from devices.history import services as history
from devices.people.services import attempts, tokens
from devices.teams.services import sweeps
from devices.trends.services import rollups
from devices.waiting import services as waits
from frontend.accounts.sessions import SessionStore

LEDGERS = (
    health,
    history,
    assumptions,
    sweeps,
    booking,
    rollups,
    admission_failures,
    audit,
    findings,
    waits,
)


@every(seconds=120)
def prune() -> None:
    for table in (feed, jobs, attempts, tokens, *LEDGERS):
        table.prune()
    SessionStore.clear_expired()
