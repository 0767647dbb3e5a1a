"""Fit names the nodes that the real scheduler passed."""

import pytest

from tests.support.clusters import RECORDED, fit, passing, worlds


@pytest.mark.parametrize("file", RECORDED, ids=lambda file: file.name)
def test_every_case_agrees_outside_its_disputed_nodes(file):
    wrong, cases = {}, 0
    for world in worlds(file):
        for case in world["cases"]:
            result = fit(world["objects"], [*case["claims"], case["pod"]])
            found = passing(result)
            # The objects do not show the scheduler's version, on which an incomplete pool depends.
            doubted = {each.node for each in result.nodes if "such a pool from" in each.summary}
            assert all(found[node] is None for node in doubted)
            sure = found.keys() - doubted - set(case.get("disputed", ()))
            if differing := {n: found[n] for n in sure if found[n] != (n in case["feasible"])}:
                wrong[case["id"]] = differing
            cases += 1

    assert wrong == {}
    assert cases > 100
