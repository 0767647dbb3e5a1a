"""Simulations, run in the test's own process."""

from functools import partial

from devices.core.jobs import services as jobs
from devices.simulations import services as simulations
from devices.simulations.queries import JOB_KIND


class Reader:
    """Stands in for what a simulation reads from the cluster itself."""

    def __init__(self, budgets=(), rules=()):
        self._budgets, self._rules = list(budgets), tuple(rules)

    def budgets(self, cluster):
        return self._budgets

    def namespace_rules(self, cluster, namespace):
        return self._rules


def finish(job_id, **found):
    jobs.run(job_id, {JOB_KIND: partial(simulations.run, reader=Reader(**found))})


def simulate(api, kind, found=None, **question):
    started = api.post("simulations/", {"kind": kind, **question})
    assert started.status_code == 202, started.content
    finish(started.json()["id"], **found or {})
    done = api.get(started.headers["Location"]).json()
    assert (done["kind"], done["state"], done["error"]) == (kind, "done", "")
    return done["result"]
