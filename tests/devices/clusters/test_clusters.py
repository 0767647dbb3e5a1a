import pytest

from devices.clusters.services import registry as clusters
from devices.errors import Conflict
from devices.models import Cluster

pytestmark = pytest.mark.django_db


def adopt(*contexts, allow_writes=False):
    return clusters.adopt("", contexts, allow_writes=allow_writes)


def test_context_becomes_a_name_that_is_safe_in_urls():
    (cluster,) = adopt("arn:aws:eks:eu-west-1:1:cluster/gpu")
    assert cluster.name == "arn-aws-eks-eu-west-1-1-cluster-gpu"


def test_contexts_that_would_share_a_name_are_refused():
    with pytest.raises(Conflict, match="would both be a-b"):
        adopt("a@b", "a/b")


def test_cluster_that_is_no_longer_named_is_paused_until_it_is_again():
    adopt("a")
    adopt("b")
    assert dict(Cluster.objects.values_list("name", "paused")) == {"a": True, "b": False}
    assert not adopt("a")[0].paused


def test_writes_end_with_the_flag_unless_an_administrator_allowed_them():
    assert adopt("a", allow_writes=True)[0].allow_writes
    assert not adopt("a")[0].allow_writes
    Cluster.objects.update(allow_writes=True)
    assert adopt("a")[0].allow_writes
