from datetime import UTC, datetime

import pytest
from django.utils import timezone

from controlplane.cli import main
from controlplane.doctor import Level, installation
from devices.inventory.report import LEASE_LABEL
from devices.models import Mode, NamespaceOwner
from tests.support import fleet as objects
from tests.support.control_plane import ControlPlane
from tests.support.manifests import manifests
from tests.support.polling import eventually
from tests.support.teams import add_team


@pytest.fixture
def doctor(capsys, tmp_path):
    def run(kubeconfig, *flags):
        code = main(["doctor", f"--kubeconfig={kubeconfig}", f"--data-dir={tmp_path}", *flags])
        return code, capsys.readouterr().out

    return run


def add_agent(cluster, name, renewed, problems=()):
    report = {"apiVersion": "slotboard.dev/v1", "kind": "NodeReport", "metadata": {"name": name}}
    cluster.create(report | {"digest": "0" * 32, "report": {"problems": list(problems)}})
    metadata = {"name": name, "namespace": "slotboard", "labels": {LEASE_LABEL: "true"}}
    spec = {"renewTime": f"{renewed:%FT%T}.000000Z", "leaseDurationSeconds": 600}
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}
    cluster.create(lease | {"metadata": metadata, "spec": spec})


@pytest.mark.slow
def test_it_leads_from_a_bare_cluster_to_one_that_works(doctor):
    with ControlPlane() as cluster:
        for name in ("fine", "silent", "bare"):
            cluster.create(objects.node(name, resources={objects.GPU: 1}))
        code, said = doctor(cluster.kubeconfig)
        assert (code, "slotboard manifests agent" in said) == (0, True)

        cluster.apply(manifests("agent") + manifests("access"))
        _, said = doctor(cluster.kubeconfig_for("slotboard", "slotboard-agent"))
        assert "may not" in said and "list, watch nodes" in said

        account = next(m for m in manifests("access") if m["kind"] == "ServiceAccount")
        reader = cluster.kubeconfig_for("slotboard", account["metadata"]["name"])
        add_agent(
            cluster, "fine", datetime.now(UTC), [{"source": "settings", "message": "no file"}]
        )
        add_agent(cluster, "silent", datetime(2020, 1, 1, tzinfo=UTC))
        eventually(lambda: "every read right" in doctor(reader)[1])
        code, said = doctor(reader, "--allow-writes")
        assert code == 1
        assert "patch instances.akri.sh" in said
        assert "Agents report from 1 of 3 nodes" in said
        assert "No agent has reported the devices of bare" in said
        assert "silent on silent" in said
        assert "cannot read settings on fine: no file" in said

        cluster.stop()
        code, said = doctor(reader)
        assert (code, "Cannot reach" in said) == (1, True)


def test_sync_that_fails_is_named_with_its_cause(fleet):
    assert [note.level for note in installation.sync(fleet.cluster, timezone.now())] == [Level.OK]
    fleet.disconnect()
    (note,) = installation.sync(fleet.cluster, timezone.now())
    assert (note.level, note.fix) == (Level.FAIL, "Cannot reach it.")


def test_quota_whose_dry_runs_do_not_arrive_fails(fleet):
    add_team("ml", {}, "train", mode=Mode.ENFORCE)
    NamespaceOwner.objects.update(probe_error="TLS.")
    (note,) = installation.webhook(fleet.cluster, timezone.now())
    assert note.text == "Quotas are not enforced in train. TLS."

    NamespaceOwner.objects.update(reached_at=timezone.now())
    (note,) = installation.webhook(fleet.cluster, timezone.now())
    assert note.level == Level.OK
