"""A count that cannot be read is never taken for one."""

import pytest

from devices.errors import Invalid
from devices.simulations.rules.jobs import job_in
from tests.support.clusters import deployment


@pytest.mark.parametrize(("given", "pods"), [(8, 8), ("8", 8), (8.0, 8), (None, 1)])
def test_a_count_may_be_quoted_or_left_out(given, pods):
    assert job_in(deployment(given)).pods == pods


@pytest.mark.parametrize("given", [-1, 2.5, True, "${REPLICAS}", [8], 1 << 31])
def test_any_other_count_is_refused(given):
    with pytest.raises(Invalid, match="Deployment web: replicas must be a whole number"):
        job_in(deployment(given))


def test_in_an_unknown_kind_it_may_mean_something_else():
    assert job_in(deployment({"min": 2}) | {"kind": "Elastic"}).pods == 1
