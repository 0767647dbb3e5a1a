"""python -m tests.scheduler_cases --seed N --worlds M [--extras] --out FILE.jsonl.gz"""

import argparse
import gzip
import json
import sys
import time
from copy import deepcopy
from random import Random

from tests.support.kube import ApiError
from tests.support.polling import eventually

from . import extras, worlds
from .plane import PROBE, Object, Plane

RESIDENTS, PROBES = 12, 15


def scheduled(plane: Plane, pod: Object) -> Object:
    """The pod's PodScheduled condition, once the scheduler has tried it."""

    def condition() -> Object | None:
        conditions = plane.get(pod).get("status", {}).get("conditions", [])
        return next((each for each in conditions if each["type"] == "PodScheduled"), None)

    return dict(eventually(condition))


def populate(plane: Plane, rng: Random, world: list[Object], *, dra: bool) -> None:
    for item in world:
        plane.create(item)
    time.sleep(1)
    for n in range(RESIDENTS):
        (*claims, pod), _ = worlds.pod(rng, f"resident-{n}", dra=dra and n % 2 == 0, rate=0.1)
        for item in (*claims, pod):
            plane.create(item)
            time.sleep(0.05)
        if scheduled(plane, pod)["status"] != "True":
            for item in (pod, *claims):
                plane.remove(item)
        else:
            ended = rng.random() < 0.1 and not claims
            plane.set_status(pod, {"phase": "Succeeded" if ended else "Running"})
    time.sleep(1)


def offered(plane: Plane, pod: Object, name: str) -> tuple[list[str], Object]:
    """The nodes that pass the scheduler's filters for a copy of the pod, and its condition."""
    copy = deepcopy(pod)
    copy["metadata"]["name"] = name
    try:
        plane.create(copy)
    except ApiError as error:  # by a LimitRange, or for want of a RuntimeClass
        return [], {"reason": "Unschedulable", "message": str(error).partition(": ")[2]}
    condition = scheduled(plane, copy)
    plane.remove(copy)
    offers = dict(plane.offers.get() for _ in range(plane.offers.qsize()))
    return offers.get(name, []), condition


def probe(plane: Plane, name: str, objects: list[Object], tags: list[str]) -> Object | None:
    """One case; or None if the scheduler failed, or two askings differ."""
    *claims, pod = objects
    for claim in claims:
        plane.create(claim)
    time.sleep(0.15)
    (first, _), (second, condition) = (offered(plane, pod, f"{PROBE}{name}-{n}") for n in "ab")
    for claim in claims:
        plane.remove(claim)
    if first != second or condition["reason"] != "Unschedulable":
        print(name, "left out:", condition["message"][:200], file=sys.stderr)
        return None
    case = {"id": name, "tags": tags, "pod": pod, "claims": claims, "feasible": first}
    return case | {"message": condition["message"]}


def record(plane: Plane, seed: int, n: int, *, with_extras: bool) -> Object:
    rng, dra = Random(f"{seed}-{n}"), n % 2 == 1
    world = worlds.world(rng, dra=dra)
    if with_extras:
        extras.withhold_slices(rng, world)
    populate(plane, rng, world, dra=dra)
    if with_extras:
        extras.furnish(plane, rng, world, dra=dra)
    objects, cases = plane.objects(), []
    for name in (f"s{seed}-w{n}-p{m}" for m in range(PROBES)):
        asked, tags = worlds.pod(rng, name, dra=dra, rate=0.04 if dra else 0.2)
        if with_extras:
            tags += extras.vary(rng, asked, objects)
        cases.append(probe(plane, name, asked, tags))
    for item in plane.objects():
        if item["kind"] != "Namespace":
            plane.remove(item)
    version = plane.get("/version")["gitVersion"]
    return {"version": version, "objects": objects, "cases": [each for each in cases if each]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--worlds", type=int, required=True)
    parser.add_argument("--out", required=True)
    parser.add_argument("--extras", action="store_true", help="add the rules of extras.py")
    options = parser.parse_args()
    with Plane() as plane, gzip.open(options.out, "wt") as out:
        for namespace in worlds.namespaces():
            plane.create(namespace)
        for n in range(options.worlds):
            world = record(plane, options.seed, n, with_extras=options.extras)
            print(json.dumps(world), file=out, flush=True)


if __name__ == "__main__":
    main()
