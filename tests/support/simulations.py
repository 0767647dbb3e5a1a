"""Simulations, run in the test's own process."""

from functools import partial

import msgspec

from devices.core.jobs import services as jobs
from devices.simulations import services as simulations
from devices.simulations.queries.results import JOB_KIND
from devices.simulations.rules.budgets import Budget


def finish(job_id, budgets=()):
    jobs.run(job_id, {JOB_KIND: partial(simulations.run, read_budgets=lambda _: list(budgets))})


def simulate(api, kind, budgets=(), **question):
    started = api.post("simulations/", {"kind": kind, **question})
    assert started.status_code == 202, started.content
    finish(started.json()["id"], budgets)
    done = api.get(started.headers["Location"]).json()
    assert (done["kind"], done["state"], done["error"]) == (kind, "done", "")
    return done["result"]


def budget(allowed, namespace="default", **selector):
    shape = {"spec": {"selector": selector}, "status": {"disruptionsAllowed": allowed}}
    return msgspec.convert({"metadata": {"namespace": namespace}} | shape, Budget)
