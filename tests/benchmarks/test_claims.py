"""Claims on quota: beside OpenStack Placement, and beside a long history."""

import sqlite3
import statistics
import time
from contextlib import ExitStack, closing
from functools import partial

import psycopg
import pytest

from tests.support.slotboard import Server

from . import claim_servers
from .fleet import scaled

ROUNDS, SECONDS = 3, 2
CASES = [
    ("1 client", 1, 1, {"at_least": 2.5}),
    ("16 clients, a team each", 16, 16, {"at_least": 3.5, "guard": 2.5}),
    ("16 clients, one team", 16, 1, {"at_least": 4, "guard": 3.2}),
]

# Released reservations of the only team, and their charges.
HISTORY = [
    """INSERT INTO devices_reservation
           (id, team_id, key, resources, author, created_at, expires_at, closed_at)
       WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
       SELECT n || '-old', team.id, n || '-old', '{{}}', '', {then}, {then}, {then}
       FROM quotas_consumer team, numbers""",
    """INSERT INTO devices_charge (team_id, key, resource, amount, state, kind, namespace, name,
                                   draws_on, for_pod, via_claim, opened_at, closed_at, reason)
       SELECT team_id, id, 'example.com/gpu', 1, 'reserved', 'Reservation', '', key,
              '', '', '', created_at, closed_at, 'released' FROM devices_reservation""",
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
            figures.ratio(f"claims, {name}", ours, theirs, "a second", **target)
            figures.ratio(f"claims, {name}, `serve`'s one process", alone, theirs, "a second")


@pytest.mark.parametrize("database", ["SQLite", "PostgreSQL"])
def test_claims_with_closed_charges(database, request, tmp_path_factory, figures):
    """Two installations take turns. It is the client's wait, as PostgreSQL works elsewhere."""
    with ExitStack() as stack:
        claimers = []
        for history in (0, scaled(100_000)):
            folder, url = tmp_path_factory.mktemp("claims"), ""
            if database == "PostgreSQL":
                url = request.getfixturevalue("postgres").create_database()
            server = stack.enter_context(claim_servers.slotboard(url, folder))
            team = server.add_owner()
            direct = psycopg.connect(url) if url else sqlite3.connect(folder / "slotboard.sqlite3")
            with closing(direct), direct:
                for statement in HISTORY if history else ():
                    direct.execute(statement.format(count=history, then="'2026-01-01 00:00:00'"))
            client = stack.enter_context(closing(server.connect()))
            claimers.append(partial(server.claim, client, team))
        turns = [[_milliseconds(claim) for claim in claimers] for _ in range(200)]
    without, with_history = map(statistics.median, zip(*turns, strict=True))
    name = f"a claim with closed charges, {database}"
    figures.ratio(name, with_history, without, "ms", at_most=1.5)


def _milliseconds(work):
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000
