"""What each `@prepared` query saves on the paths that have targets. It must save enough to stay."""

import gc
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import count

from django.contrib.auth.models import User
from django.core.exceptions import EmptyResultSet
from django.db.models import F

from controlplane.hooks import application, extender
from devices.access import SYSTEM, tokens, viewer_for_token
from devices.claims.services import assume
from devices.inventory.demand import pod_demand
from devices.models import Node, Role, RoleGrant, Token
from devices.models.prepared import Prepared
from devices.teams.services import admission, edits, reservations
from tests.support.claims import EIGHT, candidates, parsed
from tests.support.fleet import GPU, Fleet, lease, pod

from .measure import cost

NODES = [f"n{number}" for number in range(10)]
RUNS = 20
WORTH_IT = 0.05  # of one path's CPU time


def paths():
    fleet, numbers = Fleet(), count()
    for name in NODES:
        fleet.add_node(name, EIGHT)
    edits.create(SYSTEM, edits.Draft("team", namespaces=[("lab", "default")], limits={GPU: 1000}))
    user = User.objects.create(username="ada")
    RoleGrant.objects.create(user=user, role=Role.ADMINISTRATOR)
    Token.objects.create(user=user, digest=tokens.digest_of("secret"), role=Role.ADMINISTRATOR)

    def new_pod(**options):
        return pod(f"pod-{next(numbers)}", gpus=1, **options)

    def next_node():
        return NODES[next(numbers) // 2 % len(NODES)]

    def reserve():
        reservations.reserve(viewer_for_token("secret"), "team", f"key-{next(numbers)}", {GPU: 1})

    def admit():
        admission.decide(fleet.cluster.pk, pod_demand(parsed(new_pod())))

    def schedule():
        waiting = new_pod()
        for verb in (extender.filter_nodes, extender.prioritize):
            [cluster] = application._named("lab")
            verb(cluster, candidates(waiting, *NODES))
        [cluster] = application._named("lab")
        assume.assume(cluster, parsed(waiting), next_node())
        # As when sync sees a binding, which makes the next filter read that node again.
        Node.objects.filter(name=NODES[0]).update(generation=F("generation") + 1)

    return {
        "a reservation": reserve,
        "a pod's admission": admit,
        "filter, prioritize and assume": schedule,
        "a batch of one pod": lambda: fleet.put(new_pod(node=next_node())),
        "a batch of one Lease": lambda: fleet.put(lease(NODES[0], f"digest-{next(numbers)}")),
    }


def build(query, values, fixed):
    """What the ORM would do at each call, before it ran the same SQL."""
    with suppress(EmptyResultSet):
        query.query_of(*values, **fixed).get_compiler("default").as_sql()


def test_each_prepared_query_saves_enough(transactional_db, figures, monkeypatch):
    calls, call = [], Prepared.__call__

    def noting(query, *values, **fixed):
        calls.append((query, values, fixed))
        return call(query, *values, **fixed)

    monkeypatch.setattr(Prepared, "__call__", noting)
    most = Counter({each.name: 0 for each in gc.get_objects() if type(each) is Prepared})
    for name, path in paths().items():
        own, saved = cost(path, runs=RUNS), Counter()
        calls.clear()
        path()
        for query, values, fixed in calls:
            saved[query.name] += cost(partial(build, query, values, fixed)) / own
        figures.value(f"{name}, with plain querysets", 1 + saved.total(), f"times {own:.2g} s")
        for query_name, share in saved.items():
            most[query_name] = max(most[query_name], share)
    for name, share in most.most_common():
        if not name.startswith("tests."):
            figures.value(f"{name} saves", share, "of a path's time", at_least=WORTH_IT)
