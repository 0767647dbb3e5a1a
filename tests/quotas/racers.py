"""Races reservations through the API from several processes, and prints what each race gave."""

import json
import multiprocessing
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import django
from django.conf import settings
from django.db import connection
from django.test.client import Client, ClientHandler

from controlplane.runtime import startup

GPU = "example.com/gpu"
PROCESSES, THREADS, TRIES = 4, 16, 2
CLIENTS = PROCESSES * THREADS
HANDLER = ClientHandler()
FORK = multiprocessing.get_context("fork")


def call(method, path, body=None):
    headers = {"Authorization": f"Bearer {settings.BOOTSTRAP_TOKEN}", "Host": "localhost"}
    client = Client(headers=headers)
    client.handler = HANDLER  # Each new one would index the static files again.
    return getattr(client, method)(f"/api/v1/{path}", body, content_type="application/json")


def add_team(name, limit, parent=None):
    body = {"name": name, "parent": parent, "limits": {} if limit is None else {GPU: limit}}
    assert call("post", "teams/", body).status_code == 201
    return name


def race(teams, *, counted, one_key=False, tries=TRIES):
    """Client N reserves for team N, or starts again from the first."""
    from devices.teams.services.consume import RETRIES

    start, outcomes = FORK.Barrier(CLIENTS), FORK.Queue()

    def client(number):
        connection.ensure_connection()
        start.wait(120)
        answers = []
        for attempt in range(tries):
            key = "same" if one_key else f"{number}-{attempt}"
            body = {"team": teams[number % len(teams)], "key": key, "resources": {GPU: 1}}
            response = call("post", "reservations/", body)
            answers.append(response.json().get("code", str(response.status_code)))
        connection.close()
        return answers

    def process(first):
        with ThreadPoolExecutor(THREADS) as pool:
            own = [
                each for some in pool.map(client, range(first, first + THREADS)) for each in some
            ]
        outcomes.put((own, RETRIES.collect()[0].samples[0].value))

    connection.close()
    processes = [FORK.Process(target=process, args=[n * THREADS]) for n in range(PROCESSES)]
    for each in processes:
        each.start()
    answers, retries = zip(*(outcomes.get(timeout=240) for _ in processes), strict=True)
    return {
        "answers": Counter(each for own in answers for each in own),
        "retries": sum(retries),
        "usage": call("get", f"teams/{counted}/").json()["usage"][GPU],
    }


def main():
    django.setup()
    startup.migrate()
    for parent, limit in (("shared", 50), ("roomy", CLIENTS)):
        add_team(parent, limit)
    siblings = [add_team(f"sibling-{n}", 20 if n % 2 else None, "shared") for n in range(8)]
    apart = [add_team(f"apart-{n}", 1, None if n % 2 else "roomy") for n in range(CLIENTS)]
    races = {
        "team": race([add_team("one", 50)], counted="one"),
        "parent": race(siblings, counted="shared"),
        "apart": race(apart, counted="roomy", tries=1),
        "key": race([add_team("last", 1)], counted="last", one_key=True, tries=1),
    }
    print(json.dumps(races))


if __name__ == "__main__":
    main()
