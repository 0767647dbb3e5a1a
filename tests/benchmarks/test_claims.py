"""Claims on quota: beside OpenStack Placement, and beside a long history."""

import secrets
import statistics
import time
from contextlib import closing

import psycopg
import pytest
from django.db import connection
from django.utils import timezone

from devices.models import Charge, Reservation
from tests.support.fleet import GPU
from tests.support.slotboard import Server
from tests.support.teams import add_team

from . import claim_servers
from .fleet import scaled
from .measure import cost

ROUNDS, SECONDS = 3, 2
CASES = [
    ("1 client", 1, 1, 2.5),
    ("16 clients, a team each", 16, 16, 3.5),
    ("16 clients, one team", 16, 1, 4),
]


def test_claims_beside_placement(postgres, tmp_path, figures):
    """Short turns alternate, so that a machine's changing load falls on all alike."""
    with (
        claim_servers.placement(postgres.create_database(), tmp_path) as placement,
        claim_servers.slotboard(postgres.create_database(), tmp_path) as workers,
        Server("--no-demo", env={"SLOTBOARD_DATABASE_URL": postgres.create_database()}) as serve,
    ):
        embedded = claim_servers.Slotboard(serve.port, serve.token).as_a_user()
        servers = (placement, workers, embedded)
        for server in servers:
            server.per_second(16, 4, SECONDS)  # Every thread connects, and loads its code.
        for name, clients, owners, target in CASES:
            turns = [
                [s.per_second(clients, owners, SECONDS) for s in servers] for _ in range(ROUNDS)
            ]
            theirs, ours, alone = map(statistics.median, zip(*turns, strict=True))
            figures.ratio(f"claims, {name}", ours, theirs, "a second", at_least=target)
            figures.ratio(f"claims, {name}, `serve`'s one process", alone, theirs, "a second")


def test_claims_on_postgresql_with_closed_charges(postgres, tmp_path, figures):
    """The time that a client waits: the database's share is in another process."""
    url = postgres.create_database()
    with claim_servers.slotboard(url, tmp_path) as server, closing(server.connect()) as client:

        def claims(team):
            for _ in range(20):
                server.claim(client, team)

        new, old = server.add_owner(), server.add_owner()
        claims(server.add_owner())
        without = cost(lambda: claims(new), runs=10, clock=time.perf_counter)
        with psycopg.connect(url, autocommit=True) as database:
            database.execute(HISTORY, {"team": old, "count": scaled(100_000)})
        with_history = cost(lambda: claims(old), runs=10, clock=time.perf_counter)
    figures.ratio("20 claims after closed charges, PostgreSQL", with_history, without, at_most=1.5)


HISTORY = """
    WITH ended AS (
        INSERT INTO devices_reservation
            (id, team_id, key, resources, author, created_at, expires_at, closed_at)
        SELECT md5(n::text), team.id, n, '{}', '', now(), now(), now()
        FROM quotas_consumer team, generate_series(1, %(count)s::int) n WHERE name = %(team)s
        RETURNING *
    )
    INSERT INTO devices_charge (team_id, key, resource, amount, state, kind, namespace, name,
                                draws_on, opened_at, closed_at, reason)
    SELECT team_id, id, 'example.com/gpu', 1, 'reserved', 'Reservation', '', key,
           '', created_at, closed_at, 'released' FROM ended
"""


@pytest.mark.django_db(transaction=True)
def test_claims_with_closed_charges(fleet, api, figures):
    def claims(team):
        for _ in range(20):
            body = {"team": team.name, "key": secrets.token_hex(8), "resources": {GPU: 1}}
            assert api.post("reservations/", body).status_code == 201

    new, old = (add_team(name, {GPU: claim_servers.PLENTY}) for name in ("new", "old"))
    without = cost(lambda: claims(new), runs=10)
    now, keys = timezone.now(), [secrets.token_hex(10) for _ in range(scaled(100_000))]
    ended = {"team": old, "expires_at": now, "closed_at": now}
    Reservation.objects.bulk_create(
        Reservation(id=key, key=key, resources={}, created_at=now, **ended) for key in keys
    )
    Charge.objects.bulk_create(
        Charge(key=key, resource=GPU, amount=1, opened_at=now, **ended) for key in keys
    )
    name = f"20 claims after closed charges, {connection.display_name}, CPU"
    figures.ratio(name, cost(lambda: claims(old), runs=10), without, at_most=1.5)
