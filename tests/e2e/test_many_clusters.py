"""Two real clusters side by side, one of them added in the browser."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from frontend.views.clusters.admin import RECIPE
from tests.support import ROOT, fleet
from tests.support.browser import screenshot
from tests.support.control_plane import ControlPlane
from tests.support.slotboard import Server, clean_environment

pytestmark = pytest.mark.slow(lane="second")


def follow_recipe(cluster, folder):
    """Run the commands that the page shows, as they stand."""
    script = f'slotboard() {{ "$PYTHON" -m controlplane "$@"; }}\n{RECIPE}'
    given = {"KUBECONFIG": cluster.kubeconfig, "PYTHON": sys.executable, "PYTHONPATH": ROOT}
    environment = clean_environment(folder, **given)
    subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, check=True)
    assert cluster.token not in (folder / "site.yaml").read_text()
    return folder / "site.yaml"


def test_stopping_one_cluster_dims_only_its_own_data(page, tmp_path):
    with (
        ControlPlane() as near,
        ControlPlane() as far,
        Server(kubeconfig=near.kubeconfig) as server,
    ):
        for cluster, gpus in ((near, 4), (far, 8)):
            cluster.create(fleet.node("gpu-a", resources={fleet.GPU: gpus}))
        page.goto(server.sign_in_link)
        page.goto(f"{server.url}/clusters/")
        page.get_by_role("link", name="Add cluster").click()
        page.get_by_label("Or paste it").fill(far.kubeconfig.read_text())
        page.get_by_role("button", name="Add cluster").click()
        expect(page.get_by_text("There is already a cluster called test.")).to_be_visible()
        assert far.token not in page.content()
        screenshot(page, "add-cluster")

        page.get_by_label("Kubeconfig file").set_input_files(follow_recipe(far, tmp_path))
        page.get_by_label("Name", exact=True).fill("far")
        page.get_by_role("button", name="Add cluster").click()
        expect(page.get_by_text("passed", exact=True)).to_be_visible()
        expect(page.get_by_text("Valid until")).to_be_visible()
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Allow writes").click()
        expect(page.get_by_role("button", name="Make read-only")).to_be_visible()
        screenshot(page, "manage-cluster")

        server.wait_synced()
        assert len(server.results("nodes/", name="gpu-a")) == 2
        page.goto(f"{server.url}/nodes/")
        rows = page.locator("tbody tr").filter(has_text="gpu-a")
        dimmed = rows.filter(has=page.locator(".stale"))
        expect(rows).to_have_count(2)
        expect(dimmed).to_have_count(0)

        far.stop()
        near.create(fleet.node("gpu-b"))
        expect(dimmed).to_have_count(1)
        expect(dimmed).to_contain_text("far")
        expect(page.get_by_role("link", name="gpu-b")).to_be_visible()
        screenshot(page, "two-clusters")

        page.goto(f"{server.url}/clusters/")
        screenshot(page, "clusters-one-down")
        page.get_by_role("link", name="Manage far").click()
        page.get_by_role("button", name="Remove cluster").click()
        expect(page.get_by_text("Removed far.")).to_be_visible()
        assert {node["cluster"] for node in server.results("nodes/")} == {"test"}
        page.close()
